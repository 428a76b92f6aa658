#include "engine/dialect.h"

#include <ranges>

#include "base/text.h"
#include "engine/database.h"
#include "engine/lowering/array_paths.h"
#include "engine/lowering/let.h"
#include "engine/time_travel.h"

namespace freshet::engine {
namespace {

// Paths are lowered by recursion, and each SELECT that is rewritten costs a pass over the whole query.
constexpr int kMostPathSteps = 200;
// Each is a lambda inside the last, and DuckDB's time to bind them doubles with each.
constexpr int kMostArraySteps = 16;
constexpr size_t kMostSelects = 10'000;
constexpr int kMostRewrites = 1000;

void check_paths(const QueryText& text) {
  int steps = 0;
  int array_steps = 0;
  for (size_t i = 1; i < text.tokens().size(); ++i) {
    const sql::Token& token = text.token(i);
    const sql::Token& before = text.token(i - 1);
    if (token.is(".") || (token.is("]") && before.is("["))) {
      if (++steps > kMostPathSteps)
        sql::refuse_at(text.locate(token.begin), "This path has more than {} steps.", kMostPathSteps);
      if (token.is("]") && ++array_steps > kMostArraySteps)
        sql::refuse_at(text.locate(token.begin), "This path has more than {} steps through arrays.", kMostArraySteps);
    } else if (!token.is("[") && !before.is(".")) {
      steps = array_steps = 0;
    }
  }
}

// DuckDB lets comments nest, and miscounts offsets after a space that is not ASCII.
void blank_gaps(const QueryText& text, std::vector<Edit>& edits) {
  size_t begin = 0;
  for (const sql::Token& token : text.tokens()) {
    const size_t end = token.kind == sql::Token::Kind::end ? text.text().size() : token.begin;
    const std::string_view gap = std::string_view(text.text()).substr(begin, end - begin);
    if (!std::ranges::all_of(gap, is_space)) edits.push_back({begin, end, gap.contains('\n') ? "\n" : " "});
    begin = token.end;
  }
}

// To DuckDB, a bare `$name` is a parameter.
void quote_system_names(const QueryText& text, std::vector<Edit>& edits) {
  for (const sql::Token& token : text.tokens()) {
    if (token.kind != sql::Token::Kind::word || !token.value.starts_with('$')) continue;
    edits.push_back(replace(token, std::format(" {} ", quote_name(token.value))));
  }
}

// DuckDB turns Unicode's spaces into plain ones outside strings, and for that takes `\'` for the end of one.
void double_escaped_quotes(const QueryText& text, std::vector<Edit>& edits) {
  for (const sql::Token& token : text.tokens()) {
    if (token.kind != sql::Token::Kind::escape_string) continue;
    std::string literal = text.text().substr(token.begin, token.end - token.begin);
    for (size_t at = 0; (at = literal.find('\\', at)) != std::string::npos; at += 2) {
      if (literal[at + 1] == '\'') literal[at] = '\'';
    }
    edits.push_back(replace(token, std::move(literal)));
  }
}

// Once its SELECT is lowered, the brackets of UNNEST are all that is needed.
QueryText drop_unnest_words(const QueryText& text) {
  std::vector<Edit> edits;
  for (size_t i = 0; i < text.tokens().size(); ++i) {
    if (is_unnest_of_query(text, i)) edits.push_back(replace(text.token(i), " "));
  }
  return edits.empty() ? text : QueryText(text, std::move(edits));
}

}  // namespace

QueryText lower_dialect(const QueryText& written, bool allows_cartesian_products) {
  check_paths(written);
  std::vector<Edit> edits;
  blank_gaps(written, edits);
  quote_system_names(written, edits);
  double_escaped_quotes(written, edits);
  QueryText text = lower_time_travel(QueryText(written, std::move(edits)));
  const std::vector<SelectStart> starts = find_selects(text);
  if (starts.size() > kMostSelects)
    sql::refuse_at(written.locate(0), "This query has more than {} SELECTs.", format_count(kMostSelects));
  int rewrites = 0;
  // From the last to the first, so that those still to do stay where they are.
  for (const SelectStart start : std::views::reverse(starts)) {
    std::optional<QueryText> without_let = lower_let(text, read_select(text, start));
    if (without_let) text = std::move(*without_let);
    std::optional<QueryText> plain = lower_array_paths(text, read_select(text, start), allows_cartesian_products);
    if (plain) text = std::move(*plain);
    if ((without_let || plain) && ++rewrites > kMostRewrites) {
      sql::refuse_at(written.locate(0), "More than {} SELECTs of this query use LET, UNNEST, types or array paths.",
                     format_count(kMostRewrites));
    }
  }
  return drop_unnest_words(text);
}

}  // namespace freshet::engine

#include "engine/dialect.h"

#include <ranges>

#include "base/text.h"
#include "engine/database.h"
#include "engine/lowering/array_paths.h"
#include "engine/lowering/let.h"
#include "engine/time_travel.h"

namespace freshet::engine {
namespace {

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
  std::vector<Edit> edits;
  blank_gaps(written, edits);
  quote_system_names(written, edits);
  double_escaped_quotes(written, edits);
  QueryText text = lower_time_travel(QueryText(written, std::move(edits)));
  // From the last to the first, so that those still to do stay where they are.
  for (const SelectStart start : std::views::reverse(find_selects(text))) {
    text = lower_let(text, read_select(text, start));
    text = lower_array_paths(text, read_select(text, start), allows_cartesian_products);
  }
  return drop_unnest_words(text);
}

}  // namespace freshet::engine

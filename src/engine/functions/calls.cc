#include "engine/functions/calls.h"

#include "base/text.h"
#include "engine/lowering/operands.h"

namespace freshet::engine {
namespace {

Argument argument_between(const QueryText& text, size_t first, size_t end) {
  const auto tokens = std::span(text.tokens()).subspan(first, end - first);
  Argument argument{
      .tokens = tokens,
      .sql = std::string_view(text.text()).substr(tokens.front().begin, tokens.back().end - tokens.front().begin)};
  if (tokens.size() == 1 && (tokens[0].is("TRUE") || tokens[0].is("FALSE"))) argument.kind = Argument::Kind::flag;
  if (std::ranges::all_of(tokens, [](const sql::Token& token) { return is_string_literal(token) || token.is("|"); })) {
    argument.kind = Argument::Kind::text;
  }
  return argument;
}

// In `AS name(column)` and `WITH name(column) AS (`, the name is a table's.
bool names_a_table(const QueryText& text, size_t name) {
  const size_t after = text.skip(name + 1);
  return text.token(name - 1).is("AS") || (text.token(after).is("AS") && text.token(after + 1).is("("));
}

}  // namespace

std::vector<Call> find_calls(const QueryText& text) {
  std::vector<Call> calls;
  for (size_t name = 0; name < text.tokens().size(); ++name) {
    if (!text.token(name).is_name() || !text.token(name + 1).is("(") || names_a_table(text, name)) continue;
    Call call{.name = to_lower(text.token(name).value), .token = name};
    if (text.token(name - 1).is(".")) call.arguments.emplace_back();
    size_t first = name + 2;
    for (size_t at = first; text.token(at).kind != sql::Token::Kind::end; at = text.skip(at)) {
      if (!text.token(at).is(",") && !text.token(at).is(")")) continue;
      if (at > first) call.arguments.push_back(argument_between(text, first, at));
      if (text.token(at).is(")")) break;
      first = at + 1;
    }
    calls.push_back(std::move(call));
  }
  return calls;
}

std::optional<std::string> constant_text(Connection& connection, const Argument& argument) {
  if (argument.kind != Argument::Kind::text) return std::nullopt;
  if (argument.tokens.size() == 1 && argument.tokens[0].kind == sql::Token::Kind::string) {
    return argument.tokens[0].value;
  }
  return connection.run(std::format("SELECT ({})::VARCHAR", argument.sql))[0][0];
}

}  // namespace freshet::engine

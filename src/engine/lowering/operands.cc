#include "engine/lowering/operands.h"

#include <algorithm>

#include "base/text.h"

namespace freshet::engine {
namespace {

using TokenKind = sql::Token::Kind;

bool is_cast_mark(const QueryText& text, size_t index) {
  return text.token(index).is(":") && text.token(index + 1).is(":");
}

// Whether the word is part of the syntax here. Many such words can also be names elsewhere.
bool is_syntax(const QueryText& text, size_t index) {
  const sql::Token& token = text.token(index);
  const sql::Token& before = text.token(index - 1);
  const sql::Token& after = text.token(index + 1);
  if (token.is("ALL")) return !after.is("(") || !is_any(before, {"=", "<", ">"});
  if (token.is("AT")) return after.is("TIME") || after.is("(");
  if (token.is("TIME") && before.is("AT")) return true;
  if (token.is("ZONE")) return before.is("TIME");
  if (token.is("BY")) return is_any(before, {"GROUP", "ORDER", "PARTITION"});
  if (token.is("PARTITION")) return after.is("BY");
  if (token.is("NULLS")) return is_any(after, {"FIRST", "LAST"}) || is_any(before, {"IGNORE", "RESPECT"});
  if (is_any(token, {"IGNORE", "RESPECT"})) return after.is("NULLS");
  if (is_any(token, {"FIRST", "LAST"})) return before.is("NULLS");
  if (is_any(token, {"ROWS", "RANGE", "GROUPS"})) return is_any(after, {"BETWEEN", "UNBOUNDED", "CURRENT"});
  if (token.is("ESCAPE")) return is_string_literal(after);
  if (before.is("COLLATE") || (before.is("(") && text.token(index - 2).is("EXTRACT"))) return true;
  return is_any(token, {"AND",    "AS",    "ASC",    "BETWEEN", "COLLATE",   "DESC",   "DISTINCT", "ELSE", "END",
                        "EXCEPT", "FOR",   "FROM",   "GLOB",    "GROUP",     "HAVING", "ILIKE",    "IN",   "IS",
                        "ISNULL", "JOIN",  "LAMBDA", "LATERAL", "INTERSECT", "LIKE",   "LIMIT",    "NOT",  "NOTNULL",
                        "OFFSET", "ON",    "OR",     "ORDER",   "QUALIFY",   "SELECT", "SIMILAR",  "THEN", "TO",
                        "UNION",  "USING", "WHEN",   "WHERE",   "WITH"});
}

// The name of an argument or of a member: `f(a := 1)`, `f(a => 1)`, `{a: 1}`.
bool is_label(const QueryText& text, size_t index) {
  const sql::Token& after = text.token(index + 1);
  if (after.is("=")) return text.token(index + 2).is(">");
  return after.is(":") && !is_cast_mark(text, index + 1) &&
         (text.token(index + 2).is("=") || is_any(text.token(index - 1), {"{", ","}));
}

size_t case_end(const QueryText& text, size_t index) {
  for (++index; text.token(index).kind != TokenKind::end;) {
    if (is_keyword(text, index, {"END"})) return index + 1;
    index = is_keyword(text, index, {"CASE"}) ? case_end(text, index) : text.skip(index);
  }
  return index;
}

// The lexer cuts `1.5e3` into pieces.
size_t number_end(const QueryText& text, size_t index) {
  for (++index; text.token(index).begin == text.token(index - 1).end; ++index) {
    const sql::Token& token = text.token(index);
    const bool is_sign = is_any(token, {"+", "-"}) && text.token(index - 1).is("e");
    const bool is_rest = token.kind == TokenKind::word && std::string_view("eExXbB_").contains(token.value[0]);
    if (token.kind != TokenKind::number && !token.is(".") && !is_sign && !is_rest) break;
  }
  return index;
}

bool is_time_unit(const sql::Token& token) {
  std::string word = token.kind == TokenKind::word ? to_lower(token.value) : "";
  if (word.ends_with('s')) word.pop_back();
  return is_any({TokenKind::word, word}, {"year", "quarter", "month", "week", "day", "hour", "minute", "second",
                                          "millisecond", "microsecond", "decade", "century", "millennium"});
}

size_t call_end(const QueryText& text, size_t bracket) {
  size_t index = text.skip(bracket);
  if (text.token(index).is("WITHIN") && text.token(index + 1).is("GROUP")) index = text.skip(index + 2);
  if (text.token(index).is("FILTER") && text.token(index + 1).is("(")) index = text.skip(index + 1);
  return text.token(index).is("OVER") ? text.skip(index + 1) : index;
}

std::optional<Operand> head_at(const QueryText& text, size_t index) {
  using enum Operand::Kind;
  const sql::Token& token = text.token(index);
  const sql::Token& after = text.token(index + 1);
  if (opens_query(text, index)) return Operand{subquery, {index, text.skip(index)}};
  if (is_any(token, {"(", "[", "{"})) return Operand{group, {index, text.skip(index)}};
  if (token.kind == TokenKind::number || (token.is(".") && after.kind == TokenKind::number)) {
    return Operand{literal, {index, number_end(text, index)}};
  }
  if (is_string_literal(token) || is_any(token, {"NULL", "TRUE", "FALSE"})) return Operand{literal, {index, index + 1}};
  if (!token.is_name() || is_syntax(text, index) || is_label(text, index)) return std::nullopt;
  if (token.is("CASE")) return Operand{group, {index, case_end(text, index)}};
  if (token.is("ARRAY") && after.is("[")) return Operand{group, {index, text.skip(index + 1)}};
  if (token.is("INTERVAL") && (is_string_literal(after) || after.kind == TokenKind::number || after.is("("))) {
    const size_t unit = after.kind == TokenKind::number ? number_end(text, index + 1) : text.skip(index + 1);
    return Operand{group, {index, unit + is_time_unit(text.token(unit))}};
  }
  if (token.kind == TokenKind::word && is_string_literal(after)) return Operand{literal, {index, index + 2}};
  if (!after.is("(")) return Operand{name, {index, index + 1}, {}, to_lower(token.value)};
  const Span arguments{index + 2, std::max(index + 2, text.skip(index + 1) - 1)};
  return Operand{call, {index, call_end(text, index + 1)}, {}, to_lower(token.value), arguments};
}

size_t type_end(const QueryText& text, size_t index) {
  if (!text.token(index).is_name()) return index;
  ++index;
  if (is_any(text.token(index), {"PRECISION", "VARYING"})) ++index;
  if (text.token(index).is("(") && !opens_query(text, index)) index = text.skip(index);
  if (is_any(text.token(index), {"WITH", "WITHOUT"}) && text.token(index + 1).is("TIME")) index += 3;
  while (text.token(index).is("[")) index = text.skip(index);
  return index;
}

std::optional<Suffix> suffix_at(const QueryText& text, size_t index) {
  using enum Suffix::Kind;
  if (is_empty_brackets(text, index)) return Suffix{each, {index, index + 2}};
  if (text.token(index).is("[")) return Suffix{subscript, {index, text.skip(index)}};
  if (is_cast_mark(text, index)) return Suffix{cast, {index, type_end(text, index + 2)}};
  if (!text.token(index).is(".") || !text.token(index + 1).is_name()) return std::nullopt;
  if (text.token(index + 2).is("(")) return Suffix{method, {index, text.skip(index + 2)}};
  return Suffix{member, {index, index + 2}};
}

}  // namespace

bool is_any(const sql::Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return word.size() == token.value.size() && token.is(word); });
}

bool is_string_literal(const sql::Token& token) {
  return token.kind == TokenKind::string || token.kind == TokenKind::escape_string;
}

bool is_keyword(const QueryText& text, size_t index, std::initializer_list<std::string_view> words) {
  if (!is_any(text.token(index), words)) return false;
  const bool is_member = text.token(index - 1).is(".") && text.token(index - 2).kind != TokenKind::number;
  return !is_member && !text.token(index - 1).is("AS");
}

bool opens_query(const QueryText& text, size_t index) {
  if (!text.token(index).is("(")) return false;
  if (text.token(index + 1).is("UNNEST")) return opens_query(text, index + 2);
  return is_any(text.token(index + 1), {"SELECT", "WITH", "FROM", "PIVOT", "UNPIVOT"}) ||
         (text.token(index + 1).is("VALUES") && text.token(index + 2).is("("));
}

bool holds_query(const QueryText& text, const Operand& operand) {
  return opens_query(text, operand.head.begin + (operand.kind == Operand::Kind::call));
}

bool is_empty_brackets(const QueryText& text, size_t index) {
  return text.token(index).is("[") && text.token(index + 1).is("]");
}

std::optional<Operand> operand_at(const QueryText& text, size_t index) {
  std::optional<Operand> operand = head_at(text, index);
  while (operand) {
    const std::optional<Suffix> suffix = suffix_at(text, operand->end());
    if (!suffix) break;
    operand->suffixes.push_back(*suffix);
  }
  return operand;
}

std::optional<Operand> as_operand(const QueryText& text, Span span) {
  std::optional<Operand> operand = operand_at(text, span.begin);
  return operand && operand->end() == span.end ? operand : std::nullopt;
}

size_t path_end(const QueryText& text, size_t index) {
  if (!text.token(index).is_name()) return index;
  ++index;
  while (is_empty_brackets(text, index) || (text.token(index).is(".") && text.token(index + 1).is_name())) index += 2;
  return index;
}

std::vector<Span> split_at(const QueryText& text, Span span, std::string_view separator) {
  std::vector<Span> parts;
  bool is_in_between = false;
  for (size_t index = span.begin; index < span.end;) {
    if (is_keyword(text, index, {separator}) && !(is_in_between && separator == "AND")) {
      if (index == span.begin || (index + 1 == span.end && separator != ",")) {
        sql::refuse_at(text.locate(text.token(index).begin), "syntax error at or near \"{}\"", text.token(index).value);
      }
      parts.push_back({span.begin, index});
      span.begin = index + 1;
    }
    if (is_keyword(text, index, {"BETWEEN", "AND"})) is_in_between = text.token(index).is("BETWEEN");
    index = is_keyword(text, index, {"CASE"}) ? case_end(text, index) : text.skip(index);
  }
  if (!span.empty()) parts.push_back(span);
  return parts;
}

size_t find_keyword(const QueryText& text, Span span, std::initializer_list<std::string_view> words) {
  while (!span.empty() && !is_keyword(text, span.begin, words)) span.begin = text.skip(span.begin);
  return std::min(span.begin, span.end);
}

std::vector<Span> insides_of(const QueryText& text, const Operand& operand) {
  if (operand.kind != Operand::Kind::call && operand.kind != Operand::Kind::group) return {};
  if (text.token(operand.head.begin).is("CASE")) return {operand.head.inner()};
  std::vector<Span> insides;
  for (size_t index = operand.head.begin; index < operand.head.end; index = text.skip(index)) {
    const Span bracket{index, text.skip(index)};
    if (bracket.size() > 2 && !opens_query(text, index)) insides.push_back(bracket.inner());
  }
  return insides;
}

std::vector<Span> insides_of(const Suffix& suffix) {
  if (suffix.kind == Suffix::Kind::subscript && suffix.span.size() > 2) return {suffix.span.inner()};
  if (suffix.kind == Suffix::Kind::method && suffix.span.size() > 4)
    return {{suffix.span.begin + 3, suffix.span.end - 1}};
  return {};
}

void for_each_operand(const QueryText& text, Span span, const std::function<void(const Operand&)>& visit) {
  for (size_t index = span.begin; index < span.end;) {
    const std::optional<Operand> operand = operand_at(text, index);
    if (operand && operand->end() <= span.end) {
      visit(*operand);
      index = operand->end();
    } else {
      index = text.token(index).is("AS") ? type_end(text, index + 1) : index + 1;
    }
  }
}

bool has_operand(const QueryText& text, Span span, const std::function<bool(const Operand&)>& test) {
  bool is_found = false;
  for_each_operand(text, span, [&](const Operand& operand) {
    std::vector<Span> insides = insides_of(text, operand);
    for (const Suffix& suffix : operand.suffixes) insides.append_range(insides_of(suffix));
    is_found = is_found || test(operand) ||
               std::ranges::any_of(insides, [&](Span inside) { return has_operand(text, inside, test); });
  });
  return is_found;
}

Draft rewrite_operands(const QueryText& text, Span span, const std::function<Draft(const Operand&)>& rewrite) {
  Draft draft;
  for_each_operand(text, span, [&](const Operand& operand) {
    draft += Draft(text, {span.begin, operand.head.begin}) + rewrite(operand);
    span.begin = operand.end();
  });
  return std::move(draft) + Draft(text, span);
}

Draft rewrite_parts(const QueryText& text, Span span, const std::vector<Span>& parts,
                    const std::function<Draft(Span)>& rewrite) {
  Draft draft;
  for (const Span part : parts) {
    draft += Draft(text, {span.begin, part.begin}) + rewrite(part);
    span.begin = part.end;
  }
  return std::move(draft) + Draft(text, span);
}

}  // namespace freshet::engine

// Just enough of the grammar of expressions to rewrite them as text: DuckDB's tree does not say where a node ends.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "engine/lowering/draft.h"

namespace freshet::engine {

// What may follow a value: `.name`, `[]`, `[1]`, `.f(x)` or `::type`.
struct Suffix {
  enum class Kind : uint8_t { member, each, subscript, method, cast };
  Kind kind = Kind::member;
  Span span;
};

// What stands between operators.
struct Operand {
  // A group is in brackets, or is a CASE or an INTERVAL. A call's head takes in its FILTER and OVER.
  enum class Kind : uint8_t { name, literal, call, group, subquery };
  Kind kind = Kind::literal;
  Span head;
  std::vector<Suffix> suffixes;
  std::string name;  // Of a name or a call, in lower case.
  Span arguments;    // Of a call.

  size_t end() const { return suffixes.empty() ? head.end : suffixes.back().span.end; }
};

bool is_any(const sql::Token& token, std::initializer_list<std::string_view> words);
bool is_string_literal(const sql::Token& token);
// Whether it is one of the words, and not a member or an alias of that name.
bool is_keyword(const QueryText& text, size_t index, std::initializer_list<std::string_view> words);
// Whether this is the bracket before a query.
bool opens_query(const QueryText& text, size_t index);
// Whether it is a subquery, or a call such as EXISTS that takes one.
bool holds_query(const QueryText& text, const Operand& operand);
bool is_empty_brackets(const QueryText& text, size_t index);

// Null at an operator, a keyword, and a name that is not a value.
std::optional<Operand> operand_at(const QueryText& text, size_t index);
// Null unless the span is one operand.
std::optional<Operand> as_operand(const QueryText& text, Span span);

// Past names with dots and `[]` between them.
size_t path_end(const QueryText& text, size_t index);

// Cuts at a comma, AND or OR, except within brackets, CASE and BETWEEN. Refuses an empty part.
std::vector<Span> split_at(const QueryText& text, Span span, std::string_view separator);
// The first of the words outside brackets, or else the span's end.
size_t find_keyword(const QueryText& text, Span span, std::initializer_list<std::string_view> words);

// The expressions directly within a head or a suffix. A subquery has none.
std::vector<Span> insides_of(const QueryText& text, const Operand& operand);
std::vector<Span> insides_of(const Suffix& suffix);

void for_each_operand(const QueryText& text, Span span, const std::function<void(const Operand&)>& visit);
// At any depth, short of subqueries.
bool has_operand(const QueryText& text, Span span, const std::function<bool(const Operand&)>& test);

// Copies the span, with something else in the place of each operand, or of each of the parts.
Draft rewrite_operands(const QueryText& text, Span span, const std::function<Draft(const Operand&)>& rewrite);
Draft rewrite_parts(const QueryText& text, Span span, const std::vector<Span>& parts,
                    const std::function<Draft(Span)>& rewrite);

}  // namespace freshet::engine

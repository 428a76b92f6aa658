// Text to statements. Errors name the file, line and column, and never show what a string holds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sql/source.h"
#include "sql/statement.h"

namespace freshet::sql {

// `file` is what errors call the text, such as `orders.sql` or `<input>`.
std::vector<Statement> parse_script(std::string_view text, std::string file, const Variables& variables = {});

// Reads back what `to_sql` printed for a definition of any kind.
template <class Definition>
Definition parse_definition(std::string_view text) {
  return std::get<Create<Definition>>(parse_script(text, "").at(0).body).definition;
}

// For a shell: whether the text ends with a `;` that is outside quotes and comments.
bool ends_statement(std::string_view text);

}  // namespace freshet::sql

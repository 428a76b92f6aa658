// Puts the values of `$1`, `$2`, ... into a statement, as literals. So they can stand wherever one can, also in
// options.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "server/postgres/types.h"
#include "sql/source.h"

namespace freshet::server::postgres {

struct Parameter {
  Oid type = Oid::unspecified;
  std::optional<std::string> value;
  bool is_binary = false;
};

// The greatest number among the statement's parameters.
size_t count_parameters(std::string_view statement);
// With which a query has the columns that it will have.
Parameter sample_of(Oid type);

// Text from a value is left to the variables, so that nothing in it is read as SQL or as a variable.
struct FilledStatement {
  std::string text;
  sql::Variables variables;
};

FilledStatement with_parameters(std::string_view statement, std::span<const Parameter> parameters);

}  // namespace freshet::server::postgres

// The columns of a table that a statement may give values to.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "jobs/query_rows.h"
#include "sql/statement.h"

namespace freshet::jobs {

// All but the system columns.
Fields own_columns(Fields schema);
bool has_own_columns(const Fields& schema);

// Refuses a system column, and a name that none of them has.
const Field& require_column(const Fields& columns, const std::string& name);

// Pairs the columns of a result with those of a table. Refuses a result column that has no place.
std::vector<MappedColumn> map_result(const sql::Mapping& mapping, std::span<const std::string> result,
                                     const Fields& columns);

std::vector<std::string> names_of(const Fields& fields);

}  // namespace freshet::jobs

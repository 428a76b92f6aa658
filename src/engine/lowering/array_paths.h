// Array paths in the clauses of a SELECT: what GROUP BY and UNNEST flatten, and aliases that build nested columns.
#pragma once

#include <optional>

#include "engine/lowering/clauses.h"

namespace freshet::engine {

// Nothing if the SELECT needs no change. Leaves subqueries alone.
std::optional<QueryText> lower_array_paths(const QueryText& text, const SelectBlock& select,
                                           bool allows_cartesian_products);

}  // namespace freshet::engine

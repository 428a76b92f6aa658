// LET, and the cast after an alias. A name is replaced by its expression wherever it is used, so filters on it still
// skip files and its array paths pair up with others.
#pragma once

#include <optional>

#include "engine/lowering/clauses.h"

namespace freshet::engine {

// Nothing if the SELECT needs no change. Leaves subqueries alone. Its output is for `lower_array_paths`.
std::optional<QueryText> lower_let(const QueryText& text, const SelectBlock& select);

}  // namespace freshet::engine

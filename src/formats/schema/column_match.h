// The short cut from a columnar file to a layout's columns.
#pragma once

#include <arrow/type_fwd.h>

#include <optional>

#include "formats/schema/layout.h"

namespace freshet {

// What a shredder would make of the rows, if it would add them all with no change of layout and no conversion but a
// widening. Else nothing, and a shredder must decide. The arrays share the batch's memory, which must be valid.
std::optional<arrow::ArrayVector> match_columns(const arrow::RecordBatch& batch, const Layout& layout);

}  // namespace freshet

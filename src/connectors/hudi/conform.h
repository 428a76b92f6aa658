// Fits rows to a Hudi table's columns, which have no ids.
#pragma once

#include "formats/arrow_schema.h"

namespace freshet::connectors {

// A batch with the fields `from`, as one with the fields `to`, matched by name. What it lacks is null. Throws
// `conflict` if it has a column that `to` does not.
Batch conform(const arrow::RecordBatch& batch, const Fields& from, const Fields& to);

}  // namespace freshet::connectors

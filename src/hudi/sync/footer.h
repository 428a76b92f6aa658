// What the footer of a base file says of its rows.
#pragma once

#include "formats/file_metrics.h"
#include "hudi/table.h"

namespace freshet::hudi {

// Columns are matched by name. Refuses one whose type does not widen to that of its field; and for Iceberg, one that is
// stored with another id than its field's, or as a list of two levels.
FileMetrics read_footer(const Table& table, const storage::ObjectInfo& file, const Fields& columns,
                        bool is_for_iceberg);

}  // namespace freshet::hudi

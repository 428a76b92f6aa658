// One version of an Iceberg or Hudi table, for queries.
#pragma once

#include <memory>

#include "engine/table.h"
#include "iceberg/scan.h"

namespace freshet::connectors {

// Scans skip files by their predicates and read only their projection.
std::shared_ptr<const engine::Table> query_table(iceberg::Table table);

// Adds splits that read one file between them.
void add_file_splits(const std::shared_ptr<const iceberg::Table>& table, iceberg::PlannedFile file,
                     const std::shared_ptr<const Fields>& projection, std::vector<engine::Split>& splits);

}  // namespace freshet::connectors

// An Iceberg or Hudi table as the target of one job.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "connectors/target.h"
#include "iceberg/catalog.h"

namespace freshet::connectors {

// The catalog must outlive it. A `match_key` acts as the table's key, in every partition, except that rows with a
// null in it are written, and replace nothing.
std::unique_ptr<Target> lake_target(iceberg::Catalog& catalog, iceberg::TableName table, std::string job_name,
                                    std::filesystem::path scratch, std::vector<std::string> match_key = {});

}  // namespace freshet::connectors

// Where a job writes in a lake, whichever format the table has.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "iceberg/catalog.h"

namespace freshet::connectors {

// A table, and the job that writes to it.
struct Place {
  iceberg::Catalog& catalog;
  iceberg::TableName table;
  std::string job_name;
  std::filesystem::path scratch;
  std::vector<std::string> match_key;  // As for `lake_target`.
};

}  // namespace freshet::connectors

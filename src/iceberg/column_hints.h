// What a table knows about columns that a file, such as one taken over from Hive, does not say itself.
#pragma once

#include <map>
#include <string>

#include "iceberg/value.h"

namespace freshet::iceberg {

struct ColumnHints {
  std::multimap<FieldId, std::string> names;  // For columns without ids.
  std::map<FieldId, Value> constants;         // For columns that the file lacks.
  bool ignores_ids = false;                   // Columns are then found by their fields' own names, in any case.
};

}  // namespace freshet::iceberg

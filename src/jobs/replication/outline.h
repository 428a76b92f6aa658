// What is remembered of a source table's definition, and what a change to it means for the rows already copied.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace freshet::jobs::replication {

struct Outline {
  struct Column {
    std::string name;  // In the target.
    std::string source_name;
    std::string native_type;
    std::string type;  // In the target. Empty if the column is left out.
    bool has_default = false;
    bool operator==(const Column&) const = default;
  };
  std::vector<Column> columns;  // Empty until the target has been given them.
  std::vector<std::string> key;
  std::set<std::string> dropped;  // The target still has these, with their last values.
  std::map<std::string, std::string> dropped_types;
  // As in SourceTable, with -1 for an unknown count.
  std::string identity;
  std::string storage_version;
  std::string columns_version;
  int64_t dropped_columns = -1;

  bool operator==(const Outline&) const = default;
};

struct Drift {
  bool changes_target = false;
  bool changes_rows = false;  // Possibly, and with no word in the log.
  bool is_rekeyed = false;
  std::set<std::string> retyped;
};

// Also fills in `after.dropped`.
Drift drift_between(const Outline& before, Outline& after);

}  // namespace freshet::jobs::replication

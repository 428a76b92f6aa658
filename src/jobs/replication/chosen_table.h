// The source tables that a replica reads, with the columns, the key and the target that each has.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/databases/database.h"
#include "connectors/databases/row_chunk.h"
#include "connectors/target.h"
#include "jobs/replication/outline.h"
#include "jobs/replication/replica.h"

namespace freshet::jobs::replication {

struct ChosenTable {
  std::string name;  // In full, or `query`.
  // With only the columns that are read, and the key that rows are merged by.
  std::shared_ptr<const connectors::SourceTable> source;
  std::string database;
  Outline outline;
  std::optional<size_t> watermark;   // Without one, an incremental job copies the table in full.
  std::vector<std::string> own_key;  // The source's primary key, whatever the job takes for one.
  bool has_own_key = false;          // The source itself keeps the key unique.
  std::string problem;               // Why it cannot be read, with the remedy.
  std::vector<std::string> warnings;

  // Whether rows with these columns, which a log may have from before the last DDL, can be loaded as they are.
  bool knows(const connectors::SourceTable& version, const Outline& stored) const;
  std::shared_ptr<const connectors::RowFormat> format_for(const connectors::SourceTable& version,
                                                          const Replica& replica, const Outline& stored = {}) const;
  // The key by which its target is merged. Empty if rows are appended or replaced.
  std::vector<std::string> match_key(const Replica& replica) const;
  connectors::Declaration declaration(const Replica& replica, const Drift& drift = {}) const;
};

// Reads the database's catalog. Refuses a single TABLE or QUERY that has a problem.
std::vector<ChosenTable> choose_tables(const Replica& replica, connectors::Database& database);

// The one of `names` that a user means: the exact name, or else the only one that matches in another letter case or
// without its schema. Refuses if there is none.
std::string table_meant_by(const std::string& written, const std::vector<std::string>& names,
                           const std::string& default_schema);

}  // namespace freshet::jobs::replication

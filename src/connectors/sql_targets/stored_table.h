// A target's table as it was when it was read, and the layout in which a job shreds records for it.
#pragma once

#include <nlohmann/json.hpp>

#include "connectors/sql_targets/marks.h"
#include "connectors/sql_targets/sending.h"

namespace freshet::connectors::sql_targets {

// One job's table, and what the job may do to it.
struct Site {
  std::unique_ptr<Dialect> dialect;
  TableName table;
  std::string text;      // For messages.
  SendingTerms sending;  // Without the columns and the run.
  std::string job_name;
  std::filesystem::path scratch;
  std::vector<std::string> match_key;
  std::vector<std::string> required_columns;  // Beside the key's.
  bool may_create = true;
  bool may_add_columns = true;
  bool adds_siblings = true;
  bool deletes_by_key = false;  // Such a row has only its key, so no other column can be required of a record.
};

struct StoredTable {
  // Nothing if it does not exist.
  static std::optional<StoredTable> read(const Site& site);
  // Refuses one that does not exist.
  static StoredTable require(const Site& site);

  // By the name that jobs know it by. Null if there is none.
  const TableColumn* find(const std::string& name) const;
  std::string mark_text(const std::string& owner) const;
  // For each column that Freshet has made or been told of, by its name in the table: an entry of `Layout::key_map`,
  // with `name`, and `integers` or `json-texts` where the type does not say so.
  nlohmann::json notes() const;

  Layout layout(const Site& site) const;
  Fields system_columns() const;

  std::string identity;
  std::vector<TableColumn> columns;  // A field's id is its place, from 1.
  std::vector<std::string> key;      // What this job merges rows by.
  std::map<std::string, std::string> marks;
};

}  // namespace freshet::connectors::sql_targets

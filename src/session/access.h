// Tries the connections and permissions that the statements of a script need, and changes nothing.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "jobs/home.h"
#include "sql/statement.h"

namespace freshet::session {

class AccessCheck {
 public:
  struct Findings {
    bool is_lacking = false;
    std::vector<std::string> problems;  // Those that no earlier statement had.
    // For the other writers of Hudi tables: what they must set, and what they seem not to. Each is given once.
    std::vector<std::string> advice;
    std::vector<std::string> warnings;
  };

  // The home must be a dry run.
  explicit AccessCheck(jobs::Home& home) : home_(home) {}

  // Call this before a statement is carried out, with its catalogs bound, and `test` afterwards: whether it creates a
  // table shows only before, and with which credentials only after. The statement must last until then.
  void note_needs(const sql::Statement& statement);
  Findings test();

 private:
  using Missing = std::vector<std::string>;

  // Where a table that the script creates would keep its files. Empty if its catalog is yet to say.
  struct Place {
    std::string connection;
    std::string location;
  };

  void need_connection(const std::string& name);
  Missing try_on(jobs::Home& cluster, const std::function<Missing()>& probe);
  void need_cluster(const std::string& name);
  void need_executors_for_job(const std::string& name);
  void need_executors_for_table(const sql::Path& table);
  void need_query(const sql::Query& query);
  void need_job(const sql::JobDefinition& job);
  void need_files(const sql::JobDefinition& job);
  void need_table_to_exist(const sql::Path& table, const sql::OptionList& options);
  void need_table(const sql::Path& table, iceberg::CatalogUse use);
  void need_drop(const sql::DropTable& drop);
  void advise_on(const iceberg::TableName& name);
  Missing missing_for_rows(const iceberg::TableName& name) const;
  Place place_of(const iceberg::TableName& table, const sql::OptionList& written) const;

  jobs::Home& home_;
  std::vector<std::function<Missing()>> needs_;
  std::map<iceberg::TableName, Place> new_tables_;
  std::map<const jobs::Home*, Missing> clusters_;  // Those that have been tried.
  std::set<std::string> reported_;
  std::set<iceberg::TableName> advised_;
  Findings findings_;
};

}  // namespace freshet::session

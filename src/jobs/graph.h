// Which jobs and views write and read which tables.
#pragma once

#include <string>
#include <vector>

#include "jobs/home.h"

namespace freshet::jobs {

struct Node {
  ledger::JobRecord record;
  sql::JobDefinition definition;
  std::vector<sql::Path> reads;  // Tables and views, by their full names.
  std::vector<sql::Path> writes;
};

class Graph {
 public:
  explicit Graph(const Home& home);

  // Writers before their readers, and otherwise oldest first. With a name, that job and those it depends on.
  std::vector<const Node*> in_order(const std::string& only_job = {}) const;

  // A view is its own writer.
  std::vector<const Node*> writers_of(const sql::Path& table) const;
  // `job a`, `materialized view lake.db.v`: all that write or read the table or view, other than that view itself.
  std::vector<std::string> users_of(const sql::Path& table) const;

  // Refuses a resolved definition whose rows would come back to it.
  void require_no_cycle(const sql::JobDefinition& job) const;

 private:
  std::vector<Node> nodes_;
};

std::vector<sql::Path> tables_read_by(const sql::JobDefinition& job);
std::string subject_of(const sql::JobDefinition& job);

}  // namespace freshet::jobs

// One target table of a replica, with the standing of the source tables that feed it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "jobs/replication/replica.h"
#include "jobs/replication/row_source.h"
#include "jobs/replication/standing.h"
#include "jobs/turn.h"

namespace freshet::jobs::replication {

class TableShares;

// What one run loads.
struct Shipment {
  std::string source;
  std::vector<RowInput> inputs;
  std::shared_ptr<TableShares> shares;  // If set, executors read the inputs.
  std::vector<std::string> match_key;
  bool replaces_all_rows = false;
  bool has_distinct_keys = false;
  bool deletes_keys = false;
  // Called once the inputs have been read. Moves the standings to where the run ends, and gives the bytes read.
  std::function<int64_t(Standings&)> advance;

  // `own` has the inputs.
  connectors::Source& read_from(RowSource& own) const;
};

class Destination {
 public:
  // `definition` is that of a COPY job into this table, and `record` is that job's or a part's.
  Destination(Home& home, sql::JobDefinition definition, ledger::JobRecord record);

  const sql::JobDefinition& definition() const { return definition_; }
  const Standings& standings() const { return standings_; }
  Standing standing(const std::string& table) const;

  // Durably, and with no run.
  void change(const std::string& table, const std::function<void(Standing&)>& edit);

  // Carries out a run, and reports it to the turn. After a failure the destination must not be used again.
  void load(Turn& turn, const Replica& replica, const Shipment& shipment);

 private:
  Job open() const;

  Home& home_;
  sql::JobDefinition definition_;
  ledger::JobRecord record_;
  Standings standings_;
};

}  // namespace freshet::jobs::replication

// The steps of a run that are the same for every kind of work. docs/architecture.md says why a crash at any point is
// safe.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "connectors/target.h"
#include "jobs/home.h"
#include "jobs/reject_spool.h"

namespace freshet::jobs {

struct RunPlan {
  // The run fills in its id, its times, who started it unless that is given, where, and all that follows from the
  // target's state. A repair brings its own commit time, floor and first sequence number.
  ledger::RunRecord record;
  std::vector<ledger::InputRecord> inputs;
  std::vector<ledger::Seal> seals;
};

class Run {
 public:
  // Plans the run durably.
  Run(Home& home, const connectors::TargetState& target, RunPlan plan);

  const ledger::RunRecord& record() const { return record_; }

  // Calls `work`, which executes, balances and commits, and then settles. If `work` returns false, the run is closed as
  // failed instead. When this throws, nothing was committed; or else the run stays open, and `recover` will find out.
  bool carry_out(const std::function<bool()>& work);

  // For what is known only once the input has been read. Both come before `balance`.
  ledger::RunRecord& draft() { return record_; }
  void set_balances(std::vector<ledger::Balance> balances) { balances_ = std::move(balances); }

  // Refuses to go on unless each of the `offered` rows is accounted for, and stores the outcome.
  void balance(const ledger::Counts& counts, int64_t offered, std::span<const ledger::InputRecord> inputs,
               RejectSpool& rejects);
  // The same for a repair, whose outcomes have their `row_balance` already. The last is this run's.
  void store_outcomes(std::span<const ledger::Outcome> outcomes, RejectSpool& rejects,
                      std::span<const ledger::StaleRun> made_stale);

 private:
  Home& home_;
  ledger::RunRecord record_;
  std::vector<ledger::Balance> balances_;
};

// Throws Unbalanced unless the counts account for each of the `offered` rows, and for those restored.
ledger::Balance row_balance(const ledger::Counts& counts, int64_t offered);

// As a run's source or target: `lake.db.t`.
std::string recorded_name(const iceberg::TableName& table);

}  // namespace freshet::jobs

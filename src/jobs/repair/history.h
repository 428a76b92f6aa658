// The runs into one table, grouped by the load that each goes back to.
#pragma once

#include "jobs/home.h"

namespace freshet::jobs {

// A load, and the repairs of it that have committed.
struct Family {
  const ledger::RunRecord& origin() const { return runs.front(); }
  // The load, or the latest replay or undo.
  const ledger::RunRecord& head() const;
  // The same, but for any undo: the last run that read the source in full.
  const ledger::RunRecord& basis() const;
  bool is_undone() const { return head().kind == ledger::RunKind::undo; }
  // Those whose rows are in the table: the head, and the retries of its rejects.
  std::vector<const ledger::RunRecord*> standing() const;
  // The run whose rejects are still rejects. Null if there are none.
  const ledger::RunRecord* reject_holder() const;
  // The last under which any of its rows were written, so that a replay keeps the rejects that have been loaded since.
  const std::string& definition() const;
  // Of its records, whether or not they have rows now.
  ledger::TimeSpan event_times() const;

  std::vector<ledger::RunRecord> runs;  // Oldest first.
  int64_t end_sequence = INT64_MAX;     // Where the next load's numbers start.
};

class History {
 public:
  // `target` is as runs name it. Those into an earlier table of that name are left out.
  History(Home& home, const std::string& target);
  History(const History&) = delete;

  // In the order of their rows.
  const std::vector<Family>& families() const { return families_; }
  // With those of earlier jobs of its name and kind, whose rows it has kept.
  std::vector<const Family*> families_of(const ledger::JobRecord& job) const;
  const std::vector<ledger::RunRecord>& open_runs() const { return open_runs_; }

  void require_no_open_run() const;
  // Null unless the run has committed here.
  const Family* family_of(std::string_view run) const;
  // Whether its rows belong in the table.
  bool stands(std::string_view run) const;
  // The one-off statements that have deleted or updated rows of this run, with how many.
  const std::map<RunId, int64_t>& edits_of(const RunId& run) const;
  // When a repair last began here. `Timestamp::min()` if none has.
  Timestamp last_repair() const { return last_repair_; }

 private:
  std::vector<Family> families_;
  std::vector<ledger::RunRecord> open_runs_;
  std::map<std::string, size_t, std::less<>> family_by_run_;
  std::map<RunId, std::map<RunId, int64_t>> edits_;
  Timestamp last_repair_ = Timestamp::min();
};

// Refuses an unknown id.
ledger::RunRecord require_run(Home& home, const std::string& id);

}  // namespace freshet::jobs

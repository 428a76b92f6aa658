// What one run puts into a table: it executes the task, evolves the table's columns, resolves keys, and commits.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "jobs/balance/gates.h"
#include "jobs/home.h"
#include "jobs/run.h"
#include "jobs/task.h"

namespace freshet::jobs {

struct LoadRules {
  // The load fills in the files to replace, the threads and the memory.
  connectors::ResolveRequest resolution;
  // The task's layout is made from the table's columns by their names, and a value that has no place there is an error.
  bool keeps_columns = false;
};

// How many threads a task of this size is worth, and how much memory the sink of each may take.
struct LaneBudget {
  size_t lanes = 1;
  int64_t sink_bytes = 0;
};
LaneBudget lane_budget(const HomeSettings& settings, const Task& task);
LaneBudget lane_budget(const HomeSettings& settings, size_t wanted_lanes);
// For matching a run's keys.
size_t key_memory(const HomeSettings& settings);

// As `execute`, with the source told what is to come.
TaskResult execute_fetching_ahead(const Task& task, const Workplace& workplace, int64_t memory_limit);

class Load {
 public:
  // `state` is what the run was planned with.
  Load(Home& home, connectors::Target& target, const connectors::TargetState& state, Run& run, LoadRules rules = {})
      : home_(home), target_(target), state_(state), run_(run), rules_(std::move(rules)), gates_(home, run.record()) {}

  // Gives the task the run's id and times, and executes it until its output holds no row of a failed file and suits the
  // target's final columns. Failed files leave the task. A further call discards what the last one wrote.
  TaskResult write(Task& task, connectors::Source& source, const TaskProgress& on_progress = {});

  // A repair has these in place of `write`. Each task is of one of its runs, and comes beside those before it.
  TaskResult add(const ledger::RunRecord& member, Task& task, connectors::Source& source);
  // Gives the rows that the replaced runs still had in the target.
  int64_t replace(const connectors::Replacement& replacement);
  FieldId last_column_id() const { return last_column_id_; }

  // What the target's own bookkeeping says became of the rows that it was given: written, or merged by key.
  const ledger::Counts& delivered() const { return delivered_; }
  // What the task has counted, with the target's word for what was written.
  ledger::Counts counts(const TaskResult& executed) const;
  const std::vector<FailedInput>& failed_inputs() const { return failed_inputs_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  // The same, and once rows are written, one for the fields that the job names and no record had.
  std::vector<std::string> warnings(const TaskResult& executed) const;

  // Fills in the request's mark, job and time. Throws Unbalanced if a check on the table does not let it pass.
  void commit(connectors::CommitRequest request);

 private:
  TaskResult execute_into_target(const ledger::RunRecord& run, Task& task, connectors::Source& source,
                                 const TaskProgress& on_progress);
  Workplace workplace(const Task& task, connectors::Source& source, const TaskProgress& on_progress);
  bool deliver(const std::vector<Output>& outputs, const Layout& final_layout);
  void resolve(std::span<const TaskInput> inputs);
  void record_warnings(const TaskResult& executed);

  Home& home_;
  connectors::Target& target_;
  const connectors::TargetState& state_;
  Run& run_;
  LoadRules rules_;
  Gates gates_;
  std::unique_ptr<connectors::Delivery> delivery_;
  ledger::Counts delivered_;
  Scrutiny scrutiny_;
  FieldId last_column_id_{};
  std::vector<FailedInput> failed_inputs_;
  std::vector<std::string> warnings_;
};

}  // namespace freshet::jobs

// One run of a job that loads files.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jobs/job.h"
#include "jobs/load.h"

namespace freshet::jobs {

struct RunRequest {
  std::span<const connectors::Input> inputs;
  // For the run, with no inputs, by which a job takes over from an earlier one: the files that it need not load.
  std::span<const ledger::InputRecord> inherited;
  Timestamp load_time;
  TaskProgress on_progress;
};

struct RunResult {
  std::optional<RunId> committed;  // Nothing if every file failed.
  ledger::Counts counts;
  std::vector<connectors::Input> loaded;
  std::vector<std::string> warnings;
  std::vector<std::string> file_errors;
};

ledger::InputRecord loaded_record(const TaskInput& input, const InputOutcome& outcome);

LoadRules load_rules(const sql::Options& options);

// Throws as `Run::carry_out` does.
RunResult ingest(const Job& job, connectors::Source& source, const RunRequest& request);

}  // namespace freshet::jobs

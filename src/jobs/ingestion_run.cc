#include "jobs/ingestion_run.h"

#include "jobs/run.h"
#include "jobs/shares/file_shares.h"

namespace freshet::jobs {
namespace {

ledger::InputRecord to_record(const connectors::Input& input) {
  return {input.object.url, input.object.version, input.object.size, input.object.modified};
}

// Fills in the result, and gives what became of each file.
std::vector<ledger::InputRecord> account(const Task& task, const TaskResult& executed, const Load& load,
                                         RunResult& result) {
  std::vector<ledger::InputRecord> outcomes;
  for (const FailedInput& failed : load.failed_inputs()) {
    outcomes.push_back(to_record(failed.input));
    outcomes.back().problem = failed.problem;
    result.file_errors.push_back(failed.message());
  }
  result.counts = load.counts(executed);
  for (const auto& [input, outcome] : std::views::zip(task.inputs, executed.inputs)) {
    result.counts.bytes_read += input.object.size;
    outcomes.push_back(loaded_record(input, outcome));
    result.loaded.push_back(input);
    result.loaded.back().has_bare_rejects = outcome.has_bare_rejects;
  }
  result.warnings = load.warnings(executed);
  return outcomes;
}

}  // namespace

ledger::InputRecord loaded_record(const TaskInput& input, const InputOutcome& outcome) {
  ledger::InputRecord record = to_record(input);
  record.rows = outcome.counts.rows_written;
  record.has_bare_rejects = outcome.has_bare_rejects;
  record.first_sequence = input.first_sequence;
  record.sequence_count = input.sequence_count;
  record.event_time = input.event_time;
  record.replaces_rows = input.replaces_rows;
  record.rows_read = outcome.counts.rows_read;
  record.rows_rejected = outcome.counts.rows_rejected;
  return record;
}

LoadRules load_rules(const sql::Options& options) {
  if (!options.has("DEDUPLICATE_WITH")) return {};
  const sql::Options rule = options.group("DEDUPLICATE_WITH");
  return {.resolution = {.deduplication = connectors::Deduplication{rule.paths("COLUMNS"), rule.duration("WINDOW")}}};
}

RunResult ingest(const Job& job, connectors::Source& source, const RunRequest& request) {
  const connectors::TargetState state = job.checked_state();
  Task task = job.task(request.inputs, state);
  connectors::CommitRequest commit{
      .next_sequence = task.inputs.empty() ? state.next_sequence
                                           : task.inputs.back().first_sequence + task.inputs.back().sequence_count,
      .deletes_all_rows = job.takes_over_by("RELOAD", state)};

  Run run(job.home, state,
          {.record = job.run_record(source.location(), request.load_time),
           .inputs = {std::from_range, request.inputs | std::views::transform(to_record)}});
  RunResult result;
  const auto work = [&] {
    Load load(job.home, *job.target, state, run, load_rules(job.options));
    const auto shares = file_shares(job);
    const TaskResult executed = load.write(task, shares ? *shares : source, request.on_progress);
    std::vector<ledger::InputRecord> outcomes = account(task, executed, load, result);
    outcomes.append_range(request.inherited);
    run.balance(result.counts, result.counts.rows_read, outcomes, *executed.rejects);
    if (task.inputs.empty() && !request.inputs.empty()) {
      job.target->discard(run.record().id);
      return false;
    }
    for (const TaskInput& input : task.inputs) {
      if (input.replaces_rows) commit.deletes_rows_of_files.push_back(input.name);
    }
    load.commit(commit);
    return true;
  };
  if (run.carry_out(work)) result.committed = run.record().id;
  return result;
}

}  // namespace freshet::jobs

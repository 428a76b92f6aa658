#include "jobs/replication/destination.h"

#include "connectors/lake/external_tables.h"
#include "jobs/load.h"
#include "jobs/query_rows.h"
#include "jobs/run.h"
#include "jobs/shares/table_shares.h"
#include "sql/printer.h"

namespace freshet::jobs::replication {
namespace {

// Watermarks merge even their first copy, and `must_take_over` sees only the rows that a job wrote.
bool reloads_foreign_rows(const Job& job, const Replica& replica, const connectors::TargetState& state) {
  return replica.mode == Mode::incremental && job.record.last_run.text.empty() && state.had_rows &&
         job.options.has("ON_EXISTING_ROWS") && job.options.keyword("ON_EXISTING_ROWS") == "RELOAD";
}

Task task_for(const Job& job, const connectors::TargetState& state, const RowSource& source, const Shipment& shipment) {
  Task task = job.task({}, state);
  task.inputs = source.task_inputs(state.next_sequence);
  task.rules.max_reject_percent = 100;
  if (!shipment.match_key.empty()) connectors::ensure_sequence(task.system_columns);
  if (shipment.deletes_keys) task.system_columns.push_back(connectors::delete_flag());
  return task;
}

}  // namespace

connectors::Source& Shipment::read_from(RowSource& own) const {
  return shares ? static_cast<connectors::Source&>(*shares) : own;
}

Destination::Destination(Home& home, sql::JobDefinition definition, ledger::JobRecord record)
    : home_(home),
      definition_(std::move(definition)),
      record_(std::move(record)),
      standings_(parse_standings(record_.stream_position)) {
  if (!record_.stream_position.empty()) return;
  const Job job = open();
  if (!job.options.has("ON_EXISTING_ROWS")) return;
  const connectors::TargetState state = job.checked_state();
  if (job.takes_over_by("RESUME", state) && !state.mark.lost_rows)
    standings_ = parse_standings(state.mark.stream_position);
}

Job Destination::open() const {
  ledger::JobRecord record = record_;
  record.name = definition_.name;
  record.sql = sql::to_sql(definition_);
  return {home_, std::move(record), definition_};
}

Standing Destination::standing(const std::string& table) const {
  const auto found = standings_.find(table);
  return found == standings_.end() ? Standing() : found->second;
}

void Destination::change(const std::string& table, const std::function<void(Standing&)>& edit) {
  Standings next = standings_;
  edit(next[table]);
  if (next == standings_) return;
  home_.ledger.move_position(record_.id, record_.stream_position = to_text(next));
  standings_ = std::move(next);
}

void Destination::load(Turn& turn, const Replica& replica, const Shipment& shipment) {
  const Job job = open();
  const auto target = open_target(home_, definition_, shipment.match_key);
  const connectors::TargetState state = job.checked_state();
  RowSource source(shipment.inputs);
  Task task = task_for(job, state, source, shipment);
  const bool reloads = job.takes_over_by("RELOAD", state) || reloads_foreign_rows(job, replica, state);
  LoadRules rules{.resolution = {.replaces_all_rows = shipment.replaces_all_rows || (reloads && replica.is_mirror()),
                                 .has_distinct_keys = shipment.has_distinct_keys &&
                                                      task.rules.transformations.empty() && !task.rules.function}};
  if (replica.style == Style::soft_delete) {
    rules.resolution.soft_delete_column = replica.is_delete_column.empty()
                                              ? connectors::field_of(connectors::SystemColumn::is_delete).name
                                              : replica.is_delete_column;
  }

  ledger::RunRecord planned = job.run_record(shipment.source, turn.clock);
  planned.stream_start = record_.stream_position;
  Run run(home_, state, {.record = std::move(planned)});
  Standings next = standings_;
  std::vector<std::string> warnings;
  run.carry_out([&] {
    Load load(home_, *target, state, run, rules);
    const TaskResult executed =
        QueryRows::unwrapping([&] { return load.write(task, shipment.read_from(source), turn.row_progress()); });
    if (!load.failed_inputs().empty()) refuse("{}", load.failed_inputs()[0].message());
    ledger::Counts counts = load.counts(executed);
    counts.bytes_read += shipment.advance(next);
    counts.values_substituted += shipment.shares ? shipment.shares->values_substituted() : source.values_substituted();
    warnings = load.warnings(executed);
    run.draft().stream_end = to_text(next);
    run.balance(counts, counts.rows_read, {}, *executed.rejects);
    // A run with no rows takes a number too, which shows a later job of this name that there is a mark to take over.
    load.commit({.next_sequence = task.inputs.back().first_sequence + executed.inputs.back().counts.rows_read + 1,
                 .deletes_all_rows = reloads && !replica.is_mirror(),
                 .stream_position = run.record().stream_end});
    return true;
  });
  const ledger::RunRecord& committed = run.record();
  record_.last_run = committed.id;
  record_.stream_position = committed.stream_end;
  standings_ = std::move(next);
  if (committed.counts.values_substituted > 0) {
    warnings.push_back(
        std::format("{} has values, such as infinity or a zero date, that their types have no room for. "
                    "They are counted in values_substituted.",
                    shipment.source));
  }
  turn.add_warnings(warnings);
  turn.add_committed(committed.id, committed.counts);
}

}  // namespace freshet::jobs::replication

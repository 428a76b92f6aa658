#include "jobs/statements/statement_run.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/text.h"
#include "connectors/lake/job_rows.h"
#include "jobs/load.h"
#include "jobs/recovery.h"
#include "jobs/run.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

constexpr int kMostTries = 3;
// Its writers conflict whenever they touch one file group.
constexpr int kMostTriesOfHudi = 10;
// A result with more rows than this gets every thread, and so several files.
constexpr int64_t kRowsToLookAhead = 32'768;
constexpr int64_t kManyRows = 1LL << 32;
constexpr size_t kLongestDefinition = 64 << 10;

// Every column takes the values that come under its own name, by conversion.
Layout by_column_names(const Layout& layout) { return Layout::from(layout.fields(), "", layout.last_id); }

void require_all_rows(const Load& load, const TaskResult& executed) {
  if (!load.failed_inputs().empty()) refuse("Nothing was changed. {}", load.failed_inputs()[0].problem);
  const int64_t rejected = executed.inputs[0].counts.rows_rejected;
  if (rejected == 0) return;
  std::string reason = executed.rejects->next()->reason;
  // The rest is advice for jobs.
  if (const size_t advice = reason.find(", or parse them"); advice != std::string::npos)
    reason.replace(advice, reason.size(), ".");
  refuse("Nothing was changed, because {} cannot be stored. {}", count_of(rejected, "row"), reason);
}

}  // namespace

std::vector<std::pair<std::string, int64_t>> edited_runs(const std::string& extent) {
  return nlohmann::json::parse(extent.empty() ? "[]" : extent);
}

StatementRunner::StatementRunner(Home& home, std::stop_token stop) : home_(home), stop_(std::move(stop)), lock_(home) {
  recover(home);
  std::filesystem::create_directories(home.scratch());
}

StatementRunner::~StatementRunner() { home_.clear_scratch(); }

bool StatementRunner::has_open_run(const iceberg::TableName& name) const {
  return std::ranges::contains(home_.ledger.open_runs(), recorded_name(name), &ledger::RunRecord::target);
}

StatementResult StatementRunner::carry_out(const iceberg::TableName& name, StatementText text, const Plan& plan) {
  if (has_open_run(name)) {
    refuse("An earlier run into {} is still open, and cannot be closed yet. `freshet run` says why.", name.text());
  }
  for (int tries = 1;; ++tries) {
    try {
      return try_once(name, text, plan);
    } catch (const Error& error) {
      if (has_open_run(name)) {
        fail(error.kind(),
             "{} It is not known whether the statement took effect: see system.audit.runs after the next "
             "`freshet run`.",
             error.what());
      }
      if (error.kind() != ErrorKind::conflict) throw;
      if (tries >= kMostTries && (tries == kMostTriesOfHudi || !home_.lake.load(name).foreign)) throw;
      if (tries >= kMostTries) std::this_thread::sleep_for(std::chrono::milliseconds(random_bits() % (4U << tries)));
    }
  }
}

StatementResult StatementRunner::try_once(const iceberg::TableName& name, StatementText text, const Plan& plan) {
  const std::unique_ptr<RowChanges> changes = plan(home_.lake.load(name));
  const auto target = home_.lake.target(name, std::string(kStatementJobName), home_.scratch());
  const std::optional<connectors::TargetState> state = target->state();
  if (!state) refuse("The table {} has been dropped.", name.text());
  if (changes->hudi_edits()) changes->hudi_edits()->first_sequence = state->next_sequence;
  Run run(home_, *state,
          {.record = {.job_name = std::string(kStatementJobName),
                      .source = std::string(text.verb),
                      .target = recorded_name(name),
                      .definition = std::string(utf8_prefix(text.whole, kLongestDefinition)),
                      .load_time = now()}});
  const auto next = [&] {
    try {
      if (!stop_.stop_requested()) return changes->next(run.record().load_time, stop_);
    } catch (const Error&) {
      if (!stop_.stop_requested()) throw;
    }
    refuse("The statement was cancelled, and nothing was changed.");
  };

  StatementResult result;
  run.carry_out([&] {
    std::deque<StampedBatch> ahead;
    int64_t rows_ahead = 0;
    while (rows_ahead < kRowsToLookAhead && ahead.emplace_back(next()).rows)
      rows_ahead += ahead.back().rows->num_rows();
    const auto all_rows = [&] {
      if (ahead.empty()) return next();
      StampedBatch batch = std::move(ahead.front());
      ahead.pop_front();
      return batch;
    };
    // The columns do not change, so the load takes one pass.
    QueryRows source([&] { return all_rows; }, changes->columns(), false);
    Task task = QueryRows::task(*state, rows_ahead < kRowsToLookAhead ? 0 : kManyRows);
    task.layout = by_column_names(state->layout);
    task.rules.keeps_raw_rejects = false;
    for (const std::string& column : state->primary_key) {
      if (!find_field(task.layout.fields(), column) && !find_field(state->system_columns, column) && rows_ahead > 0)
        refuse("The key column {} has no type yet. Give it one with ALTER TABLE ... ADD COLUMN.", column);
    }

    Load load(home_, *target, *state, run,
              {.resolution = {.deleted = changes->basis() ? &changes->deleted() : nullptr,
                              .deleted_from = changes->basis(),
                              .replaces_all_rows = changes->overwrites() && !changes->hudi_edits(),
                              .hudi_edits = changes->hudi_edits()},
               .keeps_columns = true});
    const TaskResult executed = QueryRows::unwrapping([&] { return load.write(task, source); });
    require_all_rows(load, executed);

    ledger::Counts counts = load.counts(executed);
    counts.rows_produced = counts.rows_read;
    RowTally rows = changes->tally();
    if (changes->overwrites()) rows.deleted = counts.rows_removed;
    result = {rows, counts.rows_superseded + counts.rows_removed - rows.updated - rows.deleted};
    if (result.replaced_by_key > 0 && rows.inserted == 0) {
      refuse("Nothing was changed, because {} would get the PRIMARY KEY of another ({}).",
             count_of(result.replaced_by_key, "row"), join(state->primary_key, ", "));
    }
    if (changes->hudi_edits()) result.replaced_by_key -= result.outranked = counts.rows_superseded;
    if (changes->basis()) {
      nlohmann::json edited = nlohmann::json::array();
      for (const auto& [id, count] : connectors::count_by_run(*changes->basis(), changes->deleted()))
        edited.push_back(nlohmann::json::array({id, count}));
      run.draft().extent = edited.dump();
    }
    run.balance(counts, rows.inserted + rows.updated, {}, *executed.rejects);
    load.commit({.next_sequence = state->next_sequence + source.sequence_count()});
    return true;
  });
  return result;
}

}  // namespace freshet::jobs

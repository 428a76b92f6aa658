// The ledger's runs, with their inputs and rejects.
#include <format>

#include "ledger/event_queue.h"
#include "ledger/ledger.h"
#include "ledger/rolled_totals.h"
#include "ledger/run_rows.h"
#include "ledger/scores.h"
#include "ledger/triggers.h"

namespace freshet::ledger {
namespace {

constexpr size_t kRejectPageBytes = 1 << 20;

constexpr std::string_view kJobInputs =
    "SELECT url, version, size, modified, rows, problem, has_bare_rejects FROM job_inputs "
    "WHERE job_id = ? AND failed = ?";

InputRecord read_input(Row& row) {
  return {row.text(), row.text(), row.integer(), row.time(), row.integer(), row.text(), row.flag()};
}

InputRecord read_job_input(Row row) { return read_input(row); }

InputRecord read_run_input(Row row) {
  InputRecord input = read_input(row);
  input.first_sequence = row.integer();
  input.sequence_count = row.integer();
  input.event_time = row.optional_time();
  input.replaces_rows = row.flag();
  input.rows_read = row.integer();
  input.rows_rejected = row.integer();
  return input;
}

void insert_rejects(sqlite::Database& database, const RunRecord& run,
                    const std::function<std::optional<Reject>()>& next_reject) {
  if (run.counts.rows_rejected == 0) return;
  sqlite::Statement insert = database.prepare("INSERT INTO rejects VALUES (?, ?, ?, ?, ?, CAST(? AS BLOB), ?, ?)");
  for (int64_t stored = 0; stored < run.counts.rows_rejected; ++stored) {
    const std::optional<Reject> reject = next_reject();
    if (!reject) fail(ErrorKind::internal, "The run counted {} rejects but kept {}.", run.counts.rows_rejected, stored);
    insert
        .bind(run.id.text, reject->file, reject->row, reject->line, reject->reason, reject->raw, reject->sequence,
              to_micros(reject->time))
        .step();
  }
}

void remember_inputs(sqlite::Database& database, const RunId& run, bool failed) {
  database.execute(
      "INSERT OR REPLACE INTO job_inputs SELECT job_id, ?2, url, version, size, modified, rows, problem, "
      "has_bare_rejects, run_id FROM run_inputs JOIN runs ON id = run_id WHERE run_id = ?1 AND (problem != '') = ?2",
      run.text, int64_t{failed});
}

void move_job(sqlite::Database& database, const RunId& run) {
  database.execute(
      "UPDATE jobs SET position_time = end_time, position_sequence = end_sequence, stream_position = stream_end, "
      "seek = nullif(jobs.seek, runs.seek) FROM runs WHERE runs.id = ?1 AND jobs.id = job_id",
      run.text);
  database.execute(
      "DELETE FROM job_inputs WHERE job_id = (SELECT job_id FROM runs WHERE id = ?1) AND failed = 1 "
      "AND url IN (SELECT url FROM run_inputs WHERE run_id = ?1)",
      run.text);
  remember_inputs(database, run, false);
  remember_inputs(database, run, true);
}

// Whatever stood for the repair's origin until now, no longer does.
void retire_repaired(sqlite::Database& database, const RunRecord& repair) {
  const std::string standing =
      select_runs("WHERE (id = ?1 OR (origin = ?1 AND origin != '')) AND status = 'committed'");
  for (const RunRecord& run : read_all(database.query(standing, repair.origin.text), read_run)) {
    database.execute("UPDATE runs SET status = ? WHERE id = ?",
                     to_string(repair.kind == RunKind::undo ? RunStatus::undone : RunStatus::replaced), run.id.text);
    database.execute("DELETE FROM stale_runs WHERE job_id = ? AND run_id = ?", repair.job.text, run.id.text);
    count_run(database, run, -1);
    EventQueue::enter_run(database, run.id);
  }
  remember_inputs(database, repair.id, false);
}

}  // namespace

void Ledger::plan_run(const RunRecord& run, std::span<const InputRecord> inputs, std::span<const Seal> seals) {
  change("plan", [&] {
    insert_run(database_, run);
    EventQueue::enter_run(database_, run.id);
    replace_inputs(database_, run.id, inputs);
    for (const Seal& seal : seals) {
      database_.execute("INSERT INTO seals VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET time = max(time, excluded.time)",
                        seal.table_identity, seal.column, to_micros(seal.time));
    }
  });
}

void Ledger::balance_run(std::span<const Outcome> outcomes, const std::function<std::optional<Reject>()>& next_reject,
                         std::span<const StaleRun> made_stale) {
  change("balance", [&] {
    for (const auto& [run, inputs, balances] : outcomes) {
      if (run.id != outcomes.back().run.id) {
        insert_run(database_, run);
        EventQueue::enter_run(database_, run.id);
      }
      replace_inputs(database_, run.id, inputs);
      insert_rejects(database_, run, next_reject);
      insert_balances(database_, {run.id, run.job_name, run.target, now()}, balances);
      complete_run(database_, run);
    }
    if (next_reject()) fail(ErrorKind::internal, "The run kept more rejects than it counted.");
    for (const StaleRun& stale : made_stale) {
      database_.execute("INSERT OR IGNORE INTO stale_runs VALUES (?, ?, ?, ?)", stale.job.text, stale.run.text,
                        outcomes.back().run.id.text, int64_t{stale.cascades});
    }
  });
}

void Ledger::settle_run(const RunId& id) {
  change("settle", [&] {
    const Timestamp time = now();
    const std::string open = select_runs(std::format("WHERE {} AND +status = 'running' ORDER BY id = ?1", kLedRuns));
    const std::vector<RunRecord> runs = read_all(database_.query(open, id.text), read_run);
    if (runs.empty()) return;
    for (const RunRecord& run : runs) {
      if (run.kind == RunKind::load) {
        move_job(database_, run.id);
      } else if (run.kind == RunKind::rejects) {
        database_.execute("UPDATE runs SET retried_by = ? WHERE id = ?", run.id.text, run.replay_of.text);
      } else {
        retire_repaired(database_, run);
      }
      count_run(database_, run, 1);
      note_triggers(database_, run);
    }
    const RunRecord& leader = runs.back();
    const auto [before, after] = rescore(database_, {id, leader.job_name, leader.target, time});
    database_.execute(
        std::format(
            "UPDATE runs SET status = 'committed', ended_at = ?2, quality_before = ?3, quality_after = ?4 WHERE {}",
            kLedRuns),
        id.text, to_micros(time), before, after);
    database_.execute("UPDATE jobs SET last_run = ? WHERE id = ?", id.text, leader.job.text);
    EventQueue::enter_run(database_, id);
  });
}

void Ledger::close_run(const RunId& run, RunStatus status, const std::string& error) {
  change("close", [&] {
    database_.execute(
        std::format("UPDATE runs SET status = ?2, ended_at = ?3, error = iif(?4 = '', error, ?4), {} WHERE {}",
                    each_count("{} = 0"), kLedRuns),
        run.text, to_string(status), to_micros(now()), error);
    database_.execute(std::format("DELETE FROM rejects WHERE run_id IN (SELECT id FROM runs WHERE {})", kLedRuns),
                      run.text);
    database_.execute("DELETE FROM stale_runs WHERE ? IN (cause, run_id)", run.text);
    remember_inputs(database_, run, true);
    EventQueue::enter_run(database_, run);
  });
}

std::vector<RunRecord> Ledger::open_runs() const {
  const std::lock_guard lock(mutex_);
  return read_all(
      database_.query(select_runs("WHERE status = 'running' AND namespace = '' AND leader IN ('', id) ORDER BY rowid")),
      read_run);
}

std::vector<RunRecord> Ledger::runs_into(const std::string& target) const {
  const std::lock_guard lock(mutex_);
  return read_all(
      database_.query(select_runs("WHERE target = ? AND namespace = '' AND status NOT IN ('failed', 'abandoned') "
                                  "ORDER BY commit_time, first_sequence, started_at, rowid"),
                      target),
      read_run);
}

std::vector<InputRecord> Ledger::inputs(const RunId& run) const {
  const std::lock_guard lock(mutex_);
  return read_all(
      database_.query("SELECT url, version, size, modified, rows, problem, has_bare_rejects, first_sequence, "
                      "sequence_count, event_time, replaces_rows, rows_read, rows_rejected FROM run_inputs "
                      "WHERE run_id = ? ORDER BY ordinal",
                      run.text),
      read_run_input);
}

std::optional<RunRecord> Ledger::find_run(const RunId& run) const {
  const std::lock_guard lock(mutex_);
  return read_first(database_.query(select_runs("WHERE id = ? AND namespace = ''"), run.text), read_run);
}

std::optional<RunRecord> Ledger::latest_run(const JobId& job) const {
  const std::lock_guard lock(mutex_);
  return read_first(
      database_.query(select_runs("WHERE job_id = ? AND kind = 'load' AND NOT recalled ORDER BY rowid DESC LIMIT 1"),
                      job.text),
      read_run);
}

Timestamp Ledger::seal(const std::string& table_identity, std::string_view column) const {
  const std::lock_guard lock(mutex_);
  sqlite::Statement query =
      database_.query("SELECT time FROM seals WHERE table_identity = ? AND column_name = ?", table_identity, column);
  return query.step() ? from_micros(query.integer(0)) : Timestamp::min();
}

bool Ledger::has_committed(const RunId& run) const {
  const std::lock_guard lock(mutex_);
  return database_.query("SELECT 1 FROM runs WHERE id = ? AND status IN ('committed', 'undone', 'replaced')", run.text)
      .step();
}

RunId Ledger::last_run(const JobId& job) const {
  const std::lock_guard lock(mutex_);
  sqlite::Statement query = database_.query("SELECT last_run FROM jobs WHERE id = ?", job.text);
  return {query.step() ? query.text(0) : ""};
}

JobTotals Ledger::totals(const JobId& job) const {
  const std::lock_guard lock(mutex_);
  sqlite::Statement query =
      database_.query(std::format("SELECT {}, count(*), max(ended_at) FROM runs WHERE status = 'committed' "
                                  "AND job_id IN (SELECT id FROM jobs WHERE id = ?1 OR parent = ?1)",
                                  each_count("sum({})")),
                      job.text);
  query.step();
  Row row(query);
  return with_rolled_totals(database_, job, {read_counts(row), row.integer(), row.optional_time()});
}

std::vector<InputRecord> Ledger::loaded_inputs(const JobId& job) const {
  const std::lock_guard lock(mutex_);
  return read_all(database_.query(kJobInputs, job.text, int64_t{0}), read_job_input);
}

std::vector<InputRecord> Ledger::loaded_inputs(const JobId& job, std::span<const std::string> urls) const {
  const std::lock_guard lock(mutex_);
  sqlite::Statement query = database_.prepare(std::format("{} AND url = ?", kJobInputs));
  std::vector<InputRecord> found;
  for (const std::string& url : urls) {
    if (query.bind(job.text, int64_t{0}, url).step()) found.push_back(read_job_input(Row(query)));
  }
  return found;
}

std::vector<InputRecord> Ledger::failed_inputs(const JobId& job) const {
  const std::lock_guard lock(mutex_);
  return read_all(database_.query(kJobInputs, job.text, int64_t{1}), read_job_input);
}

void Ledger::forget_inputs(const JobId& job, std::span<const std::string> urls) {
  change("forget", [&] {
    sqlite::Statement remove = database_.prepare("DELETE FROM job_inputs WHERE job_id = ? AND failed = 0 AND url = ?");
    for (const std::string& url : urls) remove.bind(job.text, url).step();
  });
}

std::vector<Reject> Ledger::rejects(const RunId& run, const Reject* after) const {
  const std::lock_guard lock(mutex_);
  sqlite::Statement query = database_.query(
      "SELECT file, row, line, reason, raw, sequence, time FROM rejects WHERE run_id = ?1 AND (file, row) > (?2, ?3) "
      "ORDER BY file, row",
      run.text, after ? after->file : "", after ? after->row : 0);
  std::vector<Reject> page;
  for (size_t bytes = 0; bytes < kRejectPageBytes && query.step();) {
    Row row(query);
    const Reject& reject = page.emplace_back(
        Reject{row.text(), row.integer(), row.integer(), row.text(), row.optional_text(), row.integer(), row.time()});
    bytes += reject.file.size() + reject.reason.size() + (reject.raw ? reject.raw->size() : 0);
  }
  return page;
}

}  // namespace freshet::ledger

// The durable record of definitions, runs and rejects: the SQLite file `state.db`, described in docs/stored-formats.md.
//
// Every change is one synced transaction. Safe across threads and processes.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/sqlite.h"
#include "ledger/records.h"

namespace freshet::ledger {

class Shipper;

class Ledger {
 public:
  enum class Mode : uint8_t {
    durable,  // Creates the file if need be.
    dry_run,  // Works on a copy in memory, and creates nothing.
  };
  // Refuses a ledger of a newer format.
  Ledger(const std::filesystem::path& file, Mode mode);

  std::optional<Definition> find(ObjectKind kind, const std::string& name) const;
  std::vector<Definition> list(ObjectKind kind) const;
  // Replacing a definition keeps its creator and time.
  void put(ObjectKind kind, const std::string& name, const std::string& sql);
  void remove(ObjectKind kind, const std::string& name);

  // Dropped jobs are not found, but their runs stay.
  std::optional<JobRecord> find_job(const std::string& name) const;
  std::vector<JobRecord> jobs() const;  // Oldest first.
  JobRecord add_job(const std::string& name, const std::string& sql, const std::string& target_identity);
  void redefine_job(const JobId& job, const std::string& sql, Timestamp end_set_at);
  void set_paused(const JobId& job, bool paused);
  void record_poll(const JobId& job, const Poll& poll);
  // It stands until a run with that `seek` is settled.
  void request_seek(const JobId& job, Timestamp time);
  void drop_job(const JobId& job);
  JobTotals totals(const JobId& job) const;

  // A job that has several targets or positions keeps each in a part: a record with an id, a last run and a position of
  // its own. A part's runs bear the job's name, and count in its totals. It is dropped with the job, or by `drop_job`.
  JobRecord add_part(const JobId& job, const std::string& name, const std::string& sql,
                     const std::string& target_identity);
  std::map<std::string, JobRecord> parts(const JobId& job) const;  // By name.
  std::optional<JobRecord> find_job_or_part(const JobId& id) const;
  // Moves a job or a part with no run, as when its source has gone on and brought no row.
  void move_position(const JobId& id, const std::string& stream_position);

  // Changes whenever another process changes the ledger.
  int64_t outside_changes() const;

  // The steps of a run that write here: plan, balance, and then either settle or close.
  // Planning also moves the seals of what the run reads. A seal never goes back.
  void plan_run(const RunRecord& run, std::span<const InputRecord> inputs, std::span<const Seal> seals);
  // The last outcome is the planned run's, and replaces its plan. Any others are of runs that it leads, which are
  // entered now and share its fate. `next_reject` gives the rejects of each in turn, and then nothing.
  void balance_run(std::span<const Outcome> outcomes, const std::function<std::optional<Reject>()>& next_reject,
                   std::span<const StaleRun> made_stale);
  // Marks the run committed, moves its job's position, publishes its rejects, and retires the runs that it repairs.
  void settle_run(const RunId& run);
  // Ends a run that did not commit.
  void close_run(const RunId& run, RunStatus status, const std::string& error);

  // Oldest first, without those that another leads.
  std::vector<RunRecord> open_runs() const;
  // Those that are open or have ever committed, in the order of their rows. A repair follows its origin.
  std::vector<RunRecord> runs_into(const std::string& target) const;
  std::vector<InputRecord> inputs(const RunId& run) const;
  std::optional<RunRecord> find_run(const RunId& run) const;
  // The last load that a job planned, however it ended.
  std::optional<RunRecord> latest_run(const JobId& job) const;
  // `Timestamp::min()` if nothing has read the table by that column.
  Timestamp seal(const std::string& table_identity, std::string_view column) const;
  bool has_committed(const RunId& run) const;
  // The run that a job, even a dropped one, last committed.
  RunId last_run(const JobId& job) const;

  // The latest loaded version of each of a job's files.
  std::vector<InputRecord> loaded_inputs(const JobId& job) const;
  // The same, among these.
  std::vector<InputRecord> loaded_inputs(const JobId& job, std::span<const std::string> urls) const;
  // Files that could not be loaded when they were last tried.
  std::vector<InputRecord> failed_inputs(const JobId& job) const;
  // For loaded files that are gone for good: whatever comes under their names is new.
  void forget_inputs(const JobId& job, std::span<const std::string> urls);

  // The rejects of one run in source order, from the one after `after`: about a megabyte of them, and none at the end.
  // They stand only while the run is committed, and until it is retried.
  std::vector<Reject> rejects(const RunId& run, const Reject* after = nullptr) const;

  // For balances that are not part of a run's outcome. Those that are taken outside any run count towards the scores.
  void add_balances(const Occasion& occasion, std::span<const Balance> balances);
  std::vector<Balance> balances(const RunId& run) const;
  std::vector<Measure> measures() const;
  // By job, target and kind: in `failed`, how many balances have not passed since then.
  std::vector<Measure> failed_balances(Timestamp since) const;
  // For an expectation or a check that is gone. A check has no job.
  void forget_measure(Balance::Kind kind, const std::string& job_name, const std::string& name);
  // The latest of each table.
  std::vector<Quality> quality() const;

  // Of all jobs, if the id is empty.
  std::vector<StaleRun> stale_runs(const JobId& job = {}) const;
  void set_cascades(const JobId& job, bool cascades);
  // For a view that has been rebuilt.
  void clear_stale_runs(std::span<const StaleRun> runs);

 private:
  friend class Outbox;
  friend class EventQueue;
  friend class AuditStore;

  void change(std::string_view failpoint_name, const std::function<void()>& work);

  mutable std::mutex mutex_;
  sqlite::Database database_;
  Mode mode_;
  Shipper* shipper_ = nullptr;
};

}  // namespace freshet::ledger

// One job's part in a catch-up, whatever its kind.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "jobs/catch_up.h"
#include "jobs/job.h"

namespace freshet::jobs {

struct Turn {
  // What a job of this kind keeps from turn to turn, made on first use. It is dropped when the job or a connection is
  // redefined, and after an error.
  template <class Kept>
  Kept& kept() {
    if (!memory) memory = std::make_shared<Kept>();
    return *static_cast<Kept*>(memory.get());
  }

  // Whether to leave the rest of a backlog to the next turn. If so, set `report.has_more`.
  bool must_yield() const { return options.stop.stop_requested() || (options.is_serving && !report.runs.empty()); }

  // Does the job's work, and puts any failure in the report. `blocked_by` says why it must not run, if so.
  void take(const sql::JobDefinition& definition, const std::string& blocked_by);
  ledger::Poll poll() const;

  // Carries out one run, again after a conflict or a passing fault. False if another process has paused, changed or
  // dropped the job meanwhile.
  bool attempt(const std::function<void(const Job&)>& run);

  // False, with a warning, if another process has paused, changed or dropped the job.
  bool is_still_wanted();

  void add_committed(const RunId& run, const ledger::Counts& counts);
  void add_warnings(const std::vector<std::string>& warnings);
  void note_pending(Timestamp since);
  // For a load whose size is not known. Empty if nobody watches.
  TaskProgress row_progress() const;

  Home& home;
  const ledger::JobRecord record;
  const CatchUpOptions& options;
  Timestamp clock;  // The same for all turns of one pass. Loads take it as their time.
  std::shared_ptr<void>& memory;
  JobReport report;
  std::optional<int64_t> lag_records;
  std::optional<int64_t> retained_log_bytes;
  std::optional<Timestamp> oldest_pending;
  std::optional<Timestamp> watermark;  // Set once the job has got as far as it can.
};

}  // namespace freshet::jobs

// How each job is doing, from the ledger alone: no source or table is contacted.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "jobs/home.h"
#include "session/listing.h"

namespace freshet::session {

struct JobStatus {
  ledger::JobRecord job;
  std::string state;  // `paused`, `running`, `interrupted`, `failing`, `waiting`, `new` or `idle`
  ledger::JobTotals totals;
  // The age of the oldest input that is known and not loaded. Nothing if the job may not have seen its source.
  std::optional<std::chrono::seconds> lag;
  std::string cluster;
  std::string progress;  // Of an open run on Spark: `load: 12 of 40 tasks, 1 lost attempt`.
};

JobStatus status_of(const jobs::Home& home, const ledger::JobRecord& job);
// Oldest job first.
std::vector<JobStatus> job_statuses(const jobs::Home& home);

// As `system.monitoring.jobs` has them.
Listing list_statuses(std::span<const JobStatus> statuses);
Listing monitoring_jobs(jobs::Home& home);

}  // namespace freshet::session

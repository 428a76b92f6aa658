// Keeps an idle job from asking Snowflake or PostgreSQL anything, so that a warehouse can sleep.
#pragma once

#include "jobs/job.h"

namespace freshet::jobs {

// Whether the ledger knows all that the job needs to find out if it has work.
inline bool plans_without_target(const Job& job) {
  if (!job.definition.writes_sql_table()) return false;
  // A turn that went well without a run has found no earlier job's rows to deal with.
  const ledger::JobRecord& record = job.record;
  return !job.options.has("ON_EXISTING_ROWS") || !record.last_run.text.empty() ||
         (record.watermark && record.last_error.empty());
}

// Enough to look for work with. A run needs `Job::checked_state`.
inline connectors::TargetState planning_state(const Job& job) {
  if (!plans_without_target(job)) return job.checked_state();
  return {.identity = job.record.target_identity, .mark = {.job = job.record.id, .run = job.record.last_run}};
}

// As `planning_state`, for a job whose table may be out of order.
inline connectors::TargetState unchecked_state(const Job& job) {
  if (plans_without_target(job)) return planning_state(job);
  return (job.target ? job.target->state() : std::nullopt).value_or(connectors::TargetState{});
}

}  // namespace freshet::jobs

#include "session/monitoring.h"

#include <algorithm>

#include "base/text.h"
#include "jobs/catch_up.h"
#include "jobs/cluster/cluster_options.h"
#include "ledger/audit_store.h"
#include "session/objects.h"

namespace freshet::session {
namespace {

using std::chrono::seconds;

std::string state_of(const jobs::Home& home, const ledger::JobRecord& job, bool has_open_run) {
  if (job.paused) return "paused";
  if (has_open_run && jobs::is_running_jobs(home)) return "running";
  if (!job.last_error.empty()) return job.is_unreachable ? "waiting" : "failing";
  if (has_open_run) return "interrupted";
  return job.last_polled_at ? "idle" : "new";
}

std::optional<seconds> lag_of(const ledger::JobRecord& job) {
  if (!job.last_polled_at) return std::nullopt;
  if (!job.oldest_pending) return job.last_error.empty() ? std::optional(seconds(0)) : std::nullopt;
  return std::max(seconds(0), std::chrono::floor<seconds>(now() - *job.oldest_pending));
}

std::string progress_of(const jobs::Home& home, const RunId& run) {
  const std::optional<ledger::StageProgress> progress = ledger::AuditStore(home.ledger).progress(run);
  if (!progress) return "";
  return std::format("{}: {} of {}{}", progress->stage, format_count(progress->done), count_of(progress->tasks, "task"),
                     progress->failed_attempts > 0 ? ", " + count_of(progress->failed_attempts, "lost attempt") : "");
}

JobStatus status_among(const jobs::Home& home, const ledger::JobRecord& job,
                       std::span<const ledger::RunRecord> open_runs) {
  // By name, since the runs of a replication job have the ids of its parts.
  const auto run = std::ranges::find(open_runs, job.name, &ledger::RunRecord::job_name);
  const std::string cluster = jobs::cluster_named_in(definition_of(job).options);
  return {job,
          state_of(home, job, run != open_runs.end()),
          home.ledger.totals(job.id),
          lag_of(job),
          home.ledger.find(ledger::ObjectKind::cluster, cluster) ? cluster : std::string(jobs::kDefaultCluster),
          run == open_runs.end() ? "" : progress_of(home, run->id)};
}

}  // namespace

JobStatus status_of(const jobs::Home& home, const ledger::JobRecord& job) {
  return status_among(home, job, home.ledger.open_runs());
}

std::vector<JobStatus> job_statuses(const jobs::Home& home) {
  const std::vector<ledger::RunRecord> open_runs = home.ledger.open_runs();
  std::vector<JobStatus> statuses;
  for (const ledger::JobRecord& job : home.ledger.jobs()) statuses.push_back(status_among(home, job, open_runs));
  return statuses;
}

Listing monitoring_jobs(jobs::Home& home) { return list_statuses(job_statuses(home)); }

Listing list_statuses(std::span<const JobStatus> statuses) {
  Listing listing{{"job_name"},
                  {"state"},
                  {"last_commit_at", Type::timestamp},
                  {"last_polled_at", Type::timestamp},
                  {"lag_seconds", Type::int64},
                  {"runs", Type::int64},
                  {"rows_read", Type::int64},
                  {"rows_filtered", Type::int64},
                  {"rows_rejected", Type::int64},
                  {"rows_written", Type::int64},
                  {"bytes_read", Type::int64},
                  {"failed_casts", Type::int64},
                  {"last_error"},
                  {"job_id"}};
  for (const ledger::CountColumn& column : further_counts()) listing.add_column({column.name, Type::int64});
  listing.add_column({"lag_records", Type::int64});
  listing.add_column({"retained_log_bytes", Type::int64});
  listing.add_column({"cluster"});
  listing.add_column({"progress"});
  for (const auto& [job, state, totals, lag, cluster, progress] : statuses) {
    const ledger::Counts& counts = totals.counts;
    std::vector<engine::Datum> row{job.name,
                                   state,
                                   or_null(totals.last_commit),
                                   or_null(job.last_polled_at),
                                   or_null(lag.transform(&seconds::count)),
                                   totals.runs,
                                   counts.rows_read,
                                   counts.rows_filtered,
                                   counts.rows_rejected,
                                   counts.rows_written,
                                   counts.bytes_read,
                                   counts.failed_casts,
                                   or_null(job.last_error),
                                   job.id.text};
    for (const ledger::CountColumn& column : further_counts()) row.emplace_back(counts.*column.member);
    row.push_back(or_null(job.lag_records));
    row.push_back(or_null(job.retained_log_bytes));
    row.emplace_back(cluster);
    row.push_back(or_null(progress));
    listing.add(std::move(row));
  }
  return listing;
}

}  // namespace freshet::session

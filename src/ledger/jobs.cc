// The ledger's jobs, and their parts.
#include <format>

#include "ledger/acting_user.h"
#include "ledger/event_queue.h"
#include "ledger/ledger.h"
#include "ledger/rows.h"

namespace freshet::ledger {
namespace {

constexpr std::string_view kJobs =
    "SELECT id, name, sql, target_identity, created_at, end_set_at, created_by, paused, last_run, last_polled_at, "
    "oldest_pending, last_error, position_time, position_sequence, watermark, lag_records, is_unreachable, "
    "stream_position, seek, seek_by, retained_log_bytes FROM jobs WHERE dropped_at IS NULL";

JobRecord read_job(Row row) {
  return {{row.text()},
          row.text(),
          row.text(),
          row.text(),
          row.time(),
          row.time(),
          row.text(),
          row.flag(),
          {row.text()},
          row.optional_time(),
          row.optional_time(),
          row.text(),
          row.optional_position(),
          row.optional_time(),
          row.optional_integer(),
          row.flag(),
          row.text(),
          row.optional_time(),
          row.text(),
          row.optional_integer()};
}

}  // namespace

std::optional<JobRecord> Ledger::find_job(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return read_first(database_.query(std::format("{} AND name = ?", kJobs), name), read_job);
}

std::vector<JobRecord> Ledger::jobs() const {
  const std::lock_guard lock(mutex_);
  return read_all(database_.query(std::format("{} AND parent = '' ORDER BY rowid", kJobs)), read_job);
}

JobRecord Ledger::add_job(const std::string& name, const std::string& sql, const std::string& target_identity) {
  const Timestamp time = now();
  JobRecord job{{random_uuid()}, name, sql, target_identity, time, time, current_user()};
  change("define_job", [&] {
    database_.execute(
        "INSERT INTO jobs (id, name, sql, target_identity, created_at, end_set_at, created_by) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        job.id.text, name, sql, target_identity, to_micros(time), to_micros(time), job.created_by);
    EventQueue::enter_job_state(database_, job.id);
  });
  return job;
}

// Its stored name starts with the job's id, so that it takes no job's.
JobRecord Ledger::add_part(const JobId& job, const std::string& name, const std::string& sql,
                           const std::string& target_identity) {
  const Timestamp time = now();
  JobRecord part{{random_uuid()}, job.text + name, sql, target_identity, time, time, current_user()};
  change("define_job", [&] {
    database_.execute(
        "INSERT INTO jobs (id, name, sql, target_identity, created_at, end_set_at, created_by, parent) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        part.id.text, part.name, sql, target_identity, to_micros(time), to_micros(time), part.created_by, job.text);
  });
  return part;
}

std::map<std::string, JobRecord> Ledger::parts(const JobId& job) const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, JobRecord> parts;
  for (const JobRecord& part : read_all(database_.query(std::format("{} AND parent = ?", kJobs), job.text), read_job))
    parts.emplace(part.name.substr(job.text.size()), part);
  return parts;
}

std::optional<JobRecord> Ledger::find_job_or_part(const JobId& id) const {
  const std::lock_guard lock(mutex_);
  return read_first(database_.query(std::format("{} AND id = ?", kJobs), id.text), read_job);
}

void Ledger::move_position(const JobId& id, const std::string& stream_position) {
  change("move",
         [&] { database_.execute("UPDATE jobs SET stream_position = ? WHERE id = ?", stream_position, id.text); });
}

void Ledger::redefine_job(const JobId& job, const std::string& sql, Timestamp end_set_at) {
  change("define_job", [&] {
    database_.execute("UPDATE jobs SET sql = ?, end_set_at = ? WHERE id = ?", sql, to_micros(end_set_at), job.text);
  });
}

void Ledger::set_paused(const JobId& job, bool paused) {
  change("define_job", [&] {
    database_.execute("UPDATE jobs SET paused = ? WHERE id = ?", int64_t{paused}, job.text);
    EventQueue::enter_job_state(database_, job);
  });
}

void Ledger::record_poll(const JobId& job, const Poll& poll) {
  change("poll", [&] {
    database_.execute(
        "UPDATE jobs SET last_polled_at = ?, oldest_pending = ?, last_error = ?, watermark = coalesce(?, watermark), "
        "lag_records = ?, is_unreachable = ?, retained_log_bytes = coalesce(?, retained_log_bytes) WHERE id = ?",
        to_micros(now()), poll.oldest_pending.transform(to_micros), poll.error, poll.watermark.transform(to_micros),
        poll.lag_records, int64_t{poll.is_unreachable}, poll.retained_log_bytes, job.text);
  });
}

void Ledger::request_seek(const JobId& job, Timestamp time) {
  change("define_job", [&] {
    database_.execute("UPDATE jobs SET seek = ?, seek_by = ? WHERE id = ?", to_micros(time), current_user(), job.text);
  });
}

void Ledger::drop_job(const JobId& job) {
  change("define_job", [&] {
    database_.execute("UPDATE jobs SET dropped_at = ?1 WHERE id = ?2 OR parent = ?2", to_micros(now()), job.text);
    EventQueue::enter_job_state(database_, job);
    database_.execute("DELETE FROM stale_runs WHERE job_id = ?", job.text);
    database_.execute("DELETE FROM measures WHERE job_name = (SELECT name FROM jobs WHERE id = ?) AND kind != 'run'",
                      job.text);
  });
}

}  // namespace freshet::ledger

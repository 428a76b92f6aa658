#include "ledger/format.h"

#include <array>
#include <format>
#include <thread>

#include "base/error.h"
#include "base/failpoint.h"

namespace freshet::ledger {
namespace {

// The n-th script takes a ledger from version n to n + 1. Once released, a script never changes.
// Times are microseconds since 1970.
constexpr std::array kMigrations = {R"(
  CREATE TABLE definitions (
    kind TEXT NOT NULL, name TEXT NOT NULL, sql TEXT NOT NULL, created_at INTEGER NOT NULL, created_by TEXT NOT NULL,
    PRIMARY KEY (kind, name));

  CREATE TABLE jobs (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, sql TEXT NOT NULL, target_identity TEXT NOT NULL,
    created_at INTEGER NOT NULL, end_set_at INTEGER NOT NULL, created_by TEXT NOT NULL,
    paused INTEGER NOT NULL DEFAULT 0, last_run TEXT NOT NULL DEFAULT '', last_polled_at INTEGER,
    oldest_pending INTEGER, last_error TEXT NOT NULL DEFAULT '', dropped_at INTEGER, position_time INTEGER,
    position_sequence INTEGER, watermark INTEGER);
  CREATE UNIQUE INDEX jobs_by_name ON jobs (name) WHERE dropped_at IS NULL;

  CREATE TABLE runs (
    id TEXT PRIMARY KEY, job_id TEXT NOT NULL, job_name TEXT NOT NULL, predecessor TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'running', balanced INTEGER NOT NULL DEFAULT 0, started_by TEXT NOT NULL,
    started_at INTEGER NOT NULL, ended_at INTEGER, cluster TEXT NOT NULL, source TEXT NOT NULL, target TEXT NOT NULL,
    definition TEXT NOT NULL, load_time INTEGER NOT NULL, commit_time INTEGER NOT NULL,
    first_sequence INTEGER NOT NULL, rows_read INTEGER NOT NULL DEFAULT 0, rows_filtered INTEGER NOT NULL DEFAULT 0,
    rows_rejected INTEGER NOT NULL DEFAULT 0, rows_written INTEGER NOT NULL DEFAULT 0,
    bytes_read INTEGER NOT NULL DEFAULT 0, failed_casts INTEGER NOT NULL DEFAULT 0, error TEXT NOT NULL DEFAULT '',
    log_location TEXT NOT NULL, floor INTEGER NOT NULL, start_time INTEGER, start_sequence INTEGER, end_time INTEGER,
    end_sequence INTEGER, snapshots TEXT NOT NULL, rows_produced INTEGER NOT NULL DEFAULT 0,
    rows_superseded INTEGER NOT NULL DEFAULT 0, rows_deduplicated INTEGER NOT NULL DEFAULT 0,
    deletes_applied INTEGER NOT NULL DEFAULT 0, rows_removed INTEGER NOT NULL DEFAULT 0,
    rows_late INTEGER NOT NULL DEFAULT 0, rows_unmatched INTEGER NOT NULL DEFAULT 0);
  CREATE INDEX runs_by_job ON runs (job_id);
  CREATE INDEX open_runs ON runs (status) WHERE status = 'running';

  CREATE TABLE run_inputs (
    run_id TEXT NOT NULL, ordinal INTEGER NOT NULL, url TEXT NOT NULL, version TEXT NOT NULL, size INTEGER NOT NULL,
    modified INTEGER NOT NULL, rows INTEGER NOT NULL, problem TEXT NOT NULL, has_bare_rejects INTEGER NOT NULL,
    PRIMARY KEY (run_id, ordinal)) WITHOUT ROWID;

  CREATE TABLE job_inputs (
    job_id TEXT NOT NULL, failed INTEGER NOT NULL, url TEXT NOT NULL, version TEXT NOT NULL, size INTEGER NOT NULL,
    modified INTEGER NOT NULL, rows INTEGER NOT NULL, problem TEXT NOT NULL, has_bare_rejects INTEGER NOT NULL,
    run_id TEXT NOT NULL, PRIMARY KEY (job_id, failed, url)) WITHOUT ROWID;

  CREATE TABLE rejects (
    run_id TEXT NOT NULL, file TEXT NOT NULL, row INTEGER NOT NULL, line INTEGER NOT NULL, reason TEXT NOT NULL,
    raw BLOB, PRIMARY KEY (run_id, file, row));

  CREATE TABLE seals (
    table_identity TEXT NOT NULL, column_name TEXT NOT NULL, time INTEGER NOT NULL,
    PRIMARY KEY (table_identity, column_name)) WITHOUT ROWID;
)",
                                    R"(
  ALTER TABLE jobs ADD COLUMN lag_records INTEGER;
  ALTER TABLE jobs ADD COLUMN is_unreachable INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE jobs ADD COLUMN stream_position TEXT NOT NULL DEFAULT '';
  ALTER TABLE jobs ADD COLUMN seek INTEGER;
  ALTER TABLE jobs ADD COLUMN seek_by TEXT NOT NULL DEFAULT '';
  ALTER TABLE runs ADD COLUMN stream_start TEXT NOT NULL DEFAULT '';
  ALTER TABLE runs ADD COLUMN stream_end TEXT NOT NULL DEFAULT '';
  ALTER TABLE runs ADD COLUMN seek INTEGER;
)",
                                    R"(
  CREATE TABLE destination (url TEXT NOT NULL, ledger_id TEXT NOT NULL);
  CREATE TABLE outbox (number INTEGER PRIMARY KEY, token TEXT NOT NULL, changeset BLOB);
)",
                                    R"(
  ALTER TABLE jobs ADD COLUMN parent TEXT NOT NULL DEFAULT '';
  ALTER TABLE jobs ADD COLUMN retained_log_bytes INTEGER;
  ALTER TABLE runs ADD COLUMN values_substituted INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX jobs_by_parent ON jobs (parent);
)",
                                    R"(
  ALTER TABLE runs ADD COLUMN rows_restored INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE runs ADD COLUMN extent TEXT NOT NULL DEFAULT '';
  ALTER TABLE runs ADD COLUMN next_sequence INTEGER;
  ALTER TABLE runs ADD COLUMN first_event_time INTEGER;
  ALTER TABLE runs ADD COLUMN last_event_time INTEGER;
  ALTER TABLE runs ADD COLUMN last_column_id INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE runs ADD COLUMN kind TEXT NOT NULL DEFAULT 'load';
  ALTER TABLE runs ADD COLUMN replay_of TEXT NOT NULL DEFAULT '';
  ALTER TABLE runs ADD COLUMN origin TEXT NOT NULL DEFAULT '';
  ALTER TABLE runs ADD COLUMN leader TEXT NOT NULL DEFAULT '';
  ALTER TABLE runs ADD COLUMN caused_by TEXT NOT NULL DEFAULT '';
  ALTER TABLE runs ADD COLUMN retried_by TEXT NOT NULL DEFAULT '';
  CREATE INDEX retries_by_original ON runs (replay_of) WHERE kind = 'rejects';
  ALTER TABLE runs ADD COLUMN quality_before INTEGER;
  ALTER TABLE runs ADD COLUMN quality_after INTEGER;
  CREATE INDEX runs_by_target ON runs (target, first_sequence);
  CREATE INDEX runs_by_origin ON runs (origin) WHERE origin != '';
  CREATE INDEX runs_by_leader ON runs (leader) WHERE leader != '';

  ALTER TABLE run_inputs ADD COLUMN first_sequence INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE run_inputs ADD COLUMN sequence_count INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE run_inputs ADD COLUMN event_time INTEGER;
  ALTER TABLE run_inputs ADD COLUMN replaces_rows INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE run_inputs ADD COLUMN rows_read INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE run_inputs ADD COLUMN rows_rejected INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE rejects ADD COLUMN sequence INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE rejects ADD COLUMN time INTEGER NOT NULL DEFAULT 0;

  CREATE TABLE balances (
    run_id TEXT NOT NULL, checked_at INTEGER NOT NULL, target TEXT NOT NULL, job_name TEXT NOT NULL, kind TEXT NOT NULL,
    name TEXT NOT NULL, passed INTEGER NOT NULL, checked INTEGER NOT NULL, failed INTEGER NOT NULL,
    expected TEXT NOT NULL, actual TEXT NOT NULL, detail TEXT NOT NULL, dimension TEXT NOT NULL,
    PRIMARY KEY (run_id, checked_at, target, kind, name));

  CREATE TABLE measures (
    target TEXT NOT NULL, kind TEXT NOT NULL, job_name TEXT NOT NULL, name TEXT NOT NULL, dimension TEXT NOT NULL,
    checked INTEGER NOT NULL, failed INTEGER NOT NULL, updated_at INTEGER NOT NULL,
    PRIMARY KEY (target, kind, job_name, name)) WITHOUT ROWID;

  CREATE TABLE quality (
    target TEXT NOT NULL, scored_at INTEGER NOT NULL, run_id TEXT NOT NULL, job_name TEXT NOT NULL, accuracy INTEGER,
    consistency INTEGER, completeness INTEGER, integrity INTEGER, timeliness INTEGER,
    PRIMARY KEY (target, scored_at)) WITHOUT ROWID;

  CREATE TABLE stale_runs (
    job_id TEXT NOT NULL, run_id TEXT NOT NULL, cause TEXT NOT NULL, cascades INTEGER NOT NULL,
    PRIMARY KEY (job_id, run_id, cause)) WITHOUT ROWID;

CREATE TABLE events (number INTEGER PRIMARY KEY, kind INTEGER NOT NULL, time INTEGER NOT NULL, facts TEXT NOT NULL);
CREATE TABLE event_sinks (
  name TEXT PRIMARY KEY, id TEXT NOT NULL, most_pending INTEGER NOT NULL, position INTEGER NOT NULL,
  delivered INTEGER NOT NULL DEFAULT 0, lost INTEGER NOT NULL DEFAULT 0, last_delivered_at INTEGER,
  last_error TEXT NOT NULL DEFAULT '') WITHOUT ROWID;

ALTER TABLE runs ADD COLUMN namespace TEXT NOT NULL DEFAULT '';
CREATE TABLE heard_jobs (
  namespace TEXT NOT NULL, job_name TEXT NOT NULL, last_event_at INTEGER NOT NULL, last_heard_at INTEGER NOT NULL,
  expects_heartbeats INTEGER NOT NULL, is_paused INTEGER NOT NULL DEFAULT 0, is_dropped INTEGER NOT NULL DEFAULT 0,
  state_as_of INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (namespace, job_name)) WITHOUT ROWID;
CREATE TABLE concerns (
  namespace TEXT NOT NULL, job_name TEXT NOT NULL, kind TEXT NOT NULL, balance TEXT NOT NULL, as_of INTEGER NOT NULL,
  PRIMARY KEY (namespace, job_name, kind, balance)) WITHOUT ROWID;
CREATE TABLE alerts (
  id TEXT PRIMARY KEY, namespace TEXT NOT NULL, job_name TEXT NOT NULL, kind TEXT NOT NULL, balance TEXT NOT NULL,
  message TEXT NOT NULL, run_id TEXT NOT NULL, raised_at INTEGER NOT NULL, resolved_at INTEGER, well_as_of INTEGER);
CREATE INDEX alerts_by_concern ON alerts (namespace, job_name, kind, balance, resolved_at);
CREATE TABLE bad_events (
  number INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, received_at INTEGER NOT NULL, origin TEXT NOT NULL,
  reason TEXT NOT NULL, start BLOB NOT NULL);

ALTER TABLE runs ADD COLUMN recalled INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_time ON runs (started_at);
CREATE INDEX runs_by_name ON runs (job_name, started_at);
CREATE INDEX balances_by_time ON balances (checked_at);
CREATE INDEX quality_by_time ON quality (scored_at);
CREATE TABLE run_warnings (run_id TEXT NOT NULL, message TEXT NOT NULL, PRIMARY KEY (run_id, message)) WITHOUT ROWID;
CREATE TABLE run_triggers (
  run_id TEXT NOT NULL, triggered_run_id TEXT NOT NULL, triggered_job TEXT NOT NULL, triggered_target TEXT NOT NULL,
  triggered_at INTEGER NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (run_id, triggered_run_id)) WITHOUT ROWID;
CREATE TABLE schema_changes (
  run_id TEXT NOT NULL, job_name TEXT NOT NULL, target TEXT NOT NULL, changed_at INTEGER NOT NULL,
  table_identity TEXT NOT NULL, schema_id INTEGER NOT NULL, changed_by TEXT NOT NULL, field_id INTEGER NOT NULL,
  column_name TEXT NOT NULL, change TEXT NOT NULL, type TEXT NOT NULL, previous TEXT NOT NULL, position TEXT NOT NULL,
  PRIMARY KEY (table_identity, schema_id, field_id));
CREATE TABLE rolls (
  id INTEGER NOT NULL, target TEXT NOT NULL, place TEXT NOT NULL, state TEXT NOT NULL, entries INTEGER NOT NULL,
  newest INTEGER NOT NULL, changed_at INTEGER NOT NULL, PRIMARY KEY (id, target)) WITHOUT ROWID;
CREATE TABLE rolled_totals (
  job_id TEXT NOT NULL, name TEXT NOT NULL, total INTEGER NOT NULL, PRIMARY KEY (job_id, name)) WITHOUT ROWID;
CREATE TABLE withheld_definitions (id INTEGER PRIMARY KEY, sql TEXT NOT NULL UNIQUE);
)",
                                    R"(
CREATE TABLE run_attempts (
  run_id TEXT NOT NULL, number INTEGER NOT NULL, stage TEXT NOT NULL, stage_id TEXT NOT NULL, task INTEGER NOT NULL,
  tasks INTEGER NOT NULL, attempt INTEGER NOT NULL, application TEXT NOT NULL, host TEXT NOT NULL,
  ended_at INTEGER NOT NULL, milliseconds INTEGER NOT NULL, error TEXT NOT NULL, log TEXT NOT NULL,
  PRIMARY KEY (run_id, number)) WITHOUT ROWID;
)", "CREATE INDEX reloads ON run_inputs (url) WHERE replaces_rows;"};

// Of two processes that do this at once, SQLite fails one without waiting, since both hold a read lock.
void enter_wal_mode(sqlite::Database& database) {
  constexpr int kMostTries = 5;
  for (int tries = 1;; ++tries) {
    try {
      return database.execute_script("PRAGMA journal_mode = WAL");
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::transient || tries == kMostTries) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(10 * tries));
    }
  }
}

size_t stored_version(const sqlite::Database& database, const std::filesystem::path& file) {
  sqlite::Statement query = database.query("PRAGMA user_version");
  query.step();
  const auto version = static_cast<size_t>(query.integer(0));
  if (version > kMigrations.size()) {
    refuse("The ledger {} has format version {}, and this Freshet reads only up to version {}. Upgrade Freshet.",
           file.string(), version, kMigrations.size());
  }
  return version;
}

}  // namespace

size_t format_version() { return kMigrations.size(); }

void prepare_format(sqlite::Database& database, const std::filesystem::path& file) {
  if (stored_version(database, file) == kMigrations.size()) return;
  enter_wal_mode(database);
  failpoint("ledger.before_format");
  database.transaction([&] {
    for (size_t version = stored_version(database, file); version < kMigrations.size(); ++version) {
      database.execute_script(kMigrations[version]);
    }
    database.execute_script(std::format("PRAGMA user_version = {}", kMigrations.size()));
  });
  failpoint("ledger.after_format");
}

}  // namespace freshet::ledger

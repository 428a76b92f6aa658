// What the ledger stores, as plain values.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "base/time.h"

namespace freshet::ledger {

enum class ObjectKind : uint8_t { connection, table, crawl, check, event_sink, cluster };

// An object's CREATE statement, which may hold secrets; or what a crawl found, as JSON.
struct Definition {
  std::string name;  // For a table, the shortest way to write it.
  std::string sql;
  Timestamp created_at;
  std::string created_by;
};

// A place in a table whose rows are ordered by one of their times, and then by `$sequence`.
struct Position {
  Timestamp time;
  int64_t sequence = 0;
  auto operator<=>(const Position&) const = default;
};

// The rows that a run of a transformation takes. The end is exclusive.
struct Range {
  Position start;
  Position end;
};

// No row may be written to a table with a time below the seal of that column.
struct Seal {
  std::string table_identity;
  std::string column;
  Timestamp time;
};

struct JobRecord {
  JobId id;
  std::string name;
  std::string sql;
  std::string target_identity;  // Tells the table that the job was made for from a later one of the same name.
  Timestamp created_at;         // What `START_FROM = NOW` means.
  Timestamp end_set_at;         // What `END_AT = NOW` means.
  std::string created_by;
  bool paused = false;

  RunId last_run;  // The last that committed. The target's mark must name it.
  std::optional<Timestamp> last_polled_at;
  std::optional<Timestamp> oldest_pending;  // The time of the oldest input that is known but not loaded.
  std::string last_error;                   // Empty if the last catch-up went well.
  std::optional<Position> position;         // Where the last committed range ended.
  std::optional<Timestamp> watermark;       // The earliest `$event_time` that it may still write.
  std::optional<int64_t> lag_records;
  bool is_unreachable = false;    // `last_error` is one that waiting may cure.
  std::string stream_position;    // As JSON, where the last committed run ended. Empty before the first.
  std::optional<Timestamp> seek;  // Where ALTER JOB ... SEEK has asked it to go, until a run has recorded that.
  std::string seek_by;
  std::optional<int64_t> retained_log_bytes;  // What a database keeps of its log for the job.
};

// How a job's turn ended.
struct Poll {
  std::optional<Timestamp> oldest_pending;
  std::optional<Timestamp> watermark;  // Without one, the job keeps the one it has.
  std::optional<int64_t> lag_records;
  std::string error;
  bool is_unreachable = false;
  std::optional<int64_t> retained_log_bytes;
};

struct Counts {
  int64_t rows_read = 0;
  int64_t rows_filtered = 0;
  int64_t rows_rejected = 0;
  int64_t rows_written = 0;
  int64_t bytes_read = 0;
  int64_t failed_casts = 0;
  int64_t rows_produced = 0;       // By a query. They are what the target has to account for, in place of `rows_read`.
  int64_t rows_superseded = 0;     // By a later row of their key in the same run.
  int64_t rows_deduplicated = 0;   // By DEDUPLICATE_WITH.
  int64_t deletes_applied = 0;     // Rows that asked for a deletion, and so were not written.
  int64_t rows_removed = 0;        // Rows of earlier runs that this one replaced or deleted.
  int64_t rows_late = 0;           // Raised to the floor.
  int64_t rows_unmatched = 0;      // By a join.
  int64_t values_substituted = 0;  // A database's values that their column's type has no room for.
  int64_t rows_restored = 0;       // By a repair, which wrote again the rows that a run had replaced or deleted.

  Counts& operator+=(const Counts& other);
};

// Each count, with its name in the ledger, the system tables and summaries.
struct CountColumn {
  const char* name;
  int64_t Counts::* member;
};
std::span<const CountColumn> count_columns();

enum class RunStatus : uint8_t { running, committed, failed, abandoned, undone, replaced };
std::string_view to_string(RunStatus status);

// All but `load` are repairs, which move no position.
enum class RunKind : uint8_t { load, replay, rejects, undo };
std::string_view to_string(RunKind kind);

// Both ends are included. It is empty until it is given a time.
struct TimeSpan {
  Timestamp first = Timestamp::max();
  Timestamp last = Timestamp::min();

  bool empty() const { return first > last; }
  void add(const TimeSpan& other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
  bool overlaps(const TimeSpan& other) const { return std::max(first, other.first) <= std::min(last, other.last); }
};

struct RunRecord {
  RunId id;
  JobId job;
  std::string job_name;
  RunId predecessor;  // The run that the target's mark named at plan, if any.
  RunStatus status = RunStatus::running;
  bool balanced = false;  // Its outcome is stored, so its commit may have begun.
  std::string started_by;
  Timestamp started_at;
  std::optional<Timestamp> ended_at;
  std::string cluster;
  std::string source;
  std::string target;
  std::string definition;
  Timestamp load_time;
  Timestamp commit_time;
  int64_t first_sequence = 0;
  std::string error;
  std::string log_location;
  Timestamp floor;             // It writes no `$event_time` below this.
  std::optional<Range> range;  // Of a transformation.
  std::string snapshots;       // Those that it reads, as a JSON object by table name.
  Counts counts;
  // Of a run that reads a stream, as JSON.
  std::string stream_start;
  std::string stream_end;
  std::optional<Timestamp> seek;  // The request that it carries out.

  // What it takes to do the run again.
  std::string extent;                    // As JSON, which messages of a stream it read.
  std::optional<int64_t> next_sequence;  // Of a transformation: the end of the numbers that it may use.
  TimeSpan event_times;                  // Of its records, rejected and filtered ones too.
  int64_t last_column_id = 0;            // The target's, once the run had evolved it.

  RunKind kind = RunKind::load;
  RunId replay_of;   // The run that a repair replaces, undoes, or takes the rejects of.
  RunId origin;      // The load that this goes back to, whose times and order a repair keeps. Empty for a load.
  RunId leader;      // Of several runs that commit as one, that which the mark names. Empty for a run on its own.
  RunId caused_by;   // The repair that made the replaced run stale.
  RunId retried_by;  // The repair that has taken over its rejects.
  // The target's overall score before and after the run, in millionths.
  std::optional<int64_t> quality_before;
  std::optional<int64_t> quality_after;

  bool has_committed() const { return status == RunStatus::committed || status >= RunStatus::undone; }
};

// One version of one source file, and what a run made of it.
struct InputRecord {
  std::string url;
  std::string version;  // Empty when it was learnt from the target's rows; size and time then stand for it.
  int64_t size = 0;
  Timestamp modified;
  int64_t rows = 0;
  std::string problem;            // Why it was not loaded; empty if it was.
  bool has_bare_rejects = false;  // Some of its rejects were kept without their bytes.

  // The rest is kept for a run, and not among a job's files.
  int64_t first_sequence = 0;
  int64_t sequence_count = 0;  // 0 for a file that the run did not read.
  std::optional<Timestamp> event_time;
  bool replaces_rows = false;
  int64_t rows_read = 0;
  int64_t rows_rejected = 0;
};

struct Reject {
  std::string file;
  int64_t row = 0;   // The record's number in the file, from 1.
  int64_t line = 0;  // 0 in a format that has no lines.
  std::string reason;
  std::optional<std::string> raw;  // Any bytes.
  // The `$sequence` and `$event_timestamp` that its row would have had.
  int64_t sequence = 0;
  Timestamp time;

  // `orders/a.json:12 (record 11)`
  std::string position() const;
};

enum class Dimension : uint8_t { accuracy, consistency, completeness, integrity, timeliness };
constexpr std::array<std::string_view, 5> kDimensionNames = {"accuracy", "consistency", "completeness", "integrity",
                                                             "timeliness"};

std::optional<Dimension> dimension_named(std::string_view name);

// The outcome of one comparison.
struct Balance {
  enum class Kind : uint8_t { rows, expectation, check, verify };

  Kind kind = Kind::rows;
  std::string name;
  bool passed = true;
  int64_t checked = 0;
  int64_t failed = 0;
  std::string expected;
  std::string actual;
  std::string detail;
  std::optional<Dimension> dimension;  // The score that it counts towards.
};
std::string_view to_string(Balance::Kind kind);

// Where and when balances were taken. A scheduled check has no run and no job.
struct Occasion {
  RunId run;
  std::string job_name;
  std::string target;
  Timestamp time;
};

// What a table's scores are made of. Those of runs are sums over the runs whose rows stand; the rest are the latest.
struct Measure {
  std::string target;
  std::string kind;  // `run`, or that of a balance.
  std::string job_name;
  std::string name;
  std::optional<Dimension> dimension;
  int64_t checked = 0;
  int64_t failed = 0;
  Timestamp updated_at;
};

// A table's scores from some time on, in millionths and in the order of the dimensions.
struct Quality {
  Occasion occasion;
  std::array<std::optional<int64_t>, kDimensionNames.size()> scores;

  std::optional<int64_t> overall() const;
};

// What a run has come to, before it commits.
struct Outcome {
  RunRecord run;
  std::vector<InputRecord> inputs;
  std::vector<Balance> balances;
};

// A committed run whose input a repair has changed since.
struct StaleRun {
  RunId run;
  JobId job;
  bool cascades = false;  // The job's next turn replays it.
  RunId cause;
};

struct JobTotals {
  Counts counts;
  int64_t runs = 0;
  std::optional<Timestamp> last_commit;
};

}  // namespace freshet::ledger

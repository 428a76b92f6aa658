// Statements as plain values. Options are as written: their owner checks them against its OptionTable.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "formats/field.h"
#include "sql/location.h"
#include "sql/source.h"
#include "sql/value.h"

namespace freshet::sql {

// A query, or a part of one, is kept as text for the engine.
struct Query {
  std::string text;
  std::shared_ptr<const Source> source;  // Null for text that no user wrote.
  size_t offset = 0;                     // Of `text` in the source.

  Location locate(size_t text_offset) const { return source ? source->locate(offset + text_offset) : Location{}; }
  bool operator==(const Query& other) const { return text == other.text; }
};

// The kind of connection that `CREATE OBSERVED LAKE` makes.
constexpr std::string_view kObservedLake = "OBSERVED_LAKE";

struct ConnectionDefinition {
  std::string kind;  // In upper case, as are all kinds: `S3`, `GLUE_CATALOG`.
  std::string name;
  OptionList options;
  bool operator==(const ConnectionDefinition&) const = default;
};

struct ClusterDefinition {
  std::string name;
  OptionList options;
  bool operator==(const ClusterDefinition&) const = default;
};

struct PartitionTerm {
  enum class Transform : uint8_t { identity, year, month, day, hour, bucket, truncate };
  Path column;
  Transform transform = Transform::identity;
  int32_t argument = 0;  // The buckets, or the width.
  Location location;
  bool operator==(const PartitionTerm&) const = default;
};

struct TableDefinition {
  Path name;       // One to three parts.
  Fields columns;  // Every id is 0. Names are in lower case; NOT NULL and map keys are `required`; COMMENT is `doc`.
  std::vector<PartitionTerm> partitioning;
  std::vector<std::string> primary_key;
  OptionList options;
  bool operator==(const TableDefinition&) const = default;
};

struct Expectation {
  enum class Action : uint8_t { drop, warn, reject, fail };
  std::string name;
  std::string predicate;
  Action on_violation = Action::warn;
  Location location;
  bool operator==(const Expectation&) const = default;
};

// Which of a table's columns each result column of a query goes to. With neither, they go by position.
struct Mapping {
  std::vector<std::string> columns;
  bool by_name = false;
  std::vector<std::string> excepted;  // Result columns that `by_name` leaves out.
  Location location;
  bool operator==(const Mapping&) const = default;
};

// What a job does with the rows of its query.
struct Transformation {
  enum class Verb : uint8_t { insert, merge, view };
  Verb verb = Verb::insert;
  Query query;
  Mapping mapping;
  // The rest is for MERGE, and may all be empty.
  std::string target_alias;
  std::string source_alias;
  std::vector<std::pair<Path, Path>> on;
  Query delete_when;
  Query values;  // The expressions for `mapping.columns`, with their commas.
  bool operator==(const Transformation&) const = default;
};

struct ReplicationGroup {
  std::string name;
  OptionList options;
  Location location;
  bool operator==(const ReplicationGroup&) const = default;
};

// `CREATE [SYNC] JOB name options AS COPY FROM [kind] [connection] options INTO [kind] target`, or a job that
// transforms. A materialized view is such a job, which has the view's name.
struct JobDefinition {
  std::string name;
  bool sync = false;
  OptionList options;       // From both places.
  std::string source_kind;  // Empty when left out. A lone word is the connection, unless it is FILES.
  std::string connection;   // Empty for FILES. In a transformation it is the target's.
  Location source_location;
  std::string target_kind;  // Empty for a lake table.
  Path target;              // Empty for files, and in a REPLICATION JOB.
  Location target_location;
  std::vector<Expectation> expectations;
  std::optional<Transformation> transformation;
  std::vector<ReplicationGroup> groups;  // Of a REPLICATION JOB.
  // Of a METADATA SYNC, whose `target_kind` is ICEBERG or DELTA. Only the former has a `target`.
  Path synced_table;

  bool writes_lake_table() const { return target_kind.empty() && !target.empty(); }
  bool writes_sql_table() const { return !target_kind.empty() && !target.empty() && !is_metadata_sync(); }
  bool is_metadata_sync() const { return !synced_table.empty(); }
  bool is_view() const { return transformation && transformation->verb == Transformation::Verb::view; }
  bool operator==(const JobDefinition&) const = default;
};

enum class IfExists : uint8_t {
  compare,  // Plain CREATE.
  keep,     // IF NOT EXISTS
  replace,  // OR REPLACE, which tables do not take.
};

template <class Definition>
struct Create {
  Definition definition;
  IfExists if_exists = IfExists::compare;
};
using CreateConnection = Create<ConnectionDefinition>;
using CreateCluster = Create<ClusterDefinition>;
using CreateTable = Create<TableDefinition>;
using CreateJob = Create<JobDefinition>;

struct AlterConnection {
  std::string kind;  // Empty when left out.
  std::string name;
  bool if_exists = false;
  OptionList changes;
};

struct AlterCluster {
  std::string name;
  bool if_exists = false;
  OptionList changes;
};

struct AlterTable {
  Path name;
  bool if_exists = false;
  OptionList changes;
};

struct AlterColumns {
  enum class Action : uint8_t { add, rename, drop };
  struct Change {
    Path column;  // A field inside records has several parts.
    Field added;  // As in TableDefinition.
    std::string new_name;
    Location location;
  };
  Path table;
  bool if_exists = false;
  Action action = Action::add;
  bool is_conditional = false;  // ADD COLUMN IF NOT EXISTS, or DROP COLUMN IF EXISTS.
  std::vector<Change> changes;
};

struct AlterJob {
  std::string name;
  bool if_exists = false;
  OptionList changes;
};

struct AlterView {
  Path name;
  bool if_exists = false;
  OptionList changes;
};

// PAUSE and RESUME, in either spelling.
struct SetJobPaused {
  std::string name;
  bool if_exists = false;
  bool paused = false;
};

struct SeekJob {
  std::string name;
  bool if_exists = false;
  std::optional<Timestamp> time;  // Nothing for NOW. seek_targets.h has the values for BEGINNING and PAST GAP.
};

struct ResyncJob {
  std::string name;
  bool if_exists = false;
  std::string table;  // Of the source. Empty for all.
};

// ALTER JOB ... ADD EXPECTATION, or DROP EXPECTATION, which gives only the name.
struct AlterExpectation {
  std::string name;
  bool if_exists = false;
  bool drops = false;
  bool is_conditional = false;  // IF NOT EXISTS, or IF EXISTS.
  Expectation expectation;
};

struct CheckDefinition {
  enum class Kind : uint8_t { expect, unique, references, rows, rows_per_run, fresh, total };

  std::string name;
  Path table;
  Kind kind = Kind::expect;
  Query condition;
  std::vector<Path> columns;
  Path other_table;
  std::vector<Path> other_columns;
  int64_t least_rows = 0;
  std::optional<int64_t> most_rows;
  Duration age{};
  std::optional<Duration> every;  // Without it, the check gates commits.
  OptionList options;

  bool operator==(const CheckDefinition&) const = default;
};
using CreateCheck = Create<CheckDefinition>;

struct DropCheck {
  std::string name;
  bool if_exists = false;
};

struct RunCheck {
  std::string name;  // Empty for all.
};

struct EventSinkDefinition {
  std::string name;
  std::string kind;
  std::string connection;  // Empty for a kind that takes none.
  OptionList options;

  bool operator==(const EventSinkDefinition&) const = default;
};
using CreateEventSink = Create<EventSinkDefinition>;

struct DropEventSink {
  std::string name;
  bool if_exists = false;
};

// COMMENT ON TABLE or COLUMN.
struct Comment {
  Path name;  // A column's follows its table's.
  bool is_on_column = false;
  std::string text;  // Empty for NULL.
};

struct VerifyJob {
  std::string name;
};

struct DiagnoseRun {
  std::string run;
};

struct Repair {
  enum class Verb : uint8_t { replay_run, replay_job, replay_rejects, replay_stale, undo_run };
  enum class Definition : uint8_t { usual, recorded, current };

  Verb verb = Verb::replay_run;
  std::string subject;  // A run's id, or a job's name.
  std::optional<Timestamp> from;
  std::optional<Timestamp> to;
  Definition definition = Definition::usual;
  OptionList changes;
  bool rebuilds = false;
  bool cascades = false;
};

struct Crawl {
  std::string connection;
  OptionList options;
  Path into;  // A Glue catalog and, if given, its database. May be empty.
};

struct DropConnection {
  std::string kind;  // Empty when left out.
  std::string name;
  bool if_exists = false;
};

struct DropCluster {
  std::string name;
  bool if_exists = false;
};

struct DropTable {
  Path name;
  bool if_exists = false;
  OptionList options;
};

struct DropJob {
  std::string name;
  bool if_exists = false;
};

struct DropView {
  Path name;
  bool if_exists = false;
};

struct CreateTableAs {
  CreateTable create;
  Query query;
};

struct CreateHudiTable {
  CreateTable create;
};

struct Insert {
  Path table;
  Mapping mapping;
  Query query;
  bool overwrites = false;
  // The PARTITION clause: columns, each with its value. That is empty where the query gives it.
  std::vector<std::pair<std::string, Query>> partition;
};

// One-off UPDATE, DELETE and MERGE. The first two are written as a MERGE with one clause.
struct ChangeRows {
  enum class Verb : uint8_t { update, remove, merge };
  struct Clause {
    enum class Match : uint8_t { matched, not_matched, not_matched_by_source };
    enum class Action : uint8_t { update, remove, insert, nothing };
    Match match = Match::matched;
    Query condition;  // May be empty.
    Action action = Action::nothing;
    // No values mean the source's row, by name: `UPDATE SET *`, `REPLACE`, `INSERT *`, `INSERT MAP_COLUMNS_BY_NAME`.
    // Values without columns go by position.
    std::vector<Path> columns;
    std::vector<Query> values;
    std::vector<std::string> excepted;
    Location location;
  };
  Verb verb = Verb::merge;
  Path table;
  std::string alias;  // May be empty.
  Query source;       // What follows USING, or the FROM of an UPDATE, with its alias. May be empty.
  Query on;           // Or the WHERE. May be empty.
  std::vector<Clause> clauses;
};

struct Optimize {
  Path table;
  OptionList options;
};

struct Vacuum {
  Path table;
  OptionList options;
  bool dry_run = false;
};

struct RefreshTable {
  Path table;
};

// SET, which holds for the rest of the session.
struct SetSetting {
  std::string name;
  std::string value;
};

struct ExplainJob {
  std::string name;
};

struct Show {
  enum class What : uint8_t { jobs, tables, connections, databases, views, clusters };
  What what = What::jobs;
  Path within;  // `IN db` or `IN catalog.db` for tables, `IN catalog` for databases, or empty.
};

struct ShowCreate {
  enum class What : uint8_t { job, table, connection, view, check, cluster };
  What what = What::job;
  Path name;  // One part, unless it is a table's or a view's.
};

struct Describe {
  Path table;
};

struct Statement {
  using Body = std::variant<CreateConnection, AlterConnection, DropConnection, CreateTable, AlterTable, DropTable,
                            AlterColumns, CreateTableAs, Insert, ChangeRows, Optimize, Vacuum, RefreshTable, CreateJob,
                            AlterJob, SetJobPaused, SeekJob, ResyncJob, Crawl, DropJob, AlterView, DropView, ExplainJob,
                            Show, ShowCreate, Describe, Query, AlterExpectation, CreateCheck, DropCheck, RunCheck,
                            CreateEventSink, DropEventSink, Comment, VerifyJob, DiagnoseRun, Repair, CreateHudiTable,
                            SetSetting, CreateCluster, AlterCluster, DropCluster>;
  Body body;
  Location location;  // Of its first word.
  std::string text;   // As written. It may hold secrets.
};

}  // namespace freshet::sql

// Where a job's rows go. A target object serves one job, since the mark that makes commits exactly-once is the job's.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/ids.h"
#include "formats/arrow_schema.h"
#include "formats/schema/evolve.h"
#include "ledger/records.h"

namespace freshet::iceberg {
struct Table;
}  // namespace freshet::iceberg

namespace freshet::engine {
class Table;
}  // namespace freshet::engine

namespace freshet::connectors {

class TableRows;
struct HudiEdits;
class FileWork;

// The last run that a job of this name committed, kept in the target beside its rows.
struct Mark {
  JobId job;
  RunId run;  // Empty if no run has committed.
  // As stored. A commit requires that it has not changed, and a fence changes nothing else.
  std::string text;
  bool lost_rows = false;       // The target was rolled back to before this run.
  std::string stream_position;  // Where the run ended, if it read a stream.

  bool operator==(const Mark&) const = default;
};

struct TargetState {
  std::string identity;
  std::string location;  // The URL prefix of its files, if it has any.
  Mark mark;
  Layout layout;
  Fields system_columns;  // Those that the target has.
  int64_t next_sequence = 0;
  Timestamp last_commit_time;
  std::vector<std::string> primary_key;  // As declared. Empty if rows are only appended.
  bool had_rows = false;                 // From any writer. It need be right only while the mark names no run.
};

// What a job needs its table to be, before any row comes.
struct Declaration {
  struct Column {
    Field field;  // Primitive and optional, with a lower-case name and no id.
    bool holds_json = false;
    // Its type has changed at the source. If the table's is another, and cannot be widened to it, the table's column is
    // renamed to `<name>_<its type>`, and a new one takes the name. Otherwise an existing column is left as it is.
    bool is_retyped = false;
  };
  std::vector<Column> columns;
  std::vector<std::string> key;  // For a new table; and with `is_rekeyed`, for one that Freshet made.
  bool is_rekeyed = false;
  Fields system_columns;  // Beside those that every lake table has.
};

// Takes the rows of one thread. Nothing is visible before its delivery commits.
class Sink {
 public:
  virtual ~Sink() = default;

  // The columns of the batches to come. Once there are rows, fields may only be added.
  virtual void set_fields(Fields fields) = 0;
  // The batch's memory may be reused once the call returns.
  virtual void write(const Batch& batch) = 0;
  virtual void close() = 0;

  // After `close`: gives the fields their final ids and names, makes the rows durable and adds them to the delivery.
  // Fields that are not in the map keep theirs. Returns the rows that the target's own bookkeeping shows.
  virtual int64_t deliver(const std::map<FieldId, Field>& final_fields) = 0;
};

// DEDUPLICATE_WITH
struct Deduplication {
  std::vector<std::vector<std::string>> columns;
  std::chrono::seconds window{};
};

struct ResolveRequest {
  std::optional<Deduplication> deduplication;
  // What the commit will give as `deletes_rows_of_files`.
  std::vector<std::string> replaced_files;
  // Rows to delete, and the version of the table in which they were chosen. Both are null if there are none.
  const TableRows* deleted = nullptr;
  const iceberg::Table* deleted_from = nullptr;
  // All rows that the target has now are to go, whoever wrote them.
  bool replaces_all_rows = false;
  // Of a statement that changes a Hudi table, in place of the three above.
  const HudiEdits* hudi_edits = nullptr;
  // No two rows of the run have one key, and none deletes.
  bool has_distinct_keys = false;
  // If not empty, a row that is to go, and whose key no row of the run takes, stays with this boolean column true.
  std::string soft_delete_column;
  Timestamp soft_delete_time;  // Its new `$event_time` and `$commit_time`, where it has those.
  size_t threads = 1;
  size_t memory = 0;
  FileWork* cluster = nullptr;  // Null to do all in this process.
};

// What a repair takes out of the target, beside what keys do.
struct Replacement {
  std::vector<RunId> runs;  // Their rows go.
  // The rest is for a table with a key. The rows that these runs replaced or deleted come back,
  std::vector<RunId> reverted;
  std::function<bool(std::string_view run)> still_stands;  // if the run that wrote them does.
  // No row with this `$sequence` or a later one may lose its key.
  std::optional<int64_t> later_from;
};

// The target cannot be put as it would be had the repair's rows come in their time.
class Inexact : public Error {
 public:
  explicit Inexact(const std::string& reason) : Error(ErrorKind::user, reason) {}
};

struct CommitRequest {
  Mark previous;
  JobId job;
  // The `$sequence` numbers that the run has used. Another home may have taken them since.
  int64_t first_sequence = 0;
  int64_t next_sequence = 0;
  Timestamp commit_time;
  // Rows that jobs of this name wrote earlier, and that this commit deletes.
  bool deletes_all_rows = false;
  std::vector<std::string> deletes_rows_of_files;
  std::string stream_position;  // For the mark.
};

// All that one run puts into the target.
class Delivery {
 public:
  virtual ~Delivery() = default;

  // Thread-safe. The sink buffers about `memory` bytes at most.
  virtual std::unique_ptr<Sink> open_sink(size_t memory) = 0;

  // Whether sinks can go on delivering after the target has gained columns.
  virtual bool outlives_evolution() const { return false; }

  // For a repair, before `resolve`. Gives the `rows_removed` that the runs still have there, and the `rows_restored`,
  // which count as delivered. This and `resolve` may throw Inexact.
  virtual ledger::Counts replace(const Replacement& replacement) = 0;

  // Once all sinks have delivered: decides by key which rows stay, here and in the target. `counts` comes with every
  // row as written, and leaves with what became of them.
  virtual void resolve(const ResolveRequest& /*request*/, ledger::Counts& /*counts*/,
                       std::vector<std::string>& /*warnings*/) {}

  // The rows that were delivered, less any that `resolve` has dropped; and the table as this commit would leave it.
  // Both are null unless the target is a lake table, and must not outlive the delivery.
  virtual std::shared_ptr<const engine::Table> added_rows() { return nullptr; }
  virtual std::shared_ptr<const engine::Table> committed_rows(const CommitRequest& /*request*/) { return nullptr; }

  // Applies the rows and the new mark in one atomic step. Throws `conflict` if the mark is no longer `previous`, the
  // columns that were written are no longer the target's, or rows have changed on which `resolve` relied.
  virtual void commit(const CommitRequest& request) = 0;
};

class Target {
 public:
  virtual ~Target() = default;

  // Read afresh at each call. Nothing if the target does not exist.
  virtual std::optional<TargetState> state() = 0;

  // Commits the columns that `shape` needs, and gives the layout that results.
  virtual Evolution evolve(const Shape& shape) = 0;

  virtual std::unique_ptr<Delivery> begin(const RunId& run) = 0;

  // Makes sure that no commit which is still in flight can succeed, and gives the mark as it then stands.
  virtual Mark fence() = 0;

  // Deletes what a run wrote. It must be certain that the run has not committed and never will.
  virtual void discard(const RunId& run) = 0;

  // The files from which jobs of this name loaded the rows that are there now.
  virtual std::vector<ledger::InputRecord> loaded_inputs() = 0;
};

}  // namespace freshet::connectors

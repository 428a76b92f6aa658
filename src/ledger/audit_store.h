// What the ledger keeps for the audit alone, and its side of moving records to the archive and back. Each change is one
// synced transaction.
#pragma once

#include <memory>

#include "ledger/audit_snapshot.h"
#include "ledger/ledger.h"

namespace freshet::ledger {

struct SchemaChange {
  int64_t field_id = 0;
  std::string column;  // Its path, as in `items[].sku`.
  std::string change;  // `added`, `sibling`, `overflow`, `widened`, `renamed` or `dropped`.
  std::string type;
  std::string previous;  // The type before a widening, the name before a renaming, or a sibling's first column.
  std::string position;  // Of the record that caused it.

  bool operator==(const SchemaChange&) const = default;
};

// Changes that were made to a table in one commit.
struct SchemaChanges {
  Occasion occasion;
  std::string table_identity;
  // The schema that a statement or a source's DDL made. Without one, the changes are those of records, each of which
  // gives a new field id.
  std::optional<int64_t> schema_id;
  std::string changed_by;
  std::vector<SchemaChange> changes;
};

// One try of one task on a cluster.
struct TaskAttempt {
  std::string stage;  // What its tasks do.
  std::string stage_id;
  int64_t task = 0;  // From 1, as is the attempt.
  int64_t tasks = 0;
  int64_t attempt = 0;
  std::string application;
  std::string host;
  Timestamp ended_at;
  int64_t milliseconds = 0;
  std::string error;  // Empty if its result was taken.
  std::string log;
};

struct StageProgress {
  std::string stage;
  int64_t done = 0;
  int64_t tasks = 0;
  int64_t failed_attempts = 0;  // In the whole run.
};

using BookCounts = std::array<int64_t, kBooks.size()>;

class AuditStore {
 public:
  explicit AuditStore(Ledger& ledger) : ledger_(ledger) {}

  std::shared_ptr<const AuditSnapshot> snapshot() const;

  // Those that the run has already are passed over.
  void add_warnings(const RunId& run, std::span<const std::string> warnings);
  void add_attempts(const RunId& run, std::span<const TaskAttempt> attempts);
  // Of the run's last stage that has an attempt.
  std::optional<StageProgress> progress(const RunId& run) const;

  // Takes out the changes of the same occasion that did not come about as `foreseen`. A change that a record caused
  // also takes the place of an earlier one with its field id, which can then never have been committed.
  void put_schema_changes(const SchemaChanges& made, std::span<const SchemaChange> foreseen = {});
  // Oldest first, each on its own.
  std::vector<SchemaChanges> schema_changes() const;

  // The statement that gives the archive its options, or nothing.
  std::string archive_settings() const;
  void set_archive_settings(const std::string& sql);

  // Comes before anything is written to the archive. Gives the roll's id.
  int64_t begin_roll(const std::string& place, std::span<const std::string> definitions_to_withhold);
  // Deletes the records, and makes their copies count. It is a `conflict` if they are not as many as were copied.
  void finish_roll(std::span<const Roll> rolls, const RollScope& scope, const BookCounts& copied);
  // Enters the records of a roll again, which `open` gives with all columns. Refuses if any is missing.
  void recall(const Roll& roll, const std::function<NextEntry(Book)>& open);
  // For void rolls, once the archive has none of their rows.
  void forget_rolls(std::span<const Roll> rolls);

 private:
  Ledger& ledger_;
};

}  // namespace freshet::ledger

// Decides, by their keys, which of a run's rows enter a table and which of the table's rows leave it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "connectors/keys/key_reader.h"
#include "connectors/keys/row_set.h"
#include "connectors/lake/file_work.h"
#include "connectors/system_columns.h"
#include "ledger/records.h"

namespace freshet::connectors {

// The files that a search of a table found. Its outcome holds for as long as the same search finds the same.
struct Search {
  iceberg::Predicate predicate;
  std::function<bool(const iceberg::DataFile&)> is_relevant;

  std::vector<iceberg::PlannedFile> files_in(const iceberg::Table& table) const;
  bool finds_the_same(const iceberg::Table& before, const iceberg::Table& after) const;
};

class Resolver {
 public:
  // `written` are the run's durable files: first those whose rows delete their keys, of which there are `deleting`,
  // and then those with rows to store. Rows that leave the table are added to `removed`.
  Resolver(const iceberg::Table& table, std::vector<iceberg::PlannedFile> written, size_t deleting, TableRows& removed,
           size_t threads, size_t memory, FileWork* cluster = nullptr);

  // Drops each row that comes within the window of an earlier row that has its key and is kept, in this run or in the
  // table by a job of this name. Returns how many.
  int64_t deduplicate(std::vector<FieldId> key, std::chrono::seconds window, const std::string& job_name);

  // Of the rows that are left for each key, drops all but the last, and removes the table's rows with that key. Gives
  // the rows written and superseded, and the deletes applied. `deleted`, if given, gains the removed rows whose key's
  // last row deletes.
  ledger::Counts upsert(const std::vector<FieldId>& key, bool by_partition, TableRows* deleted = nullptr);

  // The rows of a written file that must not be seen.
  const RowSet& dropped(size_t file) const { return dropped_[file]; }
  const std::vector<Search>& searches() const { return searches_; }

 private:
  // A row of the run.
  struct Row {
    int64_t sequence = -1;
    size_t file = 0;
    int64_t position = 0;
    auto operator<=>(const Row&) const = default;
  };
  struct Occurrence {
    Row row;
    int64_t time = 0;
  };

  // Gives how many rows are stored.
  int64_t match_keys(const KeyReader& reader, const KeyMatching& matching);
  FieldId system_id(SystemColumn column) const;
  int64_t dropped_rows() const;

  const iceberg::Table& table_;
  std::vector<iceberg::PlannedFile> written_;
  size_t deleting_;
  TableRows& removed_;
  size_t threads_;
  size_t memory_;
  FileWork* cluster_;
  int64_t rows_ = 0;
  std::vector<RowSet> dropped_;
  std::vector<Search> searches_;
};

}  // namespace freshet::connectors

// A run's rows on their way to a staging table: sinks write them to local files, which are then loaded together.
#pragma once

#include <mutex>

#include "connectors/sql_targets/sending.h"
#include "connectors/sql_targets/stored_table.h"

namespace freshet::connectors::sql_targets {

class Staging {
 public:
  // The site and the table must outlive it.
  Staging(const Site& site, const StoredTable& table, RunId run, std::string file_name = "rows");
  Staging(const Staging&) = delete;
  ~Staging();

  // Thread-safe.
  std::unique_ptr<Sink> open_sink(size_t memory);
  // What one of its sinks has written; and the same as delivering that.
  static StagedRows rows_of(const Sink& sink);
  int64_t take(const StagedRows& rows);

  // Once all sinks have delivered. Refuses unless the target has taken each row of each file.
  void load();

  bool is_empty() const { return files_.empty(); }
  std::string table() const { return quote(name_.table); }
  // The quoted name of the staging column for this field. Empty if the rows lack it.
  std::string column(const std::string& field) const;
  bool has_values(const std::string& field) const;

 private:
  class FileSink;

  struct Slot {
    TableColumn column;  // With its name in the staging table.
    bool is_written = false;
    bool has_values = false;
  };

  const Slot* find(const std::string& field) const;

  const Site& site_;
  RunId run_;
  TableName name_;
  std::filesystem::path folder_;
  std::string file_name_;
  std::mutex mutex_;
  std::vector<Slot> slots_;
  std::vector<StagedFile> files_;
  int file_count_ = 0;
};

}  // namespace freshet::connectors::sql_targets

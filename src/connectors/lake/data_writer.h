// Writes rows into the data files of a table, any number of partitions at once, in bounded memory.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/lake/waiting_rows.h"
#include "formats/parquet/parquet_writer.h"
#include "iceberg/table.h"

namespace freshet::connectors {

// The files of one run or rewrite. They lie in one folder and their names start alike, so a listing finds them all
// after a crash. Thread-safe.
class FileFamily {
 public:
  FileFamily(iceberg::Table table, std::string_view name, std::filesystem::path scratch);

  const iceberg::Table& table() const { return table_; }
  const std::string& name() const { return name_; }
  const std::filesystem::path& scratch() const { return scratch_; }
  // The URL of a new file, and the local path at which to build it.
  std::pair<std::string, std::filesystem::path> next_file();
  void delete_all();

 private:
  iceberg::Table table_;
  std::string name_;
  std::string prefix_;
  std::filesystem::path scratch_;
  std::atomic<int64_t> count_ = 0;
};

// Whether a file is named as those of a family are.
bool is_own_file(const iceberg::DataFile& file);

// False if its metrics show that the file has only nulls in the column.
bool may_have_values(const iceberg::DataFile& file, const Field& column);

// With the ids and names of the map, for the fields that are in it.
Fields renumbered(Fields fields, const std::map<FieldId, Field>& final_fields);

// Gives a local file the footer for these fields, in place of any that it has, and makes it the durable object `url`.
FileMetrics seal_and_publish(storage::ObjectStore& store, const UnsealedParquet& body, Fields fields,
                             const std::string& url);

// Rows spread over more partitions than `memory` serves would make tiny row groups. So they wait on disk, and are
// written at the close, some partitions at a time. One thread at a time may use a writer.
class DataWriter {
 public:
  DataWriter(FileFamily& family, size_t memory) : family_(family), memory_(memory) {}

  // Once there are rows, fields may only be added.
  void set_fields(Fields fields);
  void write(const Batch& batch);
  // Writes out all rows, but no footers.
  void close();

  // Closes, gives the fields in the map their final ids and names, and makes the files durable.
  // `bodies`, if given, gains what it takes to give each file another footer.
  std::vector<iceberg::DataFile> publish(const std::map<FieldId, Field>& final_fields = {},
                                         std::vector<UnsealedParquet>* bodies = nullptr);

 private:
  struct OpenFile {
    std::string url;
    std::unique_ptr<ParquetWriter> writer;
  };
  struct ClosedFile {
    std::string url;
    iceberg::Partition partition;
    UnsealedParquet parquet;
  };
  using OpenFiles = std::map<iceberg::Partition, OpenFile>;

  bool is_crowded_by(size_t partitions, int64_t rows) const;
  void append(const iceberg::Partition& partition, const arrow::RecordBatch& rows);
  void write_bucket(size_t bucket);
  OpenFiles::iterator close_file(OpenFiles::iterator file);
  void free_memory();

  FileFamily& family_;
  size_t memory_;
  size_t buffered_ = 0;
  Fields fields_;
  OpenFiles open_;
  std::vector<ClosedFile> closed_;
  std::optional<WaitingRows> waiting_;  // Once there is one, it takes all rows and changes of fields.
  size_t times_waited_ = 0;             // By the rows that this writer is given.
};

}  // namespace freshet::connectors

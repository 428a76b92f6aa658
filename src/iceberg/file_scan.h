// Reads the live rows of one planned file.
#pragma once

#include <functional>
#include <memory>

#include "formats/arrow_schema.h"
#include "iceberg/column_hints.h"
#include "iceberg/scan.h"

namespace freshet::iceberg {

// Gives a batch of at least one row on each call, and null at the end. It serves one thread at a time, and may outlive
// the scan that made it.
using NextBatch = std::function<Batch()>;

// `_pos`, a required bigint. In a projection it gives each row's position in its file, as position deletes count it.
const Field& row_position_field();

// The positions that a file's deletes of both kinds name, sorted and distinct.
std::vector<int64_t> deleted_positions(const Table& table, const PlannedFile& file);

// Thread-safe, so row groups can be read in parallel.
class FileScan {
 public:
  // Reads the footer and the position deletes. `projection` is any part of the table's schema, in any order; a list
  // keeps its element and a map its key and value. Batches have exactly the schema `arrow_schema(projection)`. Fields
  // are matched by id, and those that the file lacks are null. With no fields, batches only count rows.
  FileScan(const Table& table, const PlannedFile& file, const Fields& projection);

  // The same for a Parquet file of another format's table.
  FileScan(storage::ObjectStore& store, const storage::ObjectInfo& file, const Fields& projection,
           const ColumnHints& hints);

  int64_t rows() const;  // Deleted ones included.
  int row_groups() const;
  NextBatch read(int row_group) const;
  NextBatch read_all() const;
  // As `deleted_positions`, for one row group.
  std::vector<int64_t> deleted_in(int row_group) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace freshet::iceberg

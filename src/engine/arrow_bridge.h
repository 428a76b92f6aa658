// Columns from Arrow to DuckDB, and back.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "engine/handles.h"
#include "formats/field.h"

namespace freshet::engine {

// Works on one column, because DuckDB keeps the memory of a batch alive only through its first. Thread-safe.
class ColumnImporter {
 public:
  ColumnImporter(duckdb_connection connection, const Field& field);

  // Makes the vector hold the data. It shares what memory it can, and keeps that alive.
  void share(std::shared_ptr<arrow::ArrayData> data, duckdb_vector vector) const;

 private:
  duckdb_connection connection_;
  std::shared_ptr<arrow::Schema> schema_;
  Handle<duckdb_arrow_converted_schema, duckdb_destroy_arrow_converted_schema> converted_;
};

// The chunk's columns must have the `logical_type` of the fields.
std::shared_ptr<arrow::RecordBatch> export_chunk(duckdb_connection connection, duckdb_data_chunk chunk,
                                                 std::span<const Field> fields);

// With the Arrow types that DuckDB chooses for the result's columns. A null chunk gives no rows.
std::shared_ptr<arrow::RecordBatch> export_as_it_is(duckdb_result* result, duckdb_data_chunk chunk);

}  // namespace freshet::engine

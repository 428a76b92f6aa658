// Fits the columns of one Parquet file to a projection of the table's schema, which may have changed since the file was
// written. Thread-safe once made.
#pragma once

#include <vector>

#include "formats/arrow_schema.h"
#include "iceberg/column_hints.h"
#include "iceberg/value.h"

namespace parquet::arrow {
struct SchemaField;
}

namespace freshet::iceberg {

class Projector {
 public:
  using Stored = parquet::arrow::SchemaField;

  Projector(std::span<const Field> projection, std::span<const Stored> stored, const ColumnHints& hints);

  // The leaf columns to read, in ascending order.
  const std::vector<int>& leaves() const { return leaves_; }

  // `read` holds just those leaves.
  Batch project(const arrow::RecordBatch& read) const;

 private:
  struct Column {
    std::shared_ptr<arrow::DataType> type;
    int source = -1;  // Its place among the siblings that are read, if it is in the file.
    Value constant;
    std::vector<Column> children;
  };

  std::vector<Column> match_members(std::span<const Field> wanted, std::span<const Stored> stored,
                                    const ColumnHints& hints);
  Column match(const Field& wanted, const Stored& stored, const ColumnHints& hints);
  static arrow::ArrayDataVector fit_members(std::span<const Column> columns, const arrow::ArrayDataVector& read,
                                            int64_t length);
  static std::shared_ptr<arrow::ArrayData> fit(const Column& column, const std::shared_ptr<arrow::ArrayData>& read);

  std::shared_ptr<arrow::Schema> schema_;
  std::vector<int> leaves_;
  std::vector<Column> columns_;
};

}  // namespace freshet::iceberg

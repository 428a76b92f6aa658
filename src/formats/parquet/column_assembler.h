// Reads a Parquet column of ordinary types as Arrow arrays. Arrow's own reader appends text through a builder, value by
// value, which takes several times as long. Pages and levels are still decoded by the library.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>

namespace parquet {
class RowGroupReader;
class SchemaDescriptor;
namespace arrow {
struct SchemaField;
}
}  // namespace parquet

namespace freshet {

// For one thread at a time. It throws for damaged data, as the library does.
class ColumnAssembler {
 public:
  // Whether the column is made of structs, lists, maps and values that Arrow holds as Parquet stores them.
  static bool can_read(const parquet::arrow::SchemaField& column, const parquet::SchemaDescriptor& schema);

  // All three must outlive it, and the pool its arrays too.
  ColumnAssembler(const parquet::arrow::SchemaField& column, parquet::RowGroupReader& group, arrow::MemoryPool& pool);
  ~ColumnAssembler();

  // The next rows, which the column must have.
  std::shared_ptr<arrow::Array> next(int64_t rows);
  // Whether it has given exactly as many values as the footer counts.
  bool is_spent() const;

  class Node;

 private:
  std::unique_ptr<Node> root_;
};

}  // namespace freshet

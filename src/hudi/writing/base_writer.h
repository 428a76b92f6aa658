// Writes a base file. Hudi reads it through its Avro schema, so types and nullability follow that exactly; lists have
// three levels, and columns have no ids.
#pragma once

#include <arrow/io/type_fwd.h>

#include <filesystem>
#include <memory>

#include "formats/arrow_schema.h"
#include "hudi/schema.h"
#include "hudi/writing/key_filter.h"

namespace parquet::arrow {
class FileWriter;
}

namespace freshet::hudi {

class BaseWriter {
 public:
  // The schema must outlive it.
  BaseWriter(const std::filesystem::path& path, const Schema& schema, int64_t expected_rows);
  ~BaseWriter();

  // The batch has the schema `arrow_schema(schema.fields)`.
  void write(const Batch& batch);
  void finish();

 private:
  template <class Work>
  void explaining_failure(const Work& work);

  std::filesystem::path path_;
  const Schema& schema_;
  std::shared_ptr<arrow::Schema> stored_;
  std::shared_ptr<arrow::io::OutputStream> file_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  KeyFilter keys_;
  int64_t group_bytes_ = 0;
};

}  // namespace freshet::hudi

// Record keys, as Hudi's key generators write them.
#pragma once

#include <arrow/array.h>

#include <memory>
#include <string>
#include <vector>

#include "formats/arrow_schema.h"
#include "hudi/schema.h"

namespace freshet::hudi {

enum class KeyGenerator : uint8_t { simple, complex, unpartitioned, timestamp, custom, unknown };

KeyGenerator key_generator_of(const Config& config);

// As Java prints it. Refuses a type that Hudi's writers do not all print alike. The value is not null.
std::string java_text(const arrow::Array& column, int64_t row, std::string_view name);

// Gives each row of a batch its key. Thread-safe.
class KeyMaker {
 public:
  // From the table's key fields. `names_single_field` chooses `id:2` over `2`, where there is just one.
  KeyMaker(const Table& table, const Schema& schema, bool names_single_field);

  // From the meta column, or else from the key fields.
  static KeyMaker of_stored_rows(const Table& table, const Schema& schema);

  // Those that the batches must have.
  const std::vector<FieldId>& fields() const { return ids_; }

  std::shared_ptr<arrow::StringArray> keys(const arrow::RecordBatch& batch, const Fields& fields) const;

 private:
  KeyMaker() = default;

  std::vector<FieldId> ids_;
  std::vector<std::string> names_;  // Empty for the meta column.
  bool names_fields_ = false;
};

}  // namespace freshet::hudi

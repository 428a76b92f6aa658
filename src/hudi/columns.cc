#include "hudi/columns.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include "iceberg/key_columns.h"

namespace freshet::hudi {

Fields select_fields(const Fields& all, const Fields& wanted, std::span<const FieldId> ids) {
  Fields selected;
  for (const Field& field : all) {
    const auto asked = std::ranges::find(wanted, field.id, &Field::id);
    const bool is_asked = asked != wanted.end();
    if (std::ranges::contains(ids, field.id) || (is_asked && field.type != Type::record)) {
      selected.push_back(is_asked && field.is_nested() ? *asked : field);
    } else if (field.type == Type::record) {
      Fields members = select_fields(field.children, is_asked ? asked->children : Fields(), ids);
      if (is_asked || !members.empty()) selected.emplace_back(field).children = std::move(members);
    }
  }
  return selected;
}

std::shared_ptr<arrow::Array> column_of(const arrow::RecordBatch& batch, const Fields& fields, FieldId id) {
  return iceberg::columns_by_id(batch, fields, {&id, 1}).front();
}

Batch take_rows(const Batch& batch, std::vector<int64_t> rows) {
  const int64_t count = std::ssize(rows);
  const bool is_run = std::ranges::adjacent_find(rows, [](int64_t a, int64_t b) { return b != a + 1; }) == rows.end();
  if (is_run) return batch->Slice(rows.empty() ? 0 : rows[0], count);
  if (batch->num_columns() == 0) return arrow::RecordBatch::Make(batch->schema(), count, arrow::ArrayVector());
  const arrow::Int64Array indices(count, arrow::Buffer::FromVector(std::move(rows)));
  return unwrap(arrow::compute::Take(arrow::Datum(batch), arrow::Datum(indices))).record_batch();
}

std::shared_ptr<arrow::Array> repeated_text(std::string_view text, int64_t rows) {
  return unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar(std::string(text)), rows));
}

}  // namespace freshet::hudi

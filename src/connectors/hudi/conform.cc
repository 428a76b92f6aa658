#include "connectors/hudi/conform.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>

namespace freshet::connectors {
namespace {

arrow::ArrayDataVector conform_all(const arrow::ArrayDataVector& columns, const Fields& from, const Fields& to,
                                   int64_t length);

std::shared_ptr<arrow::ArrayData> conform_one(const std::shared_ptr<arrow::ArrayData>& data, const Field& from,
                                              const Field& to) {
  if (from.type != to.type || from.precision != to.precision || from.scale != to.scale)
    fail(ErrorKind::conflict, "The column {} changed its type during the run.", to.name);
  if (!to.is_nested()) return data;
  auto copy = data->Copy();
  copy->type = arrow_type(to);
  arrow::ArrayData* parent = copy.get();
  if (to.type == Type::map) {
    parent = (copy->child_data[0] = copy->child_data[0]->Copy()).get();
    parent->type = copy->type->field(0)->type();
  }
  parent->child_data = conform_all(parent->child_data, from.children, to.children, parent->offset + parent->length);
  return copy;
}

arrow::ArrayDataVector conform_all(const arrow::ArrayDataVector& columns, const Fields& from, const Fields& to,
                                   int64_t length) {
  for (const Field& field : from) {
    if (!find_field(to, field.name)) fail(ErrorKind::conflict, "The column {} was dropped during the run.", field.name);
  }
  arrow::ArrayDataVector conformed;
  for (const Field& field : to) {
    const Field* given = find_field(from, field.name);
    conformed.push_back(given ? conform_one(columns[given - from.data()], *given, field)
                              : unwrap(arrow::MakeArrayOfNull(arrow_type(field), length))->data());
  }
  return conformed;
}

}  // namespace

Batch conform(const arrow::RecordBatch& batch, const Fields& from, const Fields& to) {
  return arrow::RecordBatch::Make(arrow_schema(to), batch.num_rows(),
                                  conform_all(batch.column_data(), from, to, batch.num_rows()));
}

}  // namespace freshet::connectors

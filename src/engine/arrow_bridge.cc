#include "engine/arrow_bridge.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "engine/database.h"
#include "formats/arrow_schema.h"

namespace freshet::engine {
namespace {

// As in `arrow_schema`, with the mark that tells a uuid from other bytes.
std::shared_ptr<arrow::Field> marked_field(const Field& field) {
  arrow::FieldVector children;
  for (const Field& child : field.children) children.push_back(marked_field(child));
  switch (field.type) {
    case Type::uuid:
      return arrow::field(field.name, arrow_type(field),
                          arrow::key_value_metadata({"ARROW:extension:name"}, {"arrow.uuid"}));
    case Type::record:
      return arrow::field(field.name, arrow::struct_(children));
    case Type::list:
      return arrow::field(field.name, arrow::list(children[0]));
    case Type::map:
      return arrow::field(field.name, std::make_shared<arrow::MapType>(children[0]->WithNullable(false), children[1]));
    default:
      return arrow::field(field.name, arrow_type(field));
  }
}

// At any depth.
bool has_type(duckdb_logical_type type, std::initializer_list<duckdb_type> ids) {
  const auto in = [&](duckdb_logical_type child) { return has_type(LogicalType(child).get(), ids); };
  switch (const duckdb_type id = duckdb_get_type_id(type)) {
    case DUCKDB_TYPE_LIST:
    case DUCKDB_TYPE_MAP:
      return in(duckdb_list_type_child_type(type));
    case DUCKDB_TYPE_ARRAY:
      return in(duckdb_array_type_child_type(type));
    case DUCKDB_TYPE_STRUCT:
    case DUCKDB_TYPE_UNION:
      return std::ranges::any_of(std::views::iota(idx_t{0}, duckdb_struct_type_child_count(type)),
                                 [&](idx_t i) { return in(duckdb_struct_type_child_type(type, i)); });
    default:
      return std::ranges::contains(ids, id);
  }
}

}  // namespace

ColumnImporter::ColumnImporter(duckdb_connection connection, const Field& field)
    : connection_(connection), schema_(arrow_schema({&field, 1})) {
  Handle<ArrowSchema, ArrowSchemaRelease> schema;
  check(arrow::ExportSchema(arrow::Schema({marked_field(field)}), schema.address()));
  check_conversion(duckdb_schema_from_arrow(connection, schema.address(), converted_.address()));
}

void ColumnImporter::share(std::shared_ptr<arrow::ArrayData> data, duckdb_vector vector) const {
  // DuckDB loses the offset of a slice on its way down through nested records, and reads past the end of a
  // null bitmap that starts inside a byte. A copy has no offsets.
  if (!data->child_data.empty() || (data->offset % 8 != 0 && data->MayHaveNulls()))
    data = unwrap(arrow::Concatenate({arrow::MakeArray(data)}))->data();
  const int64_t rows = data->length;
  Handle<ArrowArray, ArrowArrayRelease> array;
  check(arrow::ExportRecordBatch(*arrow::RecordBatch::Make(schema_, rows, {std::move(data)}), array.address()));
  Chunk chunk;
  check_conversion(duckdb_data_chunk_from_arrow(connection_, array.address(), converted_.get(), chunk.address()));
  duckdb_vector_reference_vector(vector, duckdb_data_chunk_get_vector(chunk.get(), 0));
}

Batch export_chunk(duckdb_connection connection, duckdb_data_chunk chunk, std::span<const Field> fields) {
  Handle<duckdb_arrow_options, duckdb_destroy_arrow_options> options;
  duckdb_connection_get_arrow_options(connection, options.address());
  Handle<ArrowArray, ArrowArrayRelease> array;
  check_conversion(duckdb_data_chunk_to_arrow(options.get(), chunk, array.address()));
  return unwrap(arrow::ImportRecordBatch(array.address(), arrow_schema(fields)));
}

Batch export_as_it_is(duckdb_result* result, duckdb_data_chunk chunk) {
  const Handle<duckdb_arrow_options, duckdb_destroy_arrow_options> options(duckdb_result_get_arrow_options(result));
  std::vector<LogicalType> owners;
  std::vector<duckdb_logical_type> types;
  std::vector<const char*> names;
  for (idx_t i = 0; i < duckdb_column_count(result); ++i) {
    types.push_back(owners.emplace_back(duckdb_column_logical_type(result, i)).get());
    names.push_back(duckdb_column_name(result, i));
    // DuckDB would export these with other values.
    if (has_type(types.back(), {DUCKDB_TYPE_UHUGEINT, DUCKDB_TYPE_TIME_TZ, DUCKDB_TYPE_BIT, DUCKDB_TYPE_BIGNUM}))
      refuse("The column {} has a type that Arrow lacks. Cast it to another.", names.back());
  }
  Handle<ArrowSchema, ArrowSchemaRelease> exported;
  const Handle<duckdb_error_data, duckdb_destroy_error_data> failure(
      duckdb_to_arrow_schema(options.get(), types.data(), names.data(), types.size(), exported.address()));
  if (failure.get()) refuse("A column has a type that Arrow lacks. Cast it to another.");
  const auto schema = unwrap(arrow::ImportSchema(exported.address()));
  if (!chunk) return unwrap(arrow::RecordBatch::MakeEmpty(schema));
  Handle<ArrowArray, ArrowArrayRelease> array;
  check_conversion(duckdb_data_chunk_to_arrow(options.get(), chunk, array.address()));
  Batch batch = unwrap(arrow::ImportRecordBatch(array.address(), schema));
  for (size_t i = 0; i < types.size(); ++i) {
    if (has_type(types[i], {DUCKDB_TYPE_HUGEINT}) && !batch->column(i)->ValidateFull().ok())
      refuse("The column {} has a number of more than 38 digits, which Arrow's decimal cannot hold.", names[i]);
  }
  return batch;
}

}  // namespace freshet::engine

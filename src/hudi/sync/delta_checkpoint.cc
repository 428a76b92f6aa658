#include "hudi/sync/delta_checkpoint.h"

#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include <nlohmann/json.hpp>
#include <ranges>

#include "iceberg/file_scan.h"

namespace freshet::hudi {
namespace {

constexpr int64_t kActionsPerBatch = 4096;

const Fields& checkpoint_columns() {
  const auto plain = [](const char* name, Type type = Type::string) { return Field{.name = name, .type = type}; };
  const auto record = [](const char* name, Fields members) {
    return Field{.name = name, .type = Type::record, .children = std::move(members)};
  };
  const auto list = [&](const char* name) {
    return Field{.name = name, .type = Type::list, .children = {plain("element")}};
  };
  const auto map = [&](const char* name) {
    return Field{.name = name, .type = Type::map, .children = {{.name = "key", .required = true}, plain("value")}};
  };
  static const Fields columns = {
      record("txn", {plain("appId"), plain("version", Type::int64), plain("lastUpdated", Type::int64)}),
      record("add", {plain("path"), map("partitionValues"), plain("size", Type::int64),
                     plain("modificationTime", Type::int64), plain("dataChange", Type::boolean), plain("stats")}),
      record("remove", {plain("path"), plain("deletionTimestamp", Type::int64), plain("dataChange", Type::boolean)}),
      record("metaData", {plain("id"), plain("name"), plain("description"),
                          record("format", {plain("provider"), map("options")}), plain("schemaString"),
                          list("partitionColumns"), map("configuration"), plain("createdTime", Type::int64)}),
      record("protocol", {plain("minReaderVersion", Type::int32), plain("minWriterVersion", Type::int32),
                          list("readerFeatures"), list("writerFeatures")})};
  return columns;
}

// As Arrow reads JSON: a record has just its fields, and a map is a list of pairs.
nlohmann::json fitted_to(const Field& field, const nlohmann::json& value) {
  if (value.is_null() || (field.type != Type::record && field.type != Type::map)) return value;
  nlohmann::json fitted = nlohmann::json::array();
  if (field.type == Type::map) {
    for (const auto& entry : value.items()) fitted.push_back(nlohmann::json::array({entry.key(), entry.value()}));
    return fitted;
  }
  for (const Field& member : field.children)
    fitted.push_back(value.contains(member.name) ? fitted_to(member, value[member.name]) : nlohmann::json());
  return fitted;
}

nlohmann::json json_of_cell(const Field& field, const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return nullptr;
  if (field.type == Type::string) return static_cast<const arrow::StringArray&>(array).GetString(row);
  if (field.type == Type::boolean) return static_cast<const arrow::BooleanArray&>(array).Value(row);
  if (field.type == Type::int32) return static_cast<const arrow::Int32Array&>(array).Value(row);
  if (field.type == Type::int64) return static_cast<const arrow::Int64Array&>(array).Value(row);
  nlohmann::json value = field.type == Type::list ? nlohmann::json::array() : nlohmann::json::object();
  if (field.type == Type::record) {
    for (const auto& [member, values] :
         std::views::zip(field.children, static_cast<const arrow::StructArray&>(array).fields())) {
      if (values->IsValid(row)) value[member.name] = json_of_cell(member, *values, row);
    }
    return value;
  }
  const auto& list = static_cast<const arrow::ListArray&>(array);
  for (int64_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
    if (field.type == Type::list) {
      value.push_back(json_of_cell(field.children[0], *list.values(), i));
      continue;
    }
    const auto& map = static_cast<const arrow::MapArray&>(array);
    value[json_of_cell(field.children[0], *map.keys(), i).get<std::string>()] =
        json_of_cell(field.children[1], *map.items(), i);
  }
  return value;
}

}  // namespace

std::string encode_delta_checkpoint(std::span<const nlohmann::json> actions) {
  const Field row{.type = Type::record, .children = checkpoint_columns()};
  arrow::RecordBatchVector batches;
  for (const auto some : actions | std::views::chunk(kActionsPerBatch)) {
    nlohmann::json rows = nlohmann::json::array();
    for (const nlohmann::json& action : some) rows.push_back(fitted_to(row, action));
    batches.push_back(unwrap(
        arrow::RecordBatch::FromStructArray(unwrap(arrow::json::ArrayFromJSONString(arrow_type(row), rows.dump())))));
  }
  const auto out = unwrap(arrow::io::BufferOutputStream::Create());
  check(parquet::arrow::WriteTable(
      *unwrap(arrow::Table::FromRecordBatches(batches)), arrow::default_memory_pool(), out,
      parquet::DEFAULT_MAX_ROW_GROUP_LENGTH,
      parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build()));
  return unwrap(out->Finish())->ToString();
}

void read_delta_checkpoint(storage::ObjectStore& store, const storage::ObjectInfo& file,
                           const std::function<void(const nlohmann::json& action)>& visit) {
  Fields columns = checkpoint_columns();
  std::erase_if(columns, [](const Field& column) { return column.name == "txn" || column.name == "remove"; });
  const iceberg::NextBatch next = iceberg::FileScan(store, file, columns, {.ignores_ids = true}).read_all();
  while (const Batch batch = next()) {
    for (const auto& [column, values] : std::views::zip(columns, batch->columns())) {
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        if (values->IsValid(row)) visit({{column.name, json_of_cell(column, *values, row)}});
      }
    }
  }
}

}  // namespace freshet::hudi

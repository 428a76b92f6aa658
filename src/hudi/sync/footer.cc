#include "hudi/sync/footer.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <utility>

#include "formats/arrow_file.h"
#include "formats/arrow_schema.h"
#include "formats/parquet/statistics.h"
#include "iceberg/metadata_update.h"
#include "iceberg/value.h"

namespace freshet::hudi {
namespace {

using iceberg::Value;
using StoredColumn = parquet::arrow::SchemaField;

// Nothing for a type that Hudi does not write.
std::optional<Field> stored_type(const arrow::DataType& type) {
  using Arrow = arrow::Type;
  if (const auto* decimal = dynamic_cast<const arrow::DecimalType*>(&type))
    return Field{.type = Type::decimal, .precision = decimal->precision(), .scale = decimal->scale()};
  if (type.id() == Arrow::FIXED_SIZE_BINARY) return Field{.type = Type::fixed, .precision = type.byte_width()};
  static const std::map<Arrow::type, Type> kTypes = {
      {Arrow::BOOL, Type::boolean},   {Arrow::INT8, Type::int32},    {Arrow::INT16, Type::int32},
      {Arrow::INT32, Type::int32},    {Arrow::INT64, Type::int64},   {Arrow::FLOAT, Type::float32},
      {Arrow::DOUBLE, Type::float64}, {Arrow::DATE32, Type::date},   {Arrow::TIME32, Type::time},
      {Arrow::TIME64, Type::time},    {Arrow::STRING, Type::string}, {Arrow::TIMESTAMP, Type::timestamp},
      {Arrow::BINARY, Type::binary},  {Arrow::STRUCT, Type::record}, {Arrow::LIST, Type::list},
      {Arrow::MAP, Type::map}};
  const auto found = kTypes.find(type.id());
  return found == kTypes.end() ? std::nullopt : std::optional(Field{.type = found->second});
}

bool is_read_as(const arrow::DataType& type, const Field& column) {
  const std::optional<Field> stored = stored_type(type);
  if (!stored) return false;
  // Parquet may leave an enum or a zone unmarked.
  return iceberg::can_become(*stored, column) || (stored->type == Type::binary && column.type == Type::string) ||
         (stored->type == Type::timestamp && column.type == Type::timestamptz) ||
         (stored->type == Type::fixed && column.type == Type::uuid);
}

// From Parquet's plain encoding. Null if it bounds nothing.
Value bound_from(const std::string& bytes, const StoredColumn& stored, parquet::Type::type physical, Type type) {
  const bool is_integer = physical == parquet::Type::INT32 || physical == parquet::Type::INT64;
  if (!is_integer) {
    const Value value = iceberg::from_bytes(bytes, type);
    return iceberg::is_nan(value) ? Value() : value;
  }
  Value value = iceberg::from_bytes(bytes, Type::int64);
  auto* number = std::get_if<int64_t>(&value);
  if (!number) return {};
  if (type == Type::decimal) return iceberg::Int128{*number};
  const arrow::DataType* arrow_type = stored.field->type().get();
  arrow::TimeUnit::type unit = arrow::TimeUnit::MICRO;
  if (const auto* timestamp = dynamic_cast<const arrow::TimestampType*>(arrow_type)) unit = timestamp->unit();
  if (const auto* time = dynamic_cast<const arrow::TimeType*>(arrow_type)) unit = time->unit();
  if (unit == arrow::TimeUnit::MICRO) return value;
  return unit == arrow::TimeUnit::MILLI && !__builtin_mul_overflow(*number, 1000, number) ? value : Value();
}

void set_bounds(ColumnMetrics& metrics, const Field& column, Value lower, Value upper) {
  // A zero of either sign may hide the other.
  if (lower == Value(iceberg::Real{0.0})) lower = iceberg::Real{-0.0};
  if (upper == Value(iceberg::Real{-0.0})) upper = iceberg::Real{0.0};
  metrics.lower = iceberg::to_bytes(lower, column.type);
  metrics.upper = iceberg::to_bytes(upper, column.type);
  if (column.type != Type::string && column.type != Type::binary) return;
  columnar::Bounds cut =
      columnar::iceberg_bounds({.least = metrics.lower, .greatest = metrics.upper}, columnar::StorageType(column));
  metrics.lower = std::move(cut.lower);
  metrics.upper = std::move(cut.upper);
}

// Iceberg's Java readers fail on those that Parquet's rules for older files take for lists of two levels.
void require_standard_lists(const parquet::schema::Node& node) {
  if (!node.is_group()) return;
  const auto& group = static_cast<const parquet::schema::GroupNode&>(node);
  for (int i = 0; i < group.field_count(); ++i) {
    const parquet::schema::Node& child = *group.field(i);
    const bool wraps_element = child.is_group() &&
                               static_cast<const parquet::schema::GroupNode&>(child).field_count() == 1 &&
                               child.name() != "array" && !child.name().ends_with("_tuple");
    if (group.logical_type()->is_list() && !wraps_element) {
      refuse(
          "its column {} is a list of two levels, which not all Iceberg readers can read. Give the table's writers "
          "parquet.avro.write-old-list-structure=false and rewrite its files, or sync into Delta.",
          group.name());
    }
    require_standard_lists(child);
  }
}

class FooterReader {
 public:
  FooterReader(const parquet::FileMetaData& footer, bool is_for_iceberg)
      : footer_(footer), is_for_iceberg_(is_for_iceberg) {}

  FileMetrics read(const Fields& columns, int64_t bytes) && {
    if (is_for_iceberg_) require_standard_lists(*footer_.schema()->group_node());
    parquet::ArrowReaderProperties properties;
    properties.set_arrow_extensions_enabled(false);
    parquet::arrow::SchemaManifest manifest;
    check(parquet::arrow::SchemaManifest::Make(footer_.schema(), nullptr, properties, &manifest), ErrorKind::user);
    metrics_ = {.rows = footer_.num_rows(), .bytes = bytes};
    for (int i = 0; i < footer_.num_row_groups(); ++i) {
      const auto first = footer_.RowGroup(i)->ColumnChunk(0);
      const int64_t dictionary = first->has_dictionary_page() ? first->dictionary_page_offset() : 0;
      metrics_.split_offsets.push_back(dictionary > 0 ? dictionary : first->data_page_offset());
    }
    add_members(columns, manifest.schema_fields, false);
    return std::move(metrics_);
  }

 private:
  void add_members(const Fields& columns, const std::vector<StoredColumn>& stored, bool is_repeated) {
    for (const StoredColumn& member : stored) {
      const std::string& name = member.field->name();
      const Field* column = find_field(columns, name);
      if (column && column->name != name) refuse("it spells the column {} as {}.", column->name, name);
      if (column) add(*column, member, is_repeated);
    }
  }

  void add(const Field& column, const StoredColumn& stored, bool is_repeated) {
    if (!is_read_as(*stored.field->type(), column)) {
      refuse(
          "its column {} is {}, which readers of a synced table cannot take for {}. Rewrite the table's older files.",
          column.name, stored.field->type()->ToString(), type_name(column));
    }
    const auto& notes = stored.field->metadata();
    const int id_at = is_for_iceberg_ && notes ? notes->FindKey("PARQUET:field_id") : -1;
    if (id_at >= 0 && notes->value(id_at) != std::to_string(std::to_underlying(column.id))) {
      refuse("its column {} has the field id {}, which Iceberg readers would take for another column's.", column.name,
             notes->value(id_at));
    }
    if (column.type == Type::record) return add_members(column.children, stored.children, is_repeated);
    const std::vector<StoredColumn>& parts =
        column.type == Type::map ? stored.children.at(0).children : stored.children;
    for (size_t i = 0; i < column.children.size(); ++i) add(column.children[i], parts.at(i), true);
    if (!column.is_nested()) add_leaf(column, stored, is_repeated);
  }

  void add_leaf(const Field& column, const StoredColumn& stored, bool is_repeated) {
    ColumnMetrics& metrics = metrics_.columns.emplace_back(column.id);
    if (!is_repeated) {
      metrics.values = metrics_.rows;
      metrics.nulls = 0;
    }
    std::vector<Value> bounds;
    for (int i = 0; i < footer_.num_row_groups(); ++i) {
      const auto chunk = footer_.RowGroup(i)->ColumnChunk(stored.column_index);
      metrics.stored_bytes += chunk->total_compressed_size();
      if (is_repeated) continue;
      const std::shared_ptr<parquet::Statistics> known = chunk->is_stats_set() ? chunk->statistics() : nullptr;
      const bool has_count = known && known->HasNullCount();
      metrics.nulls = has_count && metrics.nulls ? std::optional(*metrics.nulls + known->null_count()) : std::nullopt;
      if (has_count && known->null_count() == chunk->num_values()) continue;
      if (!known || !known->HasMinMax()) {
        bounds.emplace_back();
        continue;
      }
      for (const std::string& bytes : {known->EncodeMin(), known->EncodeMax()})
        bounds.push_back(bound_from(bytes, stored, chunk->type(), column.type));
    }
    if (bounds.empty() || std::ranges::any_of(bounds, iceberg::is_null)) return;
    set_bounds(metrics, column, std::ranges::min(bounds), std::ranges::max(bounds));
  }

  const parquet::FileMetaData& footer_;
  bool is_for_iceberg_;
  FileMetrics metrics_;
};

}  // namespace

FileMetrics read_footer(const Table& table, const storage::ObjectInfo& file, const Fields& columns,
                        bool is_for_iceberg) {
  const auto bytes = std::make_shared<ArrowFile>(table.store->open(file));
  try {
    return FooterReader(*parquet::ReadMetaData(bytes), is_for_iceberg).read(columns, file.size);
  } catch (const std::exception& error) {
    bytes->rethrow_read_error();
    table.refuse_file(file.url, error.what());
  }
}

}  // namespace freshet::hudi

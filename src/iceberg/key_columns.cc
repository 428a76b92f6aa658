#include "iceberg/key_columns.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "iceberg/schema_json.h"

namespace freshet::iceberg {
namespace {

class KeyPart {
 public:
  explicit KeyPart(const arrow::Array& array)
      : array_(&array), has_nulls_(array.null_count() > 0), width_(array.type()->byte_width()) {}

  // A byte that tells null from a value, and then the value, behind its length if that varies.
  void write(int64_t row, std::string& bytes) const {
    if (has_nulls_ && array_->IsNull(row)) return bytes.push_back(0);
    bytes.push_back(1);
    if (width_ > 0) {
      bytes.append(array_->data()->GetValues<char>(1, (array_->offset() + row) * width_), width_);
    } else if (array_->type_id() == arrow::Type::BOOL) {
      bytes.push_back(static_cast<const arrow::BooleanArray&>(*array_).Value(row) ? 1 : 0);
    } else {
      const std::string_view text = static_cast<const arrow::BinaryArray&>(*array_).GetView(row);
      const auto size = static_cast<uint32_t>(text.size());
      bytes.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(text);
    }
  }

 private:
  const arrow::Array* array_;
  bool has_nulls_;
  int64_t width_;
};

// False if the schema has no such field of single values.
bool add_key_path(const Fields& schema, FieldId id, Fields& projection) {
  const std::vector<const Field*> path = record_path(schema, id);
  if (path.empty() || path.back()->is_nested()) return false;
  Fields* siblings = &projection;
  for (const Field* step : path) {
    auto known = std::ranges::find(*siblings, step->id, &Field::id);
    if (known == siblings->end())
      known = siblings->insert(known, {step->id, step->name, step->type, step->precision, step->scale});
    siblings = &known->children;
  }
  return true;
}

}  // namespace

Fields only_fields(const Fields& fields, const std::set<FieldId>& wanted) {
  Fields kept;
  for (Field field : fields) {
    if (field.type == Type::record) field.children = only_fields(field.children, wanted);
    if (wanted.contains(field.id) || (field.type == Type::record && !field.children.empty()))
      kept.push_back(std::move(field));
  }
  return kept;
}

arrow::ArrayVector columns_by_id(const arrow::RecordBatch& batch, const Fields& fields, std::span<const FieldId> ids) {
  arrow::ArrayVector columns;
  for (const FieldId id : ids) {
    std::shared_ptr<arrow::Array> array;
    const Field* siblings = fields.data();
    for (const Field* step : record_path(fields, id)) {
      const auto index = static_cast<int>(step - std::exchange(siblings, step->children.data()));
      array =
          array ? unwrap(static_cast<const arrow::StructArray&>(*array).GetFlattenedField(index)) : batch.column(index);
    }
    columns.push_back(std::move(array));
  }
  return columns;
}

void EncodedKeys::append(const arrow::ArrayVector& columns) {
  std::vector<KeyPart> parts;
  parts.reserve(columns.size());
  for (const std::shared_ptr<arrow::Array>& column : columns) parts.emplace_back(*column);
  for (int64_t row = 0, rows = columns.at(0)->length(); row < rows; ++row) {
    for (const KeyPart& part : parts) part.write(row, bytes_);
    ends_.push_back(bytes_.size());
  }
}

KeyColumns::KeyColumns(const TableMetadata& metadata, std::vector<FieldId> ids) : ids_(std::move(ids)) {
  if (ids_.empty()) refuse("The table at {} has an equality delete file that names no columns.", metadata.location);
  for (const FieldId id : ids_) {
    if (add_key_path(metadata.schema, id, projection_)) continue;
    const nlohmann::json schemas = metadata.document->value("schemas", nlohmann::json::array());
    auto earlier = schemas.rbegin();
    while (earlier != schemas.rend() && !add_key_path(schema_from_json(*earlier), id, projection_)) ++earlier;
    if (earlier != schemas.rend()) continue;
    refuse(
        "The table at {} has equality deletes by the field {}, which is no column of single values in any of its "
        "schemas. Compact it with the engine that wrote them.",
        metadata.location, std::to_underlying(id));
  }
}

}  // namespace freshet::iceberg

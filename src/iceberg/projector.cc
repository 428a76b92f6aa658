#include "iceberg/projector.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/text.h"

namespace freshet::iceberg {
namespace {

using Stored = Projector::Stored;

std::optional<FieldId> id_of(const Stored& stored) {
  const auto& metadata = stored.field->metadata();
  const int index = metadata ? metadata->FindKey("PARQUET:field_id") : -1;
  return index < 0 ? std::nullopt : std::optional(FieldId{std::stoi(metadata->value(index))});
}

// Finds the members of one record by id.
class Members {
 public:
  Members(std::span<const Stored> stored, const ColumnHints& hints) : hints_(hints) {
    for (const Stored& member : stored) {
      if (hints.ignores_ids) {
        by_name_.emplace(to_lower(member.field->name()), &member);
      } else if (const std::optional<FieldId> id = id_of(member)) {
        by_id_.emplace(*id, &member);
      } else {
        by_name_.emplace(member.field->name(), &member);
      }
    }
    if (by_id_.empty() && !by_name_.empty() && hints.names.empty() && !hints.ignores_ids) {
      refuse("its columns have no field ids, and the table has no schema.name-mapping.default");
    }
  }

  const Stored* find(const Field& field) const {
    if (hints_.ignores_ids) {
      const auto found = by_name_.find(to_lower(field.name));
      return found == by_name_.end() ? nullptr : found->second;
    }
    const FieldId id = field.id;
    if (const auto found = by_id_.find(id); found != by_id_.end()) return found->second;
    for (auto [name, end] = hints_.names.equal_range(id); name != end; ++name) {
      if (const auto found = by_name_.find(name->second); found != by_name_.end()) return found->second;
    }
    return nullptr;
  }

 private:
  const ColumnHints& hints_;
  std::unordered_map<FieldId, const Stored*> by_id_;
  std::unordered_map<std::string, const Stored*> by_name_;
};

bool has_shape(const Field& wanted, const Stored& stored) {
  switch (stored.field->type()->id()) {
    case arrow::Type::STRUCT:
      return wanted.type == Type::record;
    case arrow::Type::LIST:
      return wanted.type == Type::list;
    case arrow::Type::MAP:
      return wanted.type == Type::map;
    default:
      return !wanted.is_nested();
  }
}

int first_leaf(const Stored& stored) {
  return stored.is_leaf() ? stored.column_index : first_leaf(stored.children.at(0));
}

std::shared_ptr<arrow::Scalar> to_scalar(const Value& value, const std::shared_ptr<arrow::DataType>& type) {
  if (const auto* number = std::get_if<int64_t>(&value)) return unwrap(arrow::MakeScalar(type, *number));
  if (const auto* real = std::get_if<Real>(&value)) return unwrap(arrow::MakeScalar(type, real->number));
  if (const auto* bytes = std::get_if<std::string>(&value))
    return unwrap(arrow::MakeScalar(type, arrow::Buffer::FromString(*bytes)));
  const Int128 unscaled = std::get<Int128>(value);
  return std::make_shared<arrow::Decimal128Scalar>(
      arrow::Decimal128(static_cast<int64_t>(unscaled >> 64), static_cast<uint64_t>(unscaled)), type);
}

}  // namespace

Projector::Projector(std::span<const Field> projection, std::span<const Stored> stored, const ColumnHints& hints)
    : schema_(arrow_schema(projection)), columns_(match_members(projection, stored, hints)) {
  std::ranges::sort(leaves_);
  leaves_.erase(std::ranges::unique(leaves_).begin(), leaves_.end());
}

std::vector<Projector::Column> Projector::match_members(std::span<const Field> wanted, std::span<const Stored> stored,
                                                        const ColumnHints& hints) {
  const Members members(stored, hints);
  // Arrow gives the members that are read in the file's order.
  std::set<const Stored*> found;
  for (const Field& field : wanted) found.insert(members.find(field));
  found.erase(nullptr);
  const std::vector<const Stored*> read(found.begin(), found.end());

  std::vector<Column> columns;
  for (const Field& field : wanted) {
    if (const Stored* member = members.find(field)) {
      columns.push_back(match(field, *member, hints));
      columns.back().source = static_cast<int>(std::ranges::lower_bound(read, member) - read.begin());
    } else {
      const auto constant = hints.constants.find(field.id);
      const bool known = constant != hints.constants.end() && is_of_type(constant->second, field.type);
      columns.push_back({.type = arrow_type(field), .constant = known ? constant->second : Value()});
    }
  }
  return columns;
}

Projector::Column Projector::match(const Field& wanted, const Stored& stored, const ColumnHints& hints) {
  if (!has_shape(wanted, stored)) {
    refuse("its column {} is {}, but the table's is {}", wanted.name, stored.field->type()->ToString(),
           type_name(wanted));
  }
  Column column{.type = arrow_type(wanted), .source = 0};
  const size_t leaves_before = leaves_.size();
  if (wanted.type == Type::record) {
    column.children = match_members(wanted.children, stored.children, hints);
  } else if (wanted.type == Type::list) {
    column.children = {match(wanted.children.at(0), stored.children.at(0), hints)};
  } else if (wanted.type == Type::map) {
    Column entries{.type = column.type->field(0)->type(), .source = 0};
    for (const int part : {0, 1}) {
      entries.children.push_back(match(wanted.children.at(part), stored.children.at(0).children.at(part), hints));
      entries.children.back().source = part;
    }
    column.children = {std::move(entries)};
  }
  // A record with none of its wanted members in the file still needs some leaf, to tell where it is null.
  if (leaves_.size() == leaves_before) leaves_.push_back(first_leaf(stored));
  return column;
}

Batch Projector::project(const arrow::RecordBatch& read) const {
  return arrow::RecordBatch::Make(schema_, read.num_rows(), fit_members(columns_, read.column_data(), read.num_rows()));
}

arrow::ArrayDataVector Projector::fit_members(std::span<const Column> columns, const arrow::ArrayDataVector& read,
                                              int64_t length) {
  arrow::ArrayDataVector fitted;
  fitted.reserve(columns.size());
  for (const Column& column : columns) {
    if (column.source >= 0) {
      fitted.push_back(fit(column, read.at(column.source)));
    } else if (is_null(column.constant)) {
      fitted.push_back(unwrap(arrow::MakeArrayOfNull(column.type, length))->data());
    } else {
      fitted.push_back(unwrap(arrow::MakeArrayFromScalar(*to_scalar(column.constant, column.type), length))->data());
    }
  }
  return fitted;
}

std::shared_ptr<arrow::ArrayData> Projector::fit(const Column& column, const std::shared_ptr<arrow::ArrayData>& read) {
  if (arrow::is_nested(column.type->id())) {
    auto fitted = read->Copy();
    fitted->type = column.type;
    fitted->child_data = fit_members(column.children, read->child_data, read->offset + read->length);
    return fitted;
  }
  if (read->type->Equals(column.type)) return read;
  auto options = arrow::compute::CastOptions::Safe(column.type);
  options.allow_time_truncate = true;
  return unwrap(arrow::compute::Cast(read, options), ErrorKind::user).array();
}

}  // namespace freshet::iceberg

#include "jobs/verify/row_hasher.h"

#define XXH_INLINE_ALL
#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_run_reader.h>
#include <xxhash.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "connectors/system_columns.h"
#include "iceberg/schema_json.h"

namespace freshet::jobs {
namespace {

// Keeps the number 0 from hashing as a null does.
constexpr uint64_t kPresent = 0x9e3779b97f4a7c15;

using ValueHashes = std::vector<uint64_t>;

uint64_t hash_integer(int64_t value) { return mixed(static_cast<uint64_t>(value) + kPresent); }

uint64_t hash_real(double value) {
  if (std::abs(value) < 0x1p63 && value == std::trunc(value)) return hash_integer(static_cast<int64_t>(value));
  return mixed(std::isnan(value) ? 1 : std::bit_cast<uint64_t>(value));
}

// A database keeps neither the order of keys nor the spelling of numbers.
uint64_t hash_json(const nlohmann::json& value) {
  if (value.is_number_float()) return hash_real(value.get<double>());
  if (value.is_number()) return hash_integer(value.get<int64_t>());
  if (!value.is_structured()) return value.is_null() ? 0 : hash_text(value.dump());
  uint64_t sum = value.is_array() ? 1 : 2;
  for (const auto& item : value.items()) sum += mixed(hash_text(item.key()) + hash_json(item.value()));
  return mixed(sum);
}

uint64_t hash_json_text(std::string_view text) {
  const nlohmann::json value = nlohmann::json::parse(text, nullptr, false);
  return value.is_discarded() ? hash_text(text) : hash_json(value);
}

uint64_t hash_number_text(std::string_view text) {
  const long double value = std::strtold(std::string(text).c_str(), nullptr);
  const auto rounded = static_cast<double>(value);
  return hash_real(rounded) +
         (std::isfinite(rounded) ? mixed(std::bit_cast<uint64_t>(static_cast<double>(value - rounded) + 0.0)) : 0);
}

ValueHashes hash_each(const arrow::Array& array, const auto& hash_row) {
  ValueHashes hashes(array.length());
  if (array.null_count() == 0) {
    for (int64_t row = 0; row < array.length(); ++row) hashes[row] = hash_row(row);
  } else if (array.null_count() < array.length()) {
    const auto hash_run = [&](int64_t first, int64_t count) {
      for (int64_t row = first; row < first + count; ++row) hashes[row] = hash_row(row);
    };
    arrow::internal::VisitSetBitRunsVoid(array.null_bitmap_data(), array.offset(), array.length(), hash_run);
  }
  return hashes;
}

template <class Number>
ValueHashes hash_numbers(const arrow::Array& array, const auto& hash) {
  return hash_each(array, [&, values = array.data()->GetValues<Number>(1)](int64_t row) { return hash(values[row]); });
}

template <class Array>
ValueHashes hash_texts(const arrow::Array& array, const auto& hash) {
  return hash_each(array, [&](int64_t row) { return hash(static_cast<const Array&>(array).GetView(row)); });
}

}  // namespace

uint64_t hash_text(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

class RowHasher::Pass {
 public:
  Pass(const SlotSet& ignored, SlotSet& seen, bool is_loose) : ignored_(ignored), seen_(seen), is_loose_(is_loose) {}

  // Null for a column that does not count.
  const Node* member(const Node& record, const std::string& name) const {
    const auto found = record.members.find(name);
    return found == record.members.end() || ignored_[found->second.slot] ? nullptr : &found->second;
  }

  // The weight is odd, so a change to one value always changes the sum, and a null adds nothing.
  void add(const Node& node, const arrow::Array& array, ValueHashes& sums) {
    if (array.null_count() == array.length()) return;
    const ValueHashes hashes = values(node, array);
    const uint64_t weight = node.seed | 1;
    uint64_t any = 0;
    for (size_t row = 0; row < hashes.size(); ++row) {
      any |= hashes[row];
      sums[row] += hashes[row] * weight;
    }
    if (any != 0) seen_[node.slot] = true;
  }

  // On this scale an error of rounding is about the same for every size of number.
  void add_loosely(const Node& node, const arrow::DoubleArray& array, Hashes& hashes) {
    const double weight = 1 + (static_cast<double>(node.seed >> 11) * 0x1p-53);
    for (int64_t row = 0; row < array.length(); ++row) {
      if (array.IsNull(row)) continue;
      seen_[node.slot] = true;
      const bool is_finite = std::isfinite(array.Value(row));
      hashes.contents[row] += mixed(node.seed + (is_finite ? 0 : hash_real(array.Value(row))));
      if (is_finite) hashes.numbers[row] += weight * std::asinh(array.Value(row));
    }
  }

 private:
  ValueHashes values(const Node& node, const arrow::Array& array) {
    switch (array.type_id()) {
      case arrow::Type::STRUCT:
        return records(node, static_cast<const arrow::StructArray&>(array));
      case arrow::Type::LIST:
      case arrow::Type::MAP:
        return collections(node, static_cast<const arrow::ListArray&>(array));
      case arrow::Type::STRING:
        if (node.form == Form::plain) break;
        return hash_texts<arrow::BinaryArray>(array, node.form == Form::json ? hash_json_text : hash_number_text);
      case arrow::Type::DOUBLE:
        if (!is_loose_) break;
        return hash_numbers<double>(array, [](double value) { return hash_real(static_cast<float>(value)); });
      default:
        break;
    }
    return hash_values(array);
  }

  ValueHashes records(const Node& node, const arrow::StructArray& array) {
    ValueHashes sums(array.length());
    for (int i = 0; i < array.num_fields(); ++i) {
      if (const Node* child = member(node, array.type()->field(i)->name())) add(*child, *array.field(i), sums);
    }
    return array.null_count() == 0 ? sums : hash_each(array, [&](int64_t row) { return sums[row]; });
  }

  ValueHashes collections(const Node& node, const arrow::ListArray& array) {
    if (array.null_count() == array.length()) return ValueHashes(array.length());
    const int32_t first = array.value_offset(0);
    const auto part = [&](const std::shared_ptr<arrow::Array>& all) {
      return all->Slice(first, array.value_offset(array.length()) - first);
    };
    const auto* map = array.type_id() == arrow::Type::MAP ? static_cast<const arrow::MapArray*>(&array) : nullptr;
    const ValueHashes keys = map ? values(node, *part(map->keys())) : ValueHashes();
    const ValueHashes items = values(node, *part(map ? map->items() : array.values()));
    return hash_each(array, [&](int64_t row) {
      uint64_t sum = 0;
      for (int32_t i = 0, at = array.value_offset(row) - first; i < array.value_length(row); ++i, ++at) {
        const uint64_t place = map ? keys[at] : is_loose_ ? 0 : i * kPresent;
        if (items[at] != 0) sum += mixed(items[at] + place);
      }
      return sum;
    });
  }

  const SlotSet& ignored_;
  SlotSet& seen_;
  bool is_loose_;
};

RowHasher::RowHasher(const TargetRows& target, bool is_loose) : is_loose_(is_loose) {
  add_members(root_, target.state.layout.columns, {}, target);
  for (const Field& field : target.fields()) {
    if (connectors::is_system_name(field.name)) add_node(root_, field, field.name, {}, target);
  }
  if (target.lake) add_earlier_names(target.lake->metadata);
}

RowHasher::Node& RowHasher::add_node(Node& parent, const Field& field, const std::string& key, const Slot& around,
                                     const TargetRows& target) {
  const auto inside = [](const std::string& path, const std::string& last) {
    return path.empty() ? last : std::format("{}.{}", path, last);
  };
  Slot slot{inside(around.key, key), inside(around.name, to_lower(field.name))};
  const size_t number = slot_by_key_.try_emplace(slot.key, slots_.size()).first->second;
  if (number == slots_.size()) slots_.push_back(std::move(slot));
  slots_[number].ids.push_back(field.id);
  const Form form = std::ranges::contains(target.sql.json, field.id)      ? Form::json
                    : std::ranges::contains(target.sql.numbers, field.id) ? Form::number
                                                                          : Form::plain;
  return parent.members[field.name] = {number, hash_text(slots_[number].key), form};
}

void RowHasher::add_members(Node& parent, const std::vector<Column>& columns, const Slot& around,
                            const TargetRows& target) {
  for (const Column& column : columns) {
    if (!column.is_stored()) continue;
    Node& node = add_node(parent, column.field, to_lower(column.source.text), around, target);
    add_members(node, column.leaf().children, Slot(slots_[node.slot]), target);
  }
}

// An earlier definition of a query gives a renamed column under the name that it had.
void RowHasher::add_earlier_names(const iceberg::TableMetadata& table) {
  for (const nlohmann::json& schema : table.document->value("schemas", nlohmann::json::array())) {
    for (const Field& earlier : iceberg::schema_from_json(schema)) {
      const auto current = std::ranges::find(table.schema, earlier.id, &Field::id);
      if (current != table.schema.end() && has_column(current->name) && !has_column(earlier.name))
        root_.members[earlier.name] = Node(root_.members.at(current->name));
    }
  }
}

RowHasher::SlotSet RowHasher::slots_where(const std::function<bool(const Slot&)>& test) const {
  return {std::from_range, slots_ | std::views::transform(test)};
}

RowHasher::Hashes RowHasher::hash(const arrow::RecordBatch& batch, const SlotSet& ignored, SlotSet& seen) const {
  Hashes hashes{ValueHashes(batch.num_rows()), std::vector<double>(batch.num_rows())};
  Pass pass(ignored, seen, is_loose_);
  for (int i = 0; i < batch.num_columns(); ++i) {
    const Node* node = pass.member(root_, batch.column_name(i));
    if (!node) continue;
    const std::shared_ptr<arrow::Array> column = batch.column(i);
    if (is_loose_ && column->type_id() == arrow::Type::DOUBLE) {
      pass.add_loosely(*node, static_cast<const arrow::DoubleArray&>(*column), hashes);
    } else {
      pass.add(*node, *column, hashes.contents);
    }
  }
  return hashes;
}

[[gnu::flatten]] std::vector<uint64_t> RowHasher::hash_values(const arrow::Array& values) {
  switch (values.type_id()) {
    case arrow::Type::BOOL:
      return hash_each(
          values, [&](int64_t row) { return mixed(2 + static_cast<const arrow::BooleanArray&>(values).Value(row)); });
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      return hash_numbers<int32_t>(values, hash_integer);
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      return hash_numbers<int64_t>(values, hash_integer);
    case arrow::Type::FLOAT:
      return hash_numbers<float>(values, hash_real);
    case arrow::Type::DOUBLE:
      return hash_numbers<double>(values, hash_real);
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return hash_texts<arrow::BinaryArray>(values, hash_text);
    case arrow::Type::DECIMAL128:
    case arrow::Type::FIXED_SIZE_BINARY:
      return hash_texts<arrow::FixedSizeBinaryArray>(values, hash_text);
    default:
      return ValueHashes(values.length());
  }
}

}  // namespace freshet::jobs

#include "formats/schema/column_match.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <map>
#include <span>

#include "formats/arrow_schema.h"
#include "formats/limits.h"
#include "formats/typed_values.h"

namespace freshet {
namespace {

using Data = std::shared_ptr<arrow::ArrayData>;
using ArrowId = arrow::Type::type;

template <class T>
std::span<const T> values_of(const arrow::ArrayData& array, int64_t extra = 0) {
  return {array.GetValues<T>(1), static_cast<size_t>(array.length + extra)};
}

bool holds_only_utf8(const arrow::ArrayData& array) {
  const std::span<const int32_t> offsets = values_of<int32_t>(array, 1);
  if (offsets.front() == offsets.back()) return true;
  const char* const text = array.GetValues<char>(2, 0);
  const std::string_view all(text + offsets.front(), text + offsets.back());
  uint8_t all_bits = 0;
  for (const char byte : all) all_bits |= byte;
  const auto cuts_character = [&](int32_t at) { return at < offsets.back() && (text[at] & 0xC0) == 0x80; };
  return all_bits < 0x80 || (is_utf8(all) && std::ranges::none_of(offsets, cuts_character));
}

// `convert(value, out)` returns whether the value has a place in the other type.
template <class From, class To>
Data converted(const arrow::ArrayData& array, const auto& convert) {
  const Data result = array.Copy();
  result->buffers[1] = unwrap(arrow::AllocateBuffer(array.length * int64_t{sizeof(To)}));
  auto* out = result->buffers[1]->mutable_data_as<To>();
  bool all_fit = true;
  for (const From value : values_of<From>(array)) all_fit &= convert(value, *out++);
  return all_fit ? result : nullptr;
}

template <class From, class To>
Data widened(const arrow::ArrayData& array) {
  return converted<From, To>(array, [](From value, To& out) {
    out = value;
    return true;
  });
}

Data in_microseconds(const arrow::ArrayData& array, arrow::TimeUnit::type unit) {
  if (unit == arrow::TimeUnit::MICRO) return array.Copy();
  const int64_t factor = unit == arrow::TimeUnit::SECOND ? 1'000'000 : 1'000;
  return converted<int64_t, int64_t>(array, [&](int64_t ticks, int64_t& micros) {
    if (unit != arrow::TimeUnit::NANO) return !__builtin_mul_overflow(ticks, factor, &micros);
    micros = (ticks / factor) - (ticks % factor < 0 ? 1 : 0);
    return true;
  });
}

bool has_declared_digits(const arrow::ArrayData& array, const Field& field) {
  const auto& type = static_cast<const arrow::DecimalType&>(*array.type);
  if (type.scale() != field.scale || type.precision() > field.precision) return false;
  Int128 bound = 1;
  for (int digit = 0; digit < type.precision(); ++digit) bound *= 10;
  for (int64_t at = 0; at < array.length; ++at) {
    Int128 value = 0;
    std::memcpy(&value, array.GetValues<char>(1) + (at * sizeof value), sizeof value);
    if (value >= bound || value <= -bound) return false;
  }
  return true;
}

// Sinks may look at a member alone, so it must not have a value where its record has none.
bool is_null_wherever(const arrow::ArrayData& member, const arrow::ArrayData& records) {
  if (records.GetNullCount() == 0) return true;
  return member.GetNullCount() > 0 &&
         arrow::internal::CountAndSetBits(member.buffers[0]->data(), member.offset, records.buffers[0]->data(),
                                          records.offset, member.length) == member.length - member.GetNullCount();
}

// Its functions give nothing where there is no match.
class Matcher {
 public:
  std::optional<arrow::ArrayDataVector> members(const arrow::ArrayData& records, const std::vector<Column>& columns,
                                                int depth) {
    std::map<SourceKey, std::vector<const Column*>> slots;
    for (const Column& column : columns) slots[column.slot()].push_back(&column);

    std::map<const Column*, Data> sources;
    for (const auto& [field, child] : std::views::zip(records.type->fields(), records.child_data)) {
      if (!spend(child->length)) return std::nullopt;
      if (child->GetNullCount() == child->length) continue;
      auto slot = slots.find({field->name()});
      if (slot == slots.end()) slot = slots.find(unpinned_slot(field->name()));
      if (slot == slots.end() || slot->second.size() > 1 || !slot->second[0]->is_stored()) return std::nullopt;
      if (child->length != records.length || !is_null_wherever(*child, records)) return std::nullopt;
      if (!sources.emplace(slot->second[0], child).second) return std::nullopt;
    }

    arrow::ArrayDataVector arrays;
    for (const Column& column : columns) {
      if (!column.is_stored()) continue;
      const auto source = sources.find(&column);
      arrays.push_back(source == sources.end() ? nulls(column, records.length)
                                               : values(*source->second, column, column, depth));
      if (!arrays.back()) return std::nullopt;
      if (column.field.required && arrays.back()->GetNullCount() > records.GetNullCount()) return std::nullopt;
    }
    return arrays;
  }

 private:
  // No record of the batch can then be past its own limit, and columns that the file lacks take little memory.
  bool spend(int64_t count) { return (spent_ += count) <= static_cast<int64_t>(limits::kRecordValues); }

  Data nulls(const Column& column, int64_t length) {
    constexpr int64_t kCostOfNull = 8;
    const Field field = column.to_field();
    int64_t fields = 1;
    for_each_field(field.children, [&](const Field&) { ++fields; });
    if (!spend(length * fields * kCostOfNull)) return nullptr;
    return unwrap(arrow::MakeArrayOfNull(arrow_type(field), length))->data();
  }

  // `member` is the column of a record that this one is, or is inside the lists and maps of.
  Data values(const arrow::ArrayData& array, const Column& column, const Column& member, int depth) {
    if (array.GetNullCount() == array.length) return nulls(column, array.length);
    const bool is_ordinary = column.role == Role::declared || column.role == Role::inferred;
    if (!is_ordinary || column.is_placeholder || column.capacity || array.offset != 0) return nullptr;
    Data result = column.field.is_nested() ? nested(array, column, member, depth + 1) : scalars(array, column, member);
    if (result) result->type = arrow_type(column.to_field());
    return result;
  }

  Data nested(const arrow::ArrayData& array, const Column& column, const Column& member, int depth) {
    const Type type = column.field.type;
    const ArrowId wanted = type == Type::record ? ArrowId::STRUCT : type == Type::list ? ArrowId::LIST : ArrowId::MAP;
    if (array.type->id() != wanted || depth > limits::kNestingDepth) return nullptr;
    Data result = array.Copy();
    if (type == Type::record) {
      std::optional<arrow::ArrayDataVector> arrays = members(array, column.children, depth);
      if (arrays) result->child_data = std::move(*arrays);
      return arrays ? result : nullptr;
    }

    arrow::ArrayData* holder = result.get();
    if (type == Type::map) {
      holder = (result->child_data[0] = array.child_data[0]->Copy()).get();
      holder->type = arrow_type(column.to_field())->field(0)->type();
      if (holder->offset != 0 || holder->child_data[0]->type->num_fields() > 0) return nullptr;
    }
    for (auto&& [part, part_column] : std::views::zip(holder->child_data, column.children)) {
      if (!spend(part->length) || (part_column.field.required && part->GetNullCount() > 0)) return nullptr;
      if (part = values(*part, part_column, member, depth); !part) return nullptr;
    }
    return result;
  }

  static Data scalars(const arrow::ArrayData& array, const Column& column, const Column& member) {
    const Type type = column.field.type;
    const auto same_if = [&](bool fits) { return fits ? array.Copy() : nullptr; };
    switch (array.type->id()) {
      case ArrowId::BOOL:
        return same_if(type == Type::boolean);
      case ArrowId::INT32:
        return type == Type::int64 ? widened<int32_t, int64_t>(array) : same_if(type == Type::int32);
      case ArrowId::INT64:
        return same_if(type == Type::int64 && (column.role == Role::declared || member.stays_integer ||
                                               std::ranges::all_of(values_of<int64_t>(array), is_exact_as_double)));
      case ArrowId::FLOAT:
        return type == Type::float64 ? widened<float, double>(array) : same_if(type == Type::float32);
      case ArrowId::DOUBLE:
        return same_if(type == Type::float64);
      case ArrowId::DECIMAL128:
        return same_if(type == Type::decimal && has_declared_digits(array, column.field));
      case ArrowId::STRING:
        return same_if(type == Type::string && holds_only_utf8(array));
      case ArrowId::BINARY:
        return same_if(type == Type::binary);
      case ArrowId::DATE32:
        return same_if(type == Type::date);
      case ArrowId::TIMESTAMP: {
        const auto& source = static_cast<const arrow::TimestampType&>(*array.type);
        const Type own = source.timezone().empty() ? Type::timestamp : Type::timestamptz;
        return type == own ? in_microseconds(array, source.unit()) : nullptr;
      }
      default:
        return nullptr;
    }
  }

  int64_t spent_ = 0;
};

}  // namespace

std::optional<arrow::ArrayVector> match_columns(const arrow::RecordBatch& batch, const Layout& layout) {
  const arrow::ArrayData records(arrow::struct_(batch.schema()->fields()), batch.num_rows(), {nullptr},
                                 batch.column_data(), /*null_count=*/0);
  return Matcher().members(records, layout.columns, 1).transform([](const arrow::ArrayDataVector& columns) {
    return arrow::ArrayVector(std::from_range, columns | std::views::transform(arrow::MakeArray));
  });
}

}  // namespace freshet

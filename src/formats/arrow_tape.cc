#include "formats/arrow_tape.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/util/float16.h>
#include <arrow/util/ree_util.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "formats/limits.h"

namespace freshet {
namespace {

using Append = std::function<Problem(Tape&, std::string_view, int64_t)>;
using TypeId = arrow::Type::type;

constexpr int64_t kMillisPerDay = 86'400'000;

template <class T>
const T& as(const auto& base) {
  return static_cast<const T&>(base);
}

bool is_uuid(const arrow::DataType& type) {
  return type.id() == TypeId::EXTENSION && as<arrow::ExtensionType>(type).extension_name() == "arrow.uuid";
}

Kind timestamp_kind(const arrow::DataType& type) {
  return as<arrow::TimestampType>(type).timezone().empty() ? Kind::timestamp : Kind::timestamptz;
}

// A tape's maps have scalar keys. Any other map is a list of records with a key and a value.
bool is_plain_map(const arrow::DataType& type) {
  return type.id() == TypeId::MAP && as<arrow::MapType>(type).key_type()->num_fields() == 0;
}

// `add(tape, key, value)` returns a problem, or nothing if there can be none.
template <class ArrayType>
Append scalars(const arrow::Array& array, auto add) {
  return [&typed = as<ArrayType>(array), add](Tape& tape, std::string_view key, int64_t row) -> Problem {
    if constexpr (std::is_void_v<decltype(add(tape, key, typed.GetView(row)))>) {
      add(tape, key, typed.GetView(row));
      return {};
    } else {
      return add(tape, key, typed.GetView(row));
    }
  };
}

template <class ArrayType>
Append integers(const arrow::Array& array, Kind kind = Kind::integer) {
  return scalars<ArrayType>(array,
                            [kind](Tape& tape, std::string_view key, int64_t n) { tape.add_integer(kind, key, n); });
}

template <class ArrayType>
Append ticks(const arrow::Array& array, Kind kind) {
  constexpr std::array<int64_t, 4> kPerSecond = {1, 1'000, 1'000'000, 1'000'000'000};
  const int64_t per_second = kPerSecond[as<typename ArrayType::TypeClass>(*array.type()).unit()];
  return scalars<ArrayType>(
      array, [=](Tape& tape, std::string_view key, int64_t n) { return add_ticks(tape, kind, key, n, per_second); });
}

Append decimals(const arrow::Array& array) {
  const auto& type = as<arrow::DecimalType>(*array.type());
  return scalars<arrow::FixedSizeBinaryArray>(array, [&type](Tape& tape, std::string_view key, std::string_view bytes) {
    std::array<char, 32> big_endian{};
    std::ranges::reverse_copy(bytes, big_endian.begin());
    return add_decimal(tape, key, {big_endian.data(), bytes.size()}, type.precision(), type.scale());
  });
}

void add_unsigned(Tape& tape, std::string_view key, uint64_t value) {
  if (value <= INT64_MAX) return tape.add_integer(Kind::integer, key, static_cast<int64_t>(value));
  tape.add_text(Kind::huge_number, key, tape.keep(std::to_string(value)));
}

void add_real(Tape& tape, std::string_view key, double value) { tape.add_real(key, value); }

void add_half(Tape& tape, std::string_view key, uint16_t bits) {
  tape.add_real(key, arrow::util::Float16::FromBits(bits).ToDouble());
}

void add_binary(Tape& tape, std::string_view key, std::string_view bytes) { tape.add_text(Kind::binary, key, bytes); }

// ASCII is UTF-8 wherever it is cut, so one look at all the bytes mostly spares that at each value.
Append strings(const arrow::StringArray& array) {
  if (array.length() == 0) return scalars<arrow::StringArray>(array, add_string);
  const std::span bytes(array.raw_data() + array.value_offset(0), static_cast<size_t>(array.total_values_length()));
  uint8_t all_bits = 0;
  for (const uint8_t byte : bytes) all_bits |= byte;
  if (all_bits >= 0x80) return scalars<arrow::StringArray>(array, add_string);
  return scalars<arrow::StringArray>(
      array, [](Tape& tape, std::string_view key, std::string_view text) { tape.add_text(Kind::string, key, text); });
}

Problem add_date_in_millis(Tape& tape, std::string_view key, int64_t millis) {
  const int64_t days = millis / kMillisPerDay - (millis % kMillisPerDay < 0 ? 1 : 0);
  tape.add_integer(Kind::date, key, days);
  return days == static_cast<int32_t>(days) ? "" : "A date is too far from 1970.";
}

std::vector<ArrowValues> fields_of(const auto& array, int depth) {
  std::vector<ArrowValues> fields;
  fields.reserve(array.num_fields());
  for (int i = 0; i < array.num_fields(); ++i) fields.emplace_back(array.field(i), depth);
  return fields;
}

Append records(const arrow::StructArray& array, int depth) {
  return [&names = array.type()->fields(), members = fields_of(array, depth)](Tape& tape, std::string_view key,
                                                                              int64_t row) -> Problem {
    const size_t opened = tape.open(Kind::record, key);
    for (size_t i = 0; i < members.size(); ++i) {
      if (const Problem problem = members[i].append(tape, names[i]->name(), row); !problem.empty()) return problem;
    }
    tape.close(opened);
    return {};
  };
}

// Each item is a value from each of `parts`: a list has one part, and a map has its keys and its values.
template <class ArrayType>
Append sequences(const ArrayType& array, Kind kind, std::vector<ArrowValues> parts) {
  return [&array, kind, parts = std::move(parts)](Tape& tape, std::string_view key, int64_t row) -> Problem {
    const size_t opened = tape.open(kind, key);
    const int64_t first = array.value_offset(row);
    for (int64_t item = first; item < first + array.value_length(row); ++item) {
      const size_t start = tape.size();
      if (start - opened > limits::kRecordValues) refuse_too_many_values();
      for (const ArrowValues& part : parts) {
        if (const Problem problem = part.append(tape, {}, item); !problem.empty()) return problem;
      }
      if (kind == Kind::map && tape[start].kind == Kind::null) return "A key of a map is null.";
    }
    tape.close(opened);
    return {};
  };
}

template <class ArrayType>
Append lists(const arrow::Array& array, int depth) {
  return sequences(as<ArrayType>(array), Kind::list, {ArrowValues(as<ArrayType>(array).values(), depth)});
}

Append nested(const arrow::Array& array, int depth) {
  if (depth > limits::kNestingDepth) return [](Tape&, std::string_view, int64_t) { return nested_too_deeply(); };
  if (is_plain_map(*array.type())) {
    const auto& maps = as<arrow::ListArray>(array);
    return sequences(maps, Kind::map, fields_of(as<arrow::StructArray>(*maps.values()), depth));
  }
  switch (array.type_id()) {
    case TypeId::STRUCT:
      return records(as<arrow::StructArray>(array), depth);
    case TypeId::LARGE_LIST:
      return lists<arrow::LargeListArray>(array, depth);
    case TypeId::LIST_VIEW:
      return lists<arrow::ListViewArray>(array, depth);
    case TypeId::LARGE_LIST_VIEW:
      return lists<arrow::LargeListViewArray>(array, depth);
    case TypeId::FIXED_SIZE_LIST:
      return lists<arrow::FixedSizeListArray>(array, depth);
    default:
      return lists<arrow::ListArray>(array, depth);
  }
}

Append unions(const arrow::UnionArray& array, int depth) {
  return [&array, branches = fields_of(array, depth)](Tape& tape, std::string_view key, int64_t row) {
    const bool dense = array.mode() == arrow::UnionMode::DENSE;
    return branches[array.child_id(row)].append(tape, key,
                                                dense ? as<arrow::DenseUnionArray>(array).value_offset(row) : row);
  };
}

// For an array whose values lie in another, at `index_of(row)`.
Append indirect(std::shared_ptr<arrow::Array> target, int depth, const auto& index_of) {
  return [values = ArrowValues(std::move(target), depth), index_of](Tape& tape, std::string_view key, int64_t row) {
    return values.append(tape, key, index_of(row));
  };
}

Append appender(const arrow::Array& array, int depth) {
  switch (array.type_id()) {
    case TypeId::NA:
      return {};
    case TypeId::BOOL:
      return integers<arrow::BooleanArray>(array, Kind::boolean);
    case TypeId::INT8:
      return integers<arrow::Int8Array>(array);
    case TypeId::INT16:
      return integers<arrow::Int16Array>(array);
    case TypeId::INT32:
      return integers<arrow::Int32Array>(array);
    case TypeId::INT64:
      return integers<arrow::Int64Array>(array);
    case TypeId::UINT8:
      return integers<arrow::UInt8Array>(array);
    case TypeId::UINT16:
      return integers<arrow::UInt16Array>(array);
    case TypeId::UINT32:
      return integers<arrow::UInt32Array>(array);
    case TypeId::UINT64:
      return scalars<arrow::UInt64Array>(array, add_unsigned);
    case TypeId::DURATION:
      return integers<arrow::DurationArray>(array);
    case TypeId::HALF_FLOAT:
      return scalars<arrow::HalfFloatArray>(array, add_half);
    case TypeId::FLOAT:
      return scalars<arrow::FloatArray>(array, add_real);
    case TypeId::DOUBLE:
      return scalars<arrow::DoubleArray>(array, add_real);
    case TypeId::DECIMAL32:
    case TypeId::DECIMAL64:
    case TypeId::DECIMAL128:
    case TypeId::DECIMAL256:
      return decimals(array);
    case TypeId::STRING:
      return strings(as<arrow::StringArray>(array));
    case TypeId::LARGE_STRING:
      return scalars<arrow::LargeStringArray>(array, add_string);
    case TypeId::STRING_VIEW:
      return scalars<arrow::StringViewArray>(array, add_string);
    case TypeId::BINARY:
      return scalars<arrow::BinaryArray>(array, add_binary);
    case TypeId::LARGE_BINARY:
      return scalars<arrow::LargeBinaryArray>(array, add_binary);
    case TypeId::BINARY_VIEW:
      return scalars<arrow::BinaryViewArray>(array, add_binary);
    case TypeId::FIXED_SIZE_BINARY:
      return scalars<arrow::FixedSizeBinaryArray>(array, add_binary);
    case TypeId::DATE32:
      return integers<arrow::Date32Array>(array, Kind::date);
    case TypeId::DATE64:
      return scalars<arrow::Date64Array>(array, add_date_in_millis);
    case TypeId::TIME32:
      return ticks<arrow::Time32Array>(array, Kind::time);
    case TypeId::TIME64:
      return ticks<arrow::Time64Array>(array, Kind::time);
    case TypeId::TIMESTAMP:
      return ticks<arrow::TimestampArray>(array, timestamp_kind(*array.type()));
    case TypeId::SPARSE_UNION:
    case TypeId::DENSE_UNION:
      return unions(as<arrow::UnionArray>(array), depth);
    case TypeId::DICTIONARY: {
      const auto& encoded = as<arrow::DictionaryArray>(array);
      return indirect(encoded.dictionary(), depth, [&encoded](int64_t row) {
        const int64_t index = encoded.GetValueIndex(row);
        if (index < 0 || index >= encoded.dictionary()->length()) refuse("A dictionary of values is damaged.");
        return index;
      });
    }
    case TypeId::RUN_END_ENCODED:
      return indirect(as<arrow::RunEndEncodedArray>(array).values(), depth,
                      [runs = arrow::ArraySpan(*array.data())](int64_t row) {
                        return arrow::ree_util::FindPhysicalIndex(runs, row, runs.offset);
                      });
    case TypeId::EXTENSION: {
      const auto& storage = as<arrow::ExtensionArray>(array).storage();
      if (is_uuid(*array.type())) return scalars<arrow::FixedSizeBinaryArray>(*storage, add_uuid);
      return indirect(storage, depth, [](int64_t row) { return row; });
    }
    default:
      if (arrow::is_nested(array.type_id())) return nested(array, depth + 1);
      refuse("Values of the type {} cannot be stored. Cast them to text or a number.", array.type()->ToString());
  }
}

Kind scalar_kind(const arrow::DataType& type) {
  const TypeId id = type.id();
  if (id == TypeId::BOOL) return Kind::boolean;
  if (arrow::is_integer(id) || id == TypeId::DURATION) return Kind::integer;
  if (arrow::is_floating(id)) return Kind::real;
  if (arrow::is_string(id) || id == TypeId::STRING_VIEW) return Kind::string;
  if (arrow::is_binary(id) || id == TypeId::BINARY_VIEW || id == TypeId::FIXED_SIZE_BINARY) return Kind::binary;
  if (id == TypeId::DATE32 || id == TypeId::DATE64) return Kind::date;
  if (id == TypeId::TIME32 || id == TypeId::TIME64) return Kind::time;
  return id == TypeId::TIMESTAMP ? timestamp_kind(type) : Kind::null;
}

// The type whose values stand for those of a wrapper, or nothing if this is not one.
const arrow::DataType* unwrapped(const arrow::DataType& type) {
  if (type.id() == TypeId::EXTENSION) return as<arrow::ExtensionType>(type).storage_type().get();
  if (type.id() == TypeId::DICTIONARY) return as<arrow::DictionaryType>(type).value_type().get();
  if (type.id() == TypeId::RUN_END_ENCODED) return as<arrow::RunEndEncodedType>(type).value_type().get();
  if (!arrow::is_union(type.id())) return nullptr;
  for (const auto& branch : type.fields()) {
    if (branch->type()->id() != TypeId::NA) return branch->type().get();
  }
  return arrow::null().get();
}

}  // namespace

ArrowValues::ArrowValues(std::shared_ptr<arrow::Array> array, int depth)
    : array_(std::move(array)), has_nulls_(array_->null_count() > 0), append_present_(appender(*array_, depth)) {}

Problem ArrowValues::append(Tape& tape, std::string_view key, int64_t row) const {
  if (!has_nulls_ || !array_->IsNull(row)) return append_present_(tape, key, row);
  tape.add(Kind::null, key);
  return {};
}

void append_prototype(Tape& tape, std::string_view key, const arrow::DataType& type, int depth) {
  if (is_uuid(type)) return tape.add_text(Kind::string, key, "");
  if (const arrow::DataType* inner = unwrapped(type)) return append_prototype(tape, key, *inner, depth);
  if (arrow::is_decimal(type.id())) {
    add_decimal(tape, key, {}, as<arrow::DecimalType>(type).precision(), as<arrow::DecimalType>(type).scale());
    return;
  }
  if (!arrow::is_nested(type.id()) || depth >= limits::kNestingDepth) {
    const Kind kind = scalar_kind(type);
    if (kind == Kind::string || kind == Kind::binary) return tape.add_text(kind, key, "");
    return kind == Kind::real ? tape.add_real(key, 0) : tape.add_integer(kind, key, 0);
  }
  const bool is_record = type.id() == TypeId::STRUCT;
  const bool is_map = is_plain_map(type);
  const size_t opened = tape.open(is_record ? Kind::record : is_map ? Kind::map : Kind::list, key);
  for (const auto& field : (is_map ? *type.field(0)->type() : type).fields()) {
    append_prototype(tape, is_record ? std::string_view(field->name()) : "", *field->type(), depth + 1);
  }
  tape.close(opened);
}

}  // namespace freshet

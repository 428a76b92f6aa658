#include "hudi/ordering.h"

#include <arrow/record_batch.h>
#include <arrow/util/decimal.h>

#include "base/text.h"
#include "hudi/avro_rows.h"
#include "hudi/big_endian.h"
#include "hudi/columns.h"

namespace freshet::hudi {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr int32_t kWrappedDecimalScale = 15;

// The branches of a delete's ordering value.
enum Wrapper : uint8_t {
  kNone,
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBytes,
  kString,
  kDate,
  kDecimal,
  kTime,
  kMicros,
  kArray
};

void append_integer(OrderingValue& out, int64_t value) { append_big_endian(out += 'i', value ^ kSignBit); }

void append_real(OrderingValue& out, double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  append_big_endian(out += 'r', (bits & kSignBit) != 0 ? ~bits : bits | kSignBit);
}

void append_decimal(OrderingValue& out, const arrow::Decimal128& value) {
  append_big_endian(out += 'd', value.high_bits() ^ kSignBit);
  append_big_endian(out, value.low_bits());
}

void append_text(OrderingValue& out, std::string_view text) { out.append("s").append(text).push_back('\0'); }

void append_value(OrderingValue& out, const arrow::Array& column, int64_t row) {
  const auto value = [&]<class T>(T) { return column.data()->GetValues<T>(1)[row]; };
  switch (column.type_id()) {
    case arrow::Type::BOOL:
      return append_integer(out, static_cast<const arrow::BooleanArray&>(column).Value(row) ? 1 : 0);
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      return append_integer(out, value(int32_t()));
    case arrow::Type::FLOAT:
      return append_real(out, value(float()));
    case arrow::Type::DOUBLE:
      return append_real(out, value(double()));
    case arrow::Type::DECIMAL128:
      return append_decimal(out, arrow::Decimal128(static_cast<const arrow::Decimal128Array&>(column).Value(row)));
    case arrow::Type::FIXED_SIZE_BINARY:
      return append_text(out, static_cast<const arrow::FixedSizeBinaryArray&>(column).GetView(row));
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return append_text(out, static_cast<const arrow::BinaryArray&>(column).GetView(row));
    default:
      return append_integer(out, value(int64_t()));
  }
}

// A long is in the ticks of its column, and batches have microseconds.
int64_t micros_per_tick_of(const Schema& schema, std::string_view name) {
  for (const avro::Member& member : schema.stored->root().members) {
    const int64_t ticks = without_null(*member.type).ticks_per_second;
    if (ticks > 0 && equals_ignoring_case(member.name, name)) return 1'000'000 / ticks;
  }
  return 1;
}

void append_wrapped(OrderingValue& out, int64_t wrapper, avro::Decoder& in, const Schema& schema,
                    std::string_view name) {
  switch (wrapper) {
    case kNone:
      return;
    case kBoolean:
      return append_integer(out, in.read_boolean() ? 1 : 0);
    case kLong:
      return append_integer(out, read_micros(in, micros_per_tick_of(schema, name)));
    case kInt:
    case kDate:
    case kTime:
    case kMicros:
    case kArray:  // Inside an array, that branch is a date.
      return append_integer(out, in.read_long());
    case kFloat:
      return append_real(out, in.read_float());
    case kDouble:
      return append_real(out, in.read_double());
    case kBytes:
    case kString:
      return append_text(out, in.read_bytes());
    case kDecimal: {
      const std::string_view bytes = in.read_bytes();
      const auto value = unwrap(arrow::Decimal128::FromBigEndian(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                                 static_cast<int32_t>(bytes.size())),
                                ErrorKind::user);
      const Field* field = schema.find(name);
      return append_decimal(
          out,
          unwrap(value.Rescale(kWrappedDecimalScale, field ? field->scale : kWrappedDecimalScale), ErrorKind::user));
    }
    default:
      refuse("a delete has an ordering value of the unknown kind {}.", wrapper);
  }
}

}  // namespace

std::vector<FieldId> ordering_fields(const Config& config, const Schema& schema) {
  std::vector<FieldId> ids;
  for (const std::string& name : config.ordering_fields) {
    // Writers name `ts` by default, whether or not there is one.
    if (const Field* field = schema.find(name); field && !field->is_nested()) ids.push_back(field->id);
  }
  return ids;
}

OrderingColumns::OrderingColumns(const arrow::RecordBatch& batch, const Fields& fields,
                                 const std::vector<FieldId>& ids) {
  for (const FieldId id : ids) columns_.push_back(column_of(batch, fields, id));
}

OrderingValue OrderingColumns::at(int64_t row) const {
  OrderingValue value;
  for (const std::shared_ptr<arrow::Array>& column : columns_) {
    if (column->IsNull(row)) return {};
    append_value(value, *column, row);
  }
  return value;
}

OrderingValue read_delete_ordering(avro::Decoder& in, const Config& config, const Schema& schema) {
  const auto name = [&](size_t index) {
    return index < config.ordering_fields.size() ? config.ordering_fields[index] : "";
  };
  OrderingValue value;
  const int64_t wrapper = in.read_long();
  if (wrapper == kInt) {
    if (const int64_t number = in.read_long(); number != 0) append_integer(value, number);
  } else if (wrapper != kArray) {
    append_wrapped(value, wrapper, in, schema, name(0));
  } else if (in.read_index(2) == 1) {
    for (size_t index = 0; uint64_t count = in.read_count();) {
      for (; count > 0; --count) append_wrapped(value, in.read_long(), in, schema, name(index++));
    }
  }
  return config.ordering_fields.empty() ? OrderingValue() : value;
}

}  // namespace freshet::hudi

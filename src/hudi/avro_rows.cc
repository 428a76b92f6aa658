#include "hudi/avro_rows.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <arrow/util/decimal.h>

#include "formats/avro/walk.h"
#include "hudi/schema.h"

namespace freshet::hudi {
namespace {

using Avro = avro::Type;

constexpr int64_t kMicrosPerSecond = 1'000'000;

int64_t micros_per_tick(const avro::Node& type) {
  return type.ticks_per_second == 0 ? 1 : kMicrosPerSecond / type.ticks_per_second;
}

// Calls `read_item` for each item of an array or map.
void read_items(avro::Decoder& in, const auto& read_item) {
  while (uint64_t count = in.read_count()) {
    if (count > in.remaining()) avro::refuse_damaged("a list has more items than bytes");
    for (; count > 0; --count) read_item();
  }
}

void skip_value(const avro::Node& type, avro::Decoder& in, avro::Walk& walk, int depth) {
  walk.step(depth);
  switch (type.type) {
    case Avro::null:
      return;
    case Avro::boolean:
    case Avro::int32:
    case Avro::int64:
    case Avro::enumeration:
      return void(in.read_long());
    case Avro::float32:
      return void(in.read_float());
    case Avro::float64:
      return void(in.read_double());
    case Avro::bytes:
    case Avro::string:
      return void(in.read_bytes());
    case Avro::fixed:
      return void(in.read_fixed(type.size));
    case Avro::choice:
      return skip_value(*type.branches[in.read_index(type.branches.size())], in, walk, depth + 1);
    case Avro::record:
      for (const avro::Member& member : type.members) skip_value(*member.type, in, walk, depth + 1);
      return;
    case Avro::array:
    case Avro::map:
      read_items(in, [&] {
        if (type.type == Avro::map) in.read_bytes();
        skip_value(*type.item, in, walk, depth + 1);
      });
  }
}

bool can_fill(const avro::Node& type, const Field& field) {
  const bool is_integer = type.type == Avro::int32 || type.type == Avro::int64;
  const bool is_text = type.type == Avro::string || type.type == Avro::bytes || type.type == Avro::enumeration;
  switch (field.type) {
    case Type::boolean:
      return type.type == Avro::boolean;
    case Type::int32:
    case Type::date:
      return type.type == Avro::int32;
    case Type::int64:
    case Type::time:
    case Type::timestamp:
    case Type::timestamptz:
      return is_integer && type.ticks_per_second <= kMicrosPerSecond;
    case Type::float32:
    case Type::float64:
      return is_integer || type.type == Avro::float32 || (type.type == Avro::float64 && field.type == Type::float64);
    case Type::decimal:
      return type.logical == avro::Logical::decimal && type.scale <= field.scale;
    case Type::string:
      return is_text || (is_integer && type.logical == avro::Logical::none);
    case Type::binary:
      return is_text;
    case Type::uuid:
    case Type::fixed:
      return type.type == Avro::fixed && type.size == field.precision;
    case Type::record:
      return type.type == Avro::record;
    case Type::list:
      return type.type == Avro::array;
    case Type::map:
      return type.type == Avro::map;
  }
  std::unreachable();
}

void encode_decimal(const avro::Node& type, const arrow::Decimal128& value, avro::Encoder& out) {
  const std::array<uint8_t, 16> little = value.ToBytes();
  std::string big(std::max(0, type.size - 16), value.IsNegative() ? '\xff' : '\0');
  big.append(little.rbegin(), little.rend());
  type.type == Avro::fixed ? out.write_fixed(std::string_view(big).substr(big.size() - type.size))
                           : out.write_bytes(big);
}

void encode_text(const avro::Node& type, std::string_view text, avro::Encoder& out) {
  if (type.type != Avro::enumeration) return out.write_bytes(text);
  const auto symbol = std::ranges::find(type.symbols, text);
  if (symbol == type.symbols.end()) refuse("A value is not among those that the enum {} allows.", type.name);
  out.write_long(symbol - type.symbols.begin());
}

template <class List>
void encode_items(const avro::Node& type, const List& list, int64_t row, avro::Encoder& out) {
  const int64_t count = list.value_length(row);
  if (count > 0) out.write_long(count);
  for (int64_t item = list.value_offset(row); item < list.value_offset(row) + count; ++item) {
    if constexpr (std::same_as<List, arrow::MapArray>) {
      out.write_bytes(static_cast<const arrow::StringArray&>(*list.keys()).GetView(item));
      encode_value(*type.item, *list.items(), item, out);
    } else {
      encode_value(*type.item, *list.values(), item, out);
    }
  }
  out.write_long(0);
}

}  // namespace

// Reads one value of the writer's type into a builder, or past it if there is none.
struct RowDecoder::Step {
  explicit Step(const avro::Node& written) : whole(&written) {}

  Step(const avro::Node& written, const Field& wanted, arrow::ArrayBuilder& into)
      : whole(&written), type(&without_null(written)), builder(&into), kind(wanted.type), scale(wanted.scale) {
    if (type->type == Avro::null) return;
    if (!can_fill(*type, wanted)) refuse("its column {} cannot be read as {}.", wanted.name, type_name(wanted));
    if (kind == Type::list)
      inner.emplace_back(*type->item, wanted.children[0], *as<arrow::ListBuilder>().value_builder());
    if (kind == Type::map) inner.emplace_back(*type->item, wanted.children[1], *as<arrow::MapBuilder>().item_builder());
    if (kind != Type::record) return;
    for (int i = 0; i < into.num_children(); ++i) absent.push_back(into.child(i));
    for (const avro::Member& member : type->members) {
      const Field* field = find_field(wanted.children, member.name);
      arrow::ArrayBuilder* child = field ? into.child(static_cast<int>(field - wanted.children.data())) : nullptr;
      std::erase(absent, child) > 0 ? inner.emplace_back(*member.type, *field, *child)
                                    : inner.emplace_back(*member.type);
    }
  }

  template <class Builder>
  Builder& as() const {
    return static_cast<Builder&>(*builder);
  }

  void read(avro::Decoder& in) const {
    if (!builder) {
      avro::Walk walk(in);
      return skip_value(*whole, in, walk, 0);
    }
    const avro::Node* chosen = whole == type ? type : whole->branches[in.read_index(whole->branches.size())];
    check(chosen->type == Avro::null ? builder->AppendNull() : append(in));
  }

  double read_real(avro::Decoder& in) const {
    if (type->type == Avro::float64) return in.read_double();
    return type->type == Avro::float32 ? in.read_float() : static_cast<double>(in.read_long());
  }

  arrow::Status append_text(avro::Decoder& in) const {
    auto& text = as<arrow::BinaryBuilder>();
    if (type->type == Avro::string || type->type == Avro::bytes) return text.Append(in.read_bytes());
    if (type->type == Avro::enumeration) return text.Append(type->symbols[in.read_index(type->symbols.size())]);
    return text.Append(std::to_string(in.read_long()));
  }

  arrow::Status append_decimal(avro::Decoder& in) const {
    std::string_view bytes = type->type == Avro::fixed ? in.read_fixed(type->size) : in.read_bytes();
    if (bytes.size() > 16) bytes.remove_prefix(bytes.size() - 16);
    const auto value = arrow::Decimal128::FromBigEndian(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                        static_cast<int32_t>(bytes.size()));
    return as<arrow::Decimal128Builder>().Append(unwrap(value, ErrorKind::user).IncreaseScaleBy(scale - type->scale));
  }

  arrow::Status append(avro::Decoder& in) const {
    switch (kind) {
      case Type::boolean:
        return as<arrow::BooleanBuilder>().Append(in.read_boolean());
      case Type::int32:
        return as<arrow::Int32Builder>().Append(in.read_int());
      case Type::date:
        return as<arrow::Date32Builder>().Append(in.read_int());
      case Type::int64:
        return as<arrow::Int64Builder>().Append(in.read_long());
      case Type::time:
        return as<arrow::Time64Builder>().Append(read_micros(in, micros_per_tick(*type)));
      case Type::timestamp:
      case Type::timestamptz:
        return as<arrow::TimestampBuilder>().Append(read_micros(in, micros_per_tick(*type)));
      case Type::float32:
        return as<arrow::FloatBuilder>().Append(static_cast<float>(read_real(in)));
      case Type::float64:
        return as<arrow::DoubleBuilder>().Append(read_real(in));
      case Type::decimal:
        return append_decimal(in);
      case Type::string:
      case Type::binary:
        return append_text(in);
      case Type::uuid:
      case Type::fixed:
        return as<arrow::FixedSizeBinaryBuilder>().Append(in.read_fixed(type->size));
      case Type::record:
        for (const Step& member : inner) member.read(in);
        for (arrow::ArrayBuilder* member : absent) check(member->AppendNull());
        return as<arrow::StructBuilder>().Append();
      case Type::list:
        check(as<arrow::ListBuilder>().Append());
        read_items(in, [&] { inner[0].read(in); });
        return {};
      case Type::map:
        check(as<arrow::MapBuilder>().Append());
        read_items(in, [&] {
          check(static_cast<arrow::StringBuilder*>(as<arrow::MapBuilder>().key_builder())->Append(in.read_bytes()));
          inner[0].read(in);
        });
        return {};
    }
    std::unreachable();
  }

  const avro::Node* whole;
  const avro::Node* type = nullptr;
  arrow::ArrayBuilder* builder = nullptr;
  Type kind{};
  int32_t scale = 0;
  std::vector<Step> inner;
  std::vector<arrow::ArrayBuilder*> absent;
};

RowDecoder::RowDecoder(const avro::Node& record, const Fields& projection) : schema_(arrow_schema(projection)) {
  const Field row{.type = Type::record, .children = projection};
  builder_ = unwrap(arrow::MakeBuilder(arrow_type(row)));
  root_ = std::make_unique<Step>(record, row, *builder_);
}

RowDecoder::~RowDecoder() = default;

void RowDecoder::add(std::string_view datum) {
  avro::Decoder in(datum);
  root_->read(in);
  if (in.remaining() > 0) avro::refuse_damaged("a record is longer than its schema says");
}

Batch RowDecoder::flush() {
  const std::shared_ptr<arrow::Array> rows = unwrap(builder_->Finish());
  // A log has no checksums, and what comes after takes text, decimals and times to be valid.
  if (!rows->ValidateFull().ok()) avro::refuse_damaged("a value is not among those that its type allows");
  return arrow::RecordBatch::Make(schema_, rows->length(), rows->data()->child_data);
}

int64_t read_micros(avro::Decoder& in, int64_t micros_per_tick) {
  int64_t micros = 0;
  if (__builtin_mul_overflow(in.read_long(), micros_per_tick, &micros))
    refuse("a time is too far from 1970 to be counted in microseconds.");
  return micros;
}

void encode_value(const avro::Node& type, const arrow::Array& column, int64_t row, avro::Encoder& out) {
  if (type.type == Avro::choice) {
    const auto branch = std::ranges::find_if(
        type.branches, [&](const avro::Node* each) { return (each->type == Avro::null) == column.IsNull(row); });
    if (branch == type.branches.end()) refuse("A required column has no value.");
    out.write_long(branch - type.branches.begin());
    return encode_value(**branch, column, row, out);
  }
  if (type.type == Avro::null) return;
  if (column.IsNull(row)) refuse("A required column has no value.");
  const auto value = [&]<class T>(T) { return column.data()->GetValues<T>(1)[row]; };
  switch (column.type_id()) {
    case arrow::Type::BOOL:
      return out.write_boolean(static_cast<const arrow::BooleanArray&>(column).Value(row));
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      return out.write_long(value(int32_t()));
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      if (value(int64_t()) % micros_per_tick(type) != 0)
        refuse("A time has more digits than its column's milliseconds.");
      return out.write_long(value(int64_t()) / micros_per_tick(type));
    case arrow::Type::FLOAT:
      return out.write_float(value(float()));
    case arrow::Type::DOUBLE:
      return out.write_double(value(double()));
    case arrow::Type::DECIMAL128:
      return encode_decimal(type, arrow::Decimal128(static_cast<const arrow::Decimal128Array&>(column).Value(row)),
                            out);
    case arrow::Type::FIXED_SIZE_BINARY:
      return out.write_fixed(static_cast<const arrow::FixedSizeBinaryArray&>(column).GetView(row));
    case arrow::Type::STRUCT:
      for (int i = 0; i < std::ssize(type.members); ++i)
        encode_value(*type.members[i].type, *static_cast<const arrow::StructArray&>(column).field(i), row, out);
      return;
    case arrow::Type::LIST:
      return encode_items(type, static_cast<const arrow::ListArray&>(column), row, out);
    case arrow::Type::MAP:
      return encode_items(type, static_cast<const arrow::MapArray&>(column), row, out);
    default:
      return encode_text(type, static_cast<const arrow::BinaryArray&>(column).GetView(row), out);
  }
}

}  // namespace freshet::hudi

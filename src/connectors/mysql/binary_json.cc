#include "connectors/mysql/binary_json.h"

#include <arrow/util/base64.h>

#include <bit>
#include <cmath>

#include "connectors/mysql/column_types.h"
#include "connectors/mysql/packed_values.h"
#include "connectors/mysql/wire.h"

namespace freshet::connectors::mysql {
namespace {

enum class JsonTag : uint8_t {
  small_object,
  large_object,
  small_array,
  large_array,
  literal,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  real,
  string,
  opaque = 15,  // A value of one of SQL's types.
};

// The server allows 100.
constexpr int kDeepestJson = 200;
// No byte of a document takes more as text, unless offsets lead to it more than once.
constexpr size_t kMostTextPerByte = 16;

// What is left for a value.
struct Room {
  int levels = kDeepestJson;
  size_t text_end = 0;  // The size that the output may reach.
};

void append_tagged(std::string& out, JsonTag tag, Wire value, Room room);

// Its length has seven bits in each byte.
std::string_view take_sized(Wire& value) {
  uint64_t size = 0;
  for (int shift = 0; shift < 35; shift += 7) {
    const uint8_t byte = value.byte();
    size |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value.take(size);
  }
  raise_malformed();
}

void append_quoted(std::string& out, std::string_view text) {
  constexpr std::string_view kNamed = "\"\\\b\f\n\r\t";
  out += '"';
  for (const char c : text) {
    if (static_cast<uint8_t>(c) >= 0x20 && c != '"' && c != '\\') {
      out += c;
    } else if (kNamed.contains(c)) {
      (out += '\\') += "\"\\bfnrt"[kNamed.find(c)];
    } else {
      out += std::format("\\u{:04x}", static_cast<int>(c));
    }
  }
  out += '"';
}

// The shortest digits, with an exponent only for a number that is far from 1, and never like an integer.
void append_real(std::string& out, double number) {
  constexpr int kMostZeros = 15;
  if (!std::isfinite(number)) raise_malformed();
  std::array<char, 32> buffer;
  const std::string_view scientific(
      buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::scientific).ptr);
  const std::string_view mantissa = scientific.substr(0, scientific.find('e'));
  const int exponent = std::stoi(std::string(scientific.substr(mantissa.size() + 1)));
  std::string digits(mantissa);
  std::erase_if(digits, [](char c) { return c == '-' || c == '.'; });
  const int whole_digits = exponent + 1;
  const bool has_fraction = std::ssize(digits) > whole_digits;
  if (exponent < -kMostZeros || (exponent >= kMostZeros && !has_fraction)) {
    out += std::format("{}e{}", mantissa, exponent);
    return;
  }
  if (mantissa.starts_with('-')) out += '-';
  if (whole_digits <= 0) {
    out.append("0.").append(-whole_digits, '0').append(digits);
  } else {
    if (!has_fraction) digits.resize(whole_digits + 1, '0');
    out += digits.insert(whole_digits, ".");
  }
}

void append_opaque(std::string& out, Wire value) {
  constexpr size_t kLineBytes = 57;
  const auto code = static_cast<TypeCode>(value.byte());
  Wire bytes(take_sized(value));
  if (code == TypeCode::decimal) {
    const unsigned precision = bytes.byte();
    const unsigned scale = bytes.byte();
    return append_decimal(out, bytes.rest(), precision, scale);
  }
  out += '"';
  if (code == TypeCode::date) {
    append_packed_date(out, signed_little_endian(bytes.take(8)));
  } else if (code == TypeCode::old_time) {
    append_packed_time(out, signed_little_endian(bytes.take(8)), 6);
  } else if (code == TypeCode::old_datetime || code == TypeCode::old_timestamp) {
    append_packed_datetime(out, signed_little_endian(bytes.take(8)), 6);
  } else {
    out += std::format("base64:type{}:", std::to_underlying(code));
    while (!bytes.empty()) {
      out += arrow::util::base64_encode(bytes.take(std::min(kLineBytes, bytes.rest().size())));
      if (!bytes.empty()) out += "\\n";
    }
  }
  out += '"';
}

// A count and a size, an entry for each key, and one for each value. An entry holds an offset, or a value that fits.
void append_container(std::string& out, JsonTag tag, std::string_view bytes, Room room) {
  if (--room.levels < 0) raise_malformed();
  const bool is_object = tag == JsonTag::small_object || tag == JsonTag::large_object;
  const size_t width = tag == JsonTag::large_object || tag == JsonTag::large_array ? 4 : 2;
  const auto from = [&](size_t offset) {
    Wire rest(bytes);
    rest.take(offset);
    return rest;
  };
  const size_t count = from(0).number(width);
  Wire keys = from(2 * width);
  Wire entries = from((2 * width) + (is_object ? count * (width + 2) : 0));
  out += is_object ? '{' : '[';
  for (size_t i = 0; i < count; ++i) {
    if (out.size() > room.text_end) raise_malformed();
    if (i > 0) out += ", ";
    if (is_object) {
      Wire key = from(keys.number(width));
      append_quoted(out, key.take(keys.number(2)));
      out += ": ";
    }
    const auto inner = static_cast<JsonTag>(entries.byte());
    const bool fits = inner >= JsonTag::literal && inner <= (width == 4 ? JsonTag::uint32 : JsonTag::uint16);
    append_tagged(out, inner, fits ? Wire(entries.take(width)) : from(entries.number(width)), room);
  }
  out += is_object ? '}' : ']';
}

void append_tagged(std::string& out, JsonTag tag, Wire value, Room room) {
  switch (tag) {
    case JsonTag::small_object:
    case JsonTag::large_object:
    case JsonTag::small_array:
    case JsonTag::large_array:
      return append_container(out, tag, value.rest(), room);
    case JsonTag::literal: {
      const uint8_t which = value.byte();
      out += which == 0 ? "null" : which == 1 ? "true" : "false";
      return;
    }
    case JsonTag::int16:
      return append_number(out, signed_little_endian(value.take(2)));
    case JsonTag::int32:
      return append_number(out, signed_little_endian(value.take(4)));
    case JsonTag::int64:
      return append_number(out, signed_little_endian(value.take(8)));
    case JsonTag::uint16:
      return append_number(out, value.number(2));
    case JsonTag::uint32:
      return append_number(out, value.number(4));
    case JsonTag::uint64:
      return append_number(out, value.number(8));
    case JsonTag::real:
      return append_real(out, std::bit_cast<double>(value.number(8)));
    case JsonTag::string:
      return append_quoted(out, take_sized(value));
    case JsonTag::opaque:
      return append_opaque(out, value);
  }
  raise_malformed();
}

}  // namespace

void append_binary_json(std::string& out, std::string_view document) {
  // A NOT NULL column has this in the rows that were there before it.
  if (document.empty()) {
    out += "null";
    return;
  }
  append_tagged(out, static_cast<JsonTag>(document[0]), Wire(document.substr(1)),
                {.text_end = out.size() + (kMostTextPerByte * document.size())});
}

}  // namespace freshet::connectors::mysql

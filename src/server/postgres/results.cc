#include "server/postgres/results.h"

#include <charconv>

#include "base/time.h"
#include "server/digests.h"
#include "server/postgres/messages.h"

namespace freshet::server::postgres {
namespace {

constexpr size_t kDigitsPerGroup = 4;

[[noreturn]] void refuse_binary() {
  refuse_as(kBadValue, "A value does not fit its column's binary form. Cast it to VARCHAR, or ask for text.");
}

template <class Number>
Number number_in(std::string_view text, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  if (error != std::errc() || end != text.end()) refuse_binary();
  return number;
}

char hex_byte(std::string_view text, size_t at) {
  return static_cast<char>(number_in<uint8_t>(text.substr(at, 2), 16));
}

// DuckDB writes a backslash, and whatever is not printable, as `\xNN`.
std::string blob_bytes(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += text[at] == '\\' ? 4 : 1)
    bytes += text[at] == '\\' ? hex_byte(text, at + 2) : text[at];
  return bytes;
}

std::string uuid_bytes(std::string text) {
  std::erase(text, '-');
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += 2) bytes += hex_byte(text, at);
  return bytes;
}

// In units of so many microseconds. The extremes stand for the infinities.
template <class Integer>
std::string since_epoch(const std::string& text, int64_t unit) {
  if (text == "infinity") return big_endian_bytes(std::numeric_limits<Integer>::max());
  if (text == "-infinity") return big_endian_bytes(std::numeric_limits<Integer>::min());
  const std::optional<Timestamp> time = parse_timestamp(text);
  if (!time) refuse_binary();
  return big_endian_bytes(static_cast<Integer>((to_micros(*time) - (kEpochDays * kMicrosPerDay)) / unit));
}

// The count of groups of four digits, the weight of the first, the sign, the scale, and the groups.
std::string numeric_bytes(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::string_view fraction = text.substr(std::min(whole.size() + 1, text.size()));
  const auto padding = [](std::string_view digits) { return std::string(-digits.size() % kDigitsPerGroup, '0'); };
  const std::string digits = std::format("{}{}{}{}", padding(whole), whole, fraction, padding(fraction));

  auto weight = static_cast<int16_t>(((whole.size() + kDigitsPerGroup - 1) / kDigitsPerGroup) - 1);
  std::string groups;
  for (size_t at = 0; at < digits.size() && digits.find_first_not_of('0', at) != std::string::npos;
       at += kDigitsPerGroup) {
    const auto group = number_in<int16_t>(std::string_view(digits).substr(at, kDigitsPerGroup));
    if (group == 0 && groups.empty()) {
      --weight;
    } else {
      groups += big_endian_bytes(group);
    }
  }
  return big_endian_bytes(static_cast<int16_t>(groups.size() / 2)) +
         big_endian_bytes<int16_t>(groups.empty() ? int16_t{0} : weight) +
         big_endian_bytes<uint16_t>(is_negative ? 0x4000 : 0) +
         big_endian_bytes(static_cast<int16_t>(fraction.size())) + groups;
}

std::string as_binary(Oid type, const std::string& text) {
  // clang-format off
  switch (type) {
    case Oid::boolean: return {static_cast<char>(text == "true")};
    case Oid::int4: return big_endian_bytes(number_in<int32_t>(text));
    case Oid::int8: return big_endian_bytes(number_in<int64_t>(text));
    case Oid::float4: return big_endian_bytes(std::bit_cast<uint32_t>(number_in<float>(text)));
    case Oid::float8: return big_endian_bytes(std::bit_cast<uint64_t>(number_in<double>(text)));
    case Oid::numeric: return numeric_bytes(text);
    case Oid::date: return since_epoch<int32_t>(text, kMicrosPerDay);
    case Oid::time: return since_epoch<int64_t>("2000-01-01 " + text, 1);
    case Oid::timestamp:
    case Oid::timestamptz: return since_epoch<int64_t>(text, 1);
    case Oid::uuid: return uuid_bytes(text);
    case Oid::bytea: return blob_bytes(text);
    default: return text;
  }
  // clang-format on
}

std::string as_text(Oid type, const std::string& text) {
  if (type == Oid::boolean) return text.substr(0, 1);
  if (type == Oid::bytea) return "\\x" + to_hex(blob_bytes(text));
  return type == Oid::timestamptz && !text.ends_with("infinity") ? text + "+00" : text;
}

}  // namespace

std::vector<WireColumn> wire_columns(std::span<const engine::Column> columns) {
  if (std::cmp_greater(columns.size(), std::numeric_limits<int16_t>::max()))
    refuse_as(kLimitExceeded, "The result has more columns than the protocol allows.");
  std::vector<WireColumn> all;
  for (const engine::Column& column : columns) all.push_back({column.name, wire_type(column.type)});
  return all;
}

std::string row_description(std::span<const WireColumn> columns) {
  std::string body = big_endian_bytes(static_cast<int16_t>(columns.size()));
  for (const auto& [name, type, is_binary] : columns) {
    // Of no table, and so with no number in one.
    body += terminated(name) + big_endian_bytes<int32_t>(0) + big_endian_bytes<int16_t>(0);
    body += big_endian_bytes(std::to_underlying(type.oid)) + big_endian_bytes(type.size) +
            big_endian_bytes(type.modifier) + big_endian_bytes<int16_t>(is_binary ? 1 : 0);
  }
  return body;
}

void write_row(std::string& body, std::span<const WireColumn> columns, const engine::Row& row) {
  body = big_endian_bytes(static_cast<int16_t>(columns.size()));
  for (const auto& [column, cell] : std::views::zip(columns, row)) {
    if (cell.kind == engine::Cell::Kind::null) {
      body += big_endian_bytes<int32_t>(-1);
      continue;
    }
    const std::string value = (column.is_binary ? as_binary : as_text)(column.type.oid, cell.text);
    body.append(big_endian_bytes(static_cast<int32_t>(value.size()))).append(value);
  }
}

}  // namespace freshet::server::postgres

#include "base/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <map>
#include <numeric>
#include <vector>

namespace freshet {
namespace {

char ascii_upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }

// The length of the first character, or a negative number if the bytes are not UTF-8.
ptrdiff_t decode_first(std::string_view text, utf8proc_int32_t& code_point) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point);
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string to_lower(std::string_view text) {
  std::string lower;
  lower.reserve(text.size());
  while (!text.empty()) {
    utf8proc_int32_t code_point = 0;
    const ptrdiff_t length = decode_first(text, code_point);
    if (length < 0) {
      lower += text.front();
    } else {
      std::array<utf8proc_uint8_t, 4> bytes{};
      lower.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(utf8proc_tolower(code_point), bytes.data()));
    }
    text.remove_prefix(std::max<ptrdiff_t>(length, 1));
  }
  return lower;
}

std::string to_upper(std::string_view text) {
  std::string upper(text);
  std::ranges::transform(upper, upper.begin(), ascii_upper);
  return upper;
}

bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, ascii_upper, ascii_upper);
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string_view utf8_prefix(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return text;
  while (bytes > 0 && (text[bytes] & 0xC0) == 0x80) --bytes;
  return text.substr(0, bytes);
}

std::string escape_invalid_utf8(std::string_view bytes) {
  if (std::ranges::all_of(bytes, [](char c) { return (c & 0x80) == 0; })) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    utf8proc_int32_t code_point = 0;
    const ptrdiff_t length = decode_first(bytes, code_point);
    if (length < 0) {
      text += std::format("\\x{:02X}", static_cast<unsigned char>(bytes.front()));
    } else {
      text += bytes.substr(0, length);
    }
    bytes.remove_prefix(std::max<ptrdiff_t>(length, 1));
  }
  return text;
}

std::string did_you_mean(std::string_view name, std::span<const std::string> candidates) {
  const std::string wanted = to_lower(name);
  const std::string* nearest = nullptr;
  size_t nearest_distance = std::max<size_t>(2, wanted.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(wanted, to_lower(candidate));
    if (distance < nearest_distance && distance < wanted.size()) {
      nearest = &candidate;
      nearest_distance = distance;
    }
  }
  return nearest ? std::format(" Did you mean {}?", *nearest) : "";
}

std::string format_count(int64_t count) {
  std::string digits = std::to_string(count);
  const ptrdiff_t first_digit = count < 0 ? 1 : 0;
  for (ptrdiff_t at = std::ssize(digits) - 3; at > first_digit; at -= 3) digits.insert(at, ",");
  return digits;
}

std::string count_of(int64_t count, std::string_view noun) {
  return std::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1000) return std::format("{} B", bytes);
  auto amount = static_cast<double>(bytes);
  for (const char* unit : {"kB", "MB", "GB"}) {
    amount /= 1000;
    if (amount < 1000) return std::format("{:.1f} {}", amount, unit);
  }
  return std::format("{:.1f} TB", amount / 1000);
}

std::optional<int64_t> parse_memory_limit(const std::string& text) {
  static const std::map<std::string, double> kUnits = {
      {"", 1},         {"B", 1},        {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},   {"TB", 1e12},
      {"KIB", 0x1p10}, {"MIB", 0x1p20}, {"GIB", 0x1p30}, {"TIB", 0x1p40}, {"M", 0x1p20}, {"G", 0x1p30}};
  double number = 0;
  const auto unit = kUnits.find(to_upper(trim(std::from_chars(text.data(), text.data() + text.size(), number).ptr)));
  const double bytes = unit == kUnits.end() ? 0 : number * unit->second;
  return bytes >= 16e6 && bytes < 1e18 ? std::optional(static_cast<int64_t>(bytes)) : std::nullopt;
}

}  // namespace freshet

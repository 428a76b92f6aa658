#include "formats/schema/convert.h"

#include <arrow/util/decimal.h>

#include <array>
#include <charconv>
#include <cmath>
#include <format>
#include <limits>

#include "base/text.h"
#include "base/time.h"
#include "formats/json/json_writer.h"
#include "formats/schema/value_type.h"

namespace freshet {
namespace {

constexpr int kMostDigits = 38;

template <class Number>
std::optional<Number> parse_number(std::string_view text, auto... format) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, format...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string number_text(const Token& value) {
  const bool may_be_number = value.kind == Kind::integer || value.kind == Kind::real || value.kind == Kind::decimal ||
                             value.kind == Kind::string || value.kind == Kind::huge_number;
  return may_be_number ? std::string(trim(to_text(value))) : "";
}

std::optional<Int128> to_unscaled(const Token& value, int precision, int scale) {
  arrow::Decimal256 number;
  int32_t digits = 0;
  int32_t own_scale = 0;
  if (!arrow::Decimal256::FromString(number_text(value), &number, &digits, &own_scale).ok()) return std::nullopt;
  if (digits > 2 * kMostDigits || own_scale > 2 * kMostDigits || digits - own_scale > kMostDigits) return std::nullopt;
  const auto rescaled = number.Rescale(own_scale, scale);
  if (!rescaled.ok() || !rescaled->FitsInPrecision(precision)) return std::nullopt;
  const auto words = rescaled->little_endian_array();
  return (static_cast<Int128>(static_cast<int64_t>(words[1])) << 64) | words[0];
}

template <class Integer>
std::optional<int64_t> to_integer(const Token& value) {
  std::optional<Int128> number;
  if (value.kind == Kind::integer) number = value.integer;
  if (value.kind == Kind::string) number = parse_number<int64_t>(value.text());
  if (!number) number = to_unscaled(value, kMostDigits, 0);
  if (!number || *number < std::numeric_limits<Integer>::min() || *number > std::numeric_limits<Integer>::max()) {
    return std::nullopt;
  }
  return static_cast<int64_t>(*number);
}

std::optional<int64_t> to_boolean(const Token& value) {
  if (value.kind == Kind::boolean) return value.integer;
  constexpr std::array<std::string_view, 10> kWords = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
  const auto* word = value.kind == Kind::string ? std::ranges::find(kWords, value.text()) : kWords.end();
  if (word == kWords.end()) word = std::ranges::find(kWords, to_lower(number_text(value)));
  return word == kWords.end() ? std::nullopt : std::optional((word - kWords.begin()) % 2);
}

// A fraction takes the nearest double, as it does in JSON. A whole number must stay what it is.
std::optional<double> to_double(const Token& value) {
  if (value.kind == Kind::real) return value.real;
  const std::string text = number_text(value);
  const std::optional<double> number = parse_number<double>(text);
  if (!number || text.find_first_not_of("+-0123456789") != std::string::npos) return number;
  const auto digits = [](std::string_view all) {
    return all.substr(std::min(all.find_first_not_of("+-0"), all.size()));
  };
  return digits(std::format("{:.0f}", *number)) == digits(text) ? number : std::nullopt;
}

std::optional<double> to_float(const Token& value) {
  const std::optional<double> number = to_double(value);
  if (!number || !std::isfinite(*number)) return number;
  const auto narrow = static_cast<float>(*number);
  return narrow == *number || parse_number<double>(std::format("{}", narrow)) == number ? number : std::nullopt;
}

std::optional<Timestamp> to_timestamp(const Token& value) {
  if (value.kind == Kind::timestamp || value.kind == Kind::timestamptz) return from_micros(value.integer);
  if (value.kind == Kind::date) return std::chrono::sys_days(std::chrono::days(value.integer));
  return value.kind == Kind::string ? parse_timestamp(trim(value.text())) : std::nullopt;
}

std::optional<int64_t> to_time(const Token& value) {
  if (value.kind == Kind::time) return value.integer;
  if (value.kind != Kind::string) return std::nullopt;
  const std::optional<Timestamp> time = parse_timestamp(std::format("1970-01-01 {}", trim(value.text())));
  return time && to_days(*time) == 0 ? std::optional(to_micros(*time)) : std::nullopt;
}

std::optional<std::string> to_bytes(const Token& value, const Field& field) {
  if (value.kind != Kind::binary && value.kind != Kind::string) return std::nullopt;
  std::string bytes(value.text());
  if (field.type == Type::uuid && value.kind == Kind::string) {
    std::string digits = std::exchange(bytes, "");
    if (std::erase(digits, '-'); digits.size() != 32) return std::nullopt;
    for (size_t at = 0; at < digits.size(); at += 2) {
      const std::optional<uint8_t> byte = parse_number<uint8_t>(std::string_view(digits).substr(at, 2), 16);
      if (!byte) return std::nullopt;
      bytes += static_cast<char>(*byte);
    }
  }
  const size_t size = field.type == Type::uuid ? 16 : field.precision;
  return field.type == Type::binary || bytes.size() == size ? std::optional(bytes) : std::nullopt;
}

}  // namespace

std::optional<Token> convert(const Token& value, const Field& field, Tape& scratch) {
  const auto last = [&] { return scratch[scratch.size() - 1]; };
  const auto integer = [](int64_t number) { return Token{.integer = number, .kind = Kind::integer}; };
  const auto real = [](double number) { return Token{.real = number, .kind = Kind::real}; };
  const auto bytes = [&](const std::string& text) {
    scratch.add_text(Kind::binary, {}, scratch.keep(text));
    return last();
  };

  if (field.type == Type::string) return bytes(to_text(value));
  if (field.type != Type::binary && value.kind == Kind::string && trim(value.text()).empty()) return Token{};
  switch (field.type) {
    case Type::boolean:
      return to_boolean(value).transform(integer);
    case Type::int32:
      return to_integer<int32_t>(value).transform(integer);
    case Type::int64:
      return to_integer<int64_t>(value).transform(integer);
    case Type::float32:
      return to_float(value).transform(real);
    case Type::float64:
      return to_double(value).transform(real);
    case Type::decimal:
      return to_unscaled(value, field.precision, field.scale).transform([&](Int128 unscaled) {
        scratch.add_decimal({}, unscaled, field.precision, field.scale);
        return last();
      });
    case Type::date:
      return to_timestamp(value).transform(to_days).transform(integer);
    case Type::time:
      return to_time(value).transform(integer);
    case Type::timestamp:
    case Type::timestamptz:
      return to_timestamp(value).transform(to_micros).transform(integer);
    case Type::uuid:
    case Type::fixed:
    case Type::binary:
      return to_bytes(value, field).transform(bytes);
    default:
      return std::nullopt;
  }
}

}  // namespace freshet

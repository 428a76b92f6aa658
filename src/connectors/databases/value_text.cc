#include "connectors/databases/value_text.h"

#include <charconv>
#include <optional>

#include "base/text.h"

namespace freshet::connectors {
namespace {

constexpr int64_t kDayMicros = 86'400'000'000;
// 0001-01-01 and 9999-12-31, which every engine can show.
constexpr int64_t kFirstCommonDay = -719'162;
constexpr int64_t kLastCommonDay = 2'932'896;
constexpr Problem kUnreadableValue = "The database sent a value that is not of its column's type.";

// Reads dates and times from left to right.
class TimeText {
 public:
  explicit TimeText(std::string_view text) : rest_(text), is_bc_(text.ends_with(" BC")) {
    if (is_bc_) rest_.remove_suffix(3);
  }

  bool is_whole() const { return is_valid_ && rest_.empty(); }
  bool lost_digits() const { return lost_digits_; }

  // Nothing for a day that the calendar lacks, as MySQL's 0000-00-00.
  std::optional<int64_t> day() {
    using namespace std::chrono;
    const int64_t written = number();
    const auto month_number = static_cast<unsigned>(number_after('-'));
    const auto day_number = static_cast<unsigned>(number_after('-'));
    // The calendar repeats every 400 years, and `year` cannot hold all that PostgreSQL allows.
    constexpr int64_t kDaysInCycle = 146'097;
    const int64_t counted = is_bc_ ? 1 - written : written;
    const year_month_day date{year(static_cast<int>(counted % 400)), month(month_number), std::chrono::day(day_number)};
    if (!date.ok()) return std::nullopt;
    return sys_days(date).time_since_epoch().count() + (counted / 400 * kDaysInCycle);
  }

  // In UTC, so it may lie outside the day.
  int64_t micros() {
    if (!accept(' ')) accept('T');
    int64_t seconds = number() * 3600;
    seconds += number_after(':') * 60;
    seconds += number_after(':');
    int64_t fraction = 0;
    if (accept('.')) {
      for (int64_t unit = 100'000; !rest_.empty() && is_digit(rest_[0]); unit /= 10, rest_.remove_prefix(1)) {
        fraction += (rest_[0] - '0') * unit;
        lost_digits_ |= unit == 0 && rest_[0] != '0';
      }
    }
    accept(' ');
    if (const int sign = accept('+') ? 1 : -static_cast<int>(accept('-')); sign != 0) {
      seconds -= sign * number() * 3600;
      for (int unit = 60; unit > 0 && accept(':'); unit /= 60) seconds -= sign * number() * unit;
    }
    return (seconds * 1'000'000) + fraction;
  }

 private:
  bool accept(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int64_t number() {
    constexpr size_t kMostDigits = 7;
    int64_t value = 0;
    size_t digits = 0;
    for (; digits < std::min(rest_.size(), kMostDigits) && is_digit(rest_[digits]); ++digits)
      value = (value * 10) + (rest_[digits] - '0');
    is_valid_ &= digits > 0;
    rest_.remove_prefix(digits);
    return value;
  }

  int64_t number_after(char separator) {
    is_valid_ &= accept(separator);
    return number();
  }

  std::string_view rest_;
  bool is_bc_;
  bool is_valid_ = true;
  bool lost_digits_ = false;
};

Problem add_date_or_time(Tape& tape, std::string_view key, Kind kind, std::string_view text, int64_t& substituted) {
  const auto add_extreme = [&](bool is_earliest) {
    const int64_t day = is_earliest ? kFirstCommonDay : kLastCommonDay;
    tape.add_integer(kind, key, kind == Kind::date ? day : (day * kDayMicros) + (is_earliest ? 0 : kDayMicros - 1));
    ++substituted;
    return Problem();
  };
  if (text.ends_with("infinity")) return add_extreme(text.starts_with('-'));
  TimeText reader(text);
  const std::optional<int64_t> day = kind == Kind::time ? 0 : reader.day();
  int64_t value = kind == Kind::date ? day.value_or(0) : reader.micros();
  if (!reader.is_whole()) return kUnreadableValue;
  if (!day) {
    ++substituted;
    tape.add(Kind::null, key);
    return {};
  }
  if (kind != Kind::date) {
    const Int128 micros = (Int128{*day} * kDayMicros) + value;
    if (*day >= INT64_MAX / kDayMicros || micros != static_cast<int64_t>(micros)) return add_extreme(*day < 0);
    value = static_cast<int64_t>(micros);
  }
  const bool ends_day = kind == Kind::time && value >= kDayMicros;
  if (ends_day || reader.lost_digits()) ++substituted;
  tape.add_integer(kind, key, ends_day ? kDayMicros - 1 : value);
  return {};
}

Problem add_scaled(Tape& tape, std::string_view key, const Field& field, std::string_view text, int64_t& substituted) {
  if (text == "NaN" || text.ends_with("Infinity")) {
    ++substituted;
    tape.add(Kind::null, key);
    return {};
  }
  const bool is_negative = text.starts_with('-');
  Int128 unscaled = 0;
  int whole_digits = 0;
  int scale = -1;
  for (const char c : text.substr(is_negative ? 1 : 0)) {
    if (c == '.' && scale < 0) {
      scale = 0;
    } else if (scale < field.scale || c != '0') {
      if (scale >= 0) ++scale;
      if (scale < 0 && (whole_digits > 0 || c != '0')) ++whole_digits;
      if (!is_digit(c) || scale > field.scale || whole_digits > field.precision - field.scale) return kUnreadableValue;
      unscaled = (unscaled * 10) + (c - '0');
    }
  }
  for (scale = std::max(scale, 0); scale < field.scale; ++scale) unscaled *= 10;
  tape.add_decimal(key, is_negative ? -unscaled : unscaled, field.precision, field.scale);
  return {};
}

template <class Number>
Problem add_number(Tape& tape, std::string_view key, std::string_view text) {
  Number number{};
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
      error != std::errc() || end != text.end())
    return kUnreadableValue;
  if constexpr (std::integral<Number>) {
    tape.add_integer(Kind::integer, key, number);
  } else {
    tape.add_real(key, number);
  }
  return {};
}

}  // namespace

Problem add_value(Tape& tape, std::string_view key, const Field& field, std::string_view text, int64_t& substituted) {
  switch (field.type) {
    case Type::boolean:
      tape.add_integer(Kind::boolean, key, text == "t" || text == "1");
      return {};
    case Type::int32:
    case Type::int64:
      return add_number<int64_t>(tape, key, text);
    case Type::float32:
      return add_number<float>(tape, key, text);
    case Type::float64:
      return add_number<double>(tape, key, text);
    case Type::decimal:
      return add_scaled(tape, key, field, text, substituted);
    case Type::date:
      return add_date_or_time(tape, key, Kind::date, text, substituted);
    case Type::time:
      return add_date_or_time(tape, key, Kind::time, text, substituted);
    case Type::timestamp:
      return add_date_or_time(tape, key, Kind::timestamp, text, substituted);
    case Type::timestamptz:
      return add_date_or_time(tape, key, Kind::timestamptz, text, substituted);
    case Type::binary:
      tape.add_text(Kind::binary, key, text);
      return {};
    default:
      return add_string(tape, key, text);
  }
}

void add_sample(Tape& tape, std::string_view key, const Field& field) {
  const bool has_day = field.type == Type::date || field.type == Type::timestamp || field.type == Type::timestamptz;
  int64_t substituted = 0;
  add_value(tape, key, field, has_day ? "infinity" : field.type == Type::time ? "00:00:00" : "0", substituted);
}

}  // namespace freshet::connectors

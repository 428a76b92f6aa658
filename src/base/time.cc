#include "base/time.h"

#include <algorithm>
#include <format>

#include "base/text.h"

namespace freshet {
namespace {

using namespace std::chrono;

// These two are inlined, so that their constant arguments unroll them: a load may parse a time in every row.
[[gnu::always_inline]] inline bool take_one_of(std::string_view& text, std::string_view characters) {
  if (text.empty() || std::ranges::none_of(characters, [&](char c) { return c == text.front(); })) return false;
  text.remove_prefix(1);
  return true;
}

// Negative if there are too few digits. GCC would pass an optional through memory, at several times the cost.
[[gnu::always_inline]] inline int take_number(std::string_view& text, size_t fewest_digits, size_t most_digits) {
  int value = 0;
  size_t digits = 0;
#pragma GCC unroll 4
  for (; digits < most_digits && digits < text.size() && is_digit(text[digits]); ++digits) {
    value = value * 10 + (text[digits] - '0');
  }
  if (digits < fewest_digits) return -1;
  text.remove_prefix(digits);
  return value;
}

// For the same reason, the next steps give this for a text that they cannot read.
constexpr microseconds kUnreadable = microseconds::min();

// Since 1970.
microseconds take_date(std::string_view& text) {
  const int y = take_number(text, 4, 4);
  if (y < 0 || !take_one_of(text, "-/.")) return kUnreadable;
  const int m = take_number(text, 1, 2);
  if (m < 0 || !take_one_of(text, "-/.")) return kUnreadable;
  const int d = take_number(text, 1, 2);
  if (d < 0) return kUnreadable;
  const year_month_day date{year(y), month(m), day(d)};
  return date.ok() ? sys_days(date).time_since_epoch() : kUnreadable;
}

microseconds take_time_of_day(std::string_view& text) {
  const int h = take_number(text, 1, 2);
  if (h < 0 || h > 23 || !take_one_of(text, ":")) return kUnreadable;
  const int m = take_number(text, 2, 2);
  if (m < 0 || m > 59) return kUnreadable;
  microseconds time = hours(h) + minutes(m);
  if (!take_one_of(text, ":")) return time;
  const int s = take_number(text, 2, 2);
  if (s < 0 || s > 59) return kUnreadable;
  time += seconds(s);
  if (!take_one_of(text, ".,")) return time;
  for (int unit = 100'000; !text.empty() && is_digit(text.front()); unit /= 10)
    time += microseconds(take_number(text, 1, 1) * unit);
  return time;
}

std::optional<minutes> parse_zone(std::string_view text) {
  if (text.empty() || equals_ignoring_case(text, "Z") || equals_ignoring_case(text, "UTC")) return minutes(0);
  const int sign = text.front() == '-' ? -1 : 1;
  if (!take_one_of(text, "+-")) return std::nullopt;
  const int h = take_number(text, 2, 2);
  take_one_of(text, ":");
  const int m = std::max(take_number(text, 2, 2), 0);
  if (h < 0 || h > 18 || m > 59 || !text.empty()) return std::nullopt;
  return sign * (hours(h) + minutes(m));
}

microseconds time_since_1970(std::string_view text) {
  if (text.empty() || !is_digit(text.front()) || !is_digit(text.back())) text = trim(text);
  const microseconds date = take_date(text);
  if (date == kUnreadable || text.empty()) return date;
  const microseconds time = take_one_of(text, "Tt ") ? take_time_of_day(text) : kUnreadable;
  if (time == kUnreadable) return kUnreadable;
  if (text.empty()) return date + time;
  const std::optional<minutes> zone = parse_zone(trim(text));
  return zone ? date + time - *zone : kUnreadable;
}

}  // namespace

Timestamp now() { return floor<milliseconds>(system_clock::now()); }

std::string format_timestamp(Timestamp time) {
  if (time == floor<seconds>(time)) return std::format("{:%F %T}", floor<seconds>(time));
  if (time == floor<milliseconds>(time)) return std::format("{:%F %T}", floor<milliseconds>(time));
  return std::format("{:%F %T}", time);
}

[[gnu::flatten]] std::optional<Timestamp> parse_timestamp(std::string_view text) {
  const microseconds time = time_since_1970(text);
  if (time == kUnreadable) return std::nullopt;
  return Timestamp(time);
}

}  // namespace freshet

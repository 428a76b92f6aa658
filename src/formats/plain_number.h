// A short cut for the numbers that most data has. Whatever it passes over is for a full parser.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "formats/tape.h"

namespace freshet {

// Takes `-12` or `0.25`, with no leading zero, no negative zero and up to 15 digits, and sets the token's kind and
// value. Those digits and their power of ten are exact as doubles, so one division gives the nearest double.
// Returns how much of the text's start that was, or 0.
[[gnu::always_inline]] inline size_t take_plain_number(std::string_view text, Token& token) {
  constexpr size_t kMostDigits = 15;
  static constexpr std::array<double, kMostDigits> kPowers = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                              1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool is_negative = text.starts_with('-');
  const size_t first = is_negative ? 1 : 0;
  uint64_t digits = 0;
  size_t at = first;
  const auto take_digits = [&]() __attribute__((always_inline)) {
    const size_t start = at;
    for (; at < text.size() && static_cast<unsigned char>(text[at] - '0') < 10; ++at)
      digits = (digits * 10) + (text[at] - '0');
    return at - start;
  };
  const size_t whole = take_digits();
  if (whole == 0 || (whole > 1 && text[first] == '0')) return 0;
  size_t fraction = 0;
  if (at < text.size() && text[at] == '.') {
    ++at;
    if (fraction = take_digits(); fraction == 0) return 0;
  }
  if (whole + fraction > kMostDigits || (is_negative && digits == 0)) return 0;
  const int64_t number = is_negative ? -static_cast<int64_t>(digits) : static_cast<int64_t>(digits);
  token.kind = fraction == 0 ? Kind::integer : Kind::real;
  if (fraction == 0) {
    token.integer = number;
  } else {
    token.real = static_cast<double>(number) / kPowers[fraction];
  }
  return at;
}

[[gnu::always_inline]] inline bool read_plain_number(std::string_view text, Token& token) {
  return !text.empty() && take_plain_number(text, token) == text.size();
}

}  // namespace freshet

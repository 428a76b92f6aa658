// A short cut for the numbers that most data has. Whatever it passes over is for a full parser.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "formats/tape.h"

namespace freshet {

// Takes `-12` or `0.25`, with no leading zero, no negative zero and up to 15 digits, and sets the token's kind and
// value. Those digits and their power of ten are exact as doubles, so one division gives the nearest double.
[[gnu::always_inline]] inline bool read_plain_number(std::string_view text, Token& token) {
  constexpr size_t kMostDigits = 15;
  static constexpr std::array<double, kMostDigits> kPowers = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                              1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  uint64_t digits = 0;
  size_t at = 0;
  const auto take_digits = [&] {
    const size_t start = at;
    for (; at < text.size() && static_cast<unsigned char>(text[at] - '0') < 10; ++at)
      digits = (digits * 10) + (text[at] - '0');
    return at - start;
  };
  const size_t whole = take_digits();
  if (whole == 0 || (whole > 1 && text[0] == '0')) return false;
  size_t fraction = 0;
  if (at < text.size()) {
    if (text[at++] != '.') return false;
    fraction = take_digits();
    if (fraction == 0 || at < text.size()) return false;
  }
  if (whole + fraction > kMostDigits || (is_negative && digits == 0)) return false;
  const int64_t number = is_negative ? -static_cast<int64_t>(digits) : static_cast<int64_t>(digits);
  token.kind = fraction == 0 ? Kind::integer : Kind::real;
  if (fraction == 0) {
    token.integer = number;
  } else {
    token.real = static_cast<double>(number) / kPowers[fraction];
  }
  return true;
}

}  // namespace freshet

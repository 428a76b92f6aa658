#include "formats/json/unquoted.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace freshet::json {
namespace {

bool is_number(std::string_view text) {
  const auto skip_one_of = [&](std::string_view bytes) {
    const bool found = !text.empty() && bytes.contains(text[0]);
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto skip_digits = [&] {
    const auto count = static_cast<size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
    text.remove_prefix(count);
    return count > 0;
  };
  skip_one_of("-");
  if (!skip_one_of("0") && !skip_digits()) return false;
  if (skip_one_of(".") && !skip_digits()) return false;
  if (skip_one_of("eE")) {
    skip_one_of("+-");
    if (!skip_digits()) return false;
  }
  return text.empty();
}

}  // namespace

bool read_unquoted(std::string_view text, Token& token) {
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  if (text == "null") {
    token.kind = Kind::null;
  } else if (text == "true" || text == "false") {
    token.kind = Kind::boolean;
    token.integer = text == "true" ? 1 : 0;
  } else if (!is_number(text) && text != "NaN" && text != "Infinity" && text != "-Infinity") {
    return false;
  } else {
    const bool is_integer = std::ranges::all_of(text, [](char c) { return is_digit(c) || c == '-'; });
    int64_t integer = 0;
    double real = 0;
    if (is_integer && std::from_chars(begin, end, integer).ec == std::errc()) {
      token.kind = Kind::integer;
      token.integer = integer;
    } else if (!is_integer && std::from_chars(begin, end, real).ec == std::errc()) {
      token.kind = Kind::real;
      token.real = real;
      token.set_digits(text);
    } else {
      token.kind = Kind::huge_number;
      token.bytes = begin;
      token.size = static_cast<uint32_t>(text.size());
    }
  }
  return true;
}

}  // namespace freshet::json

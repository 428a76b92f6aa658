// Integers from text.
#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <string_view>

namespace freshet {

// Nothing unless all of the text is a decimal number that the type can hold. It may have a `-`, but no `+` or space.
template <std::integral Integer>
std::optional<Integer> parse_whole_number(std::string_view text) {
  Integer number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace freshet

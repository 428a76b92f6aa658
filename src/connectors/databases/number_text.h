// Numbers as the text of a cell.
#pragma once

#include <array>
#include <charconv>
#include <string>

namespace freshet::connectors {

// With the fewest digits that keep its value.
template <class Number>
void append_number(std::string& out, Number number) {
  std::array<char, 32> text;
  out.append(text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr);
}

}  // namespace freshet::connectors

// Integers as Java writes them.
#pragma once

#include <bit>
#include <concepts>
#include <string>
#include <string_view>

#include "base/byte_order.h"
#include "base/error.h"

namespace freshet::hudi {

// Takes values off the front of some bytes. Throws `user` if they run out.
class BigEndianReader {
 public:
  explicit BigEndianReader(std::string_view bytes) : rest_(bytes) {}

  template <std::integral T>
  T read() {
    T value = 0;
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return std::byteswap(value);
  }

  std::string_view take(size_t size) {
    if (size > rest_.size()) refuse("a value runs past the end of its block.");
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

  // What follows a length of four bytes.
  std::string_view take_sized() { return take(read<uint32_t>()); }

  size_t remaining() const { return rest_.size(); }

 private:
  std::string_view rest_;
};

}  // namespace freshet::hudi

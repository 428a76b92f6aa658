// Integers to and from bytes in a stated order.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace freshet {

static_assert(std::endian::native == std::endian::little);

// Both read at most eight bytes.
inline uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

inline uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

template <std::integral Integer>
void append_big_endian(std::string& out, Integer value) {
  value = std::byteswap(value);
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <std::integral Integer>
std::string big_endian_bytes(Integer value) {
  std::string bytes;
  append_big_endian(bytes, value);
  return bytes;
}

}  // namespace freshet

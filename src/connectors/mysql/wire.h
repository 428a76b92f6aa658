// Reads the numbers and the text of a binlog event.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "base/byte_order.h"
#include "base/error.h"

namespace freshet::connectors::mysql {

[[noreturn]] inline void raise_malformed() {
  fail(ErrorKind::internal, "MySQL sent a binlog event that Freshet cannot make sense of.");
}

// Of one to eight bytes.
inline int64_t signed_little_endian(std::string_view bytes) {
  const size_t spare_bits = 64 - (bytes.size() * 8);
  return static_cast<int64_t>(little_endian(bytes) << spare_bits) >> spare_bits;
}

// The lowest bit of each byte comes first.
inline bool has_bit(std::string_view bitmap, size_t index) { return (bitmap[index / 8] >> (index % 8) & 1) != 0; }

class Wire {
 public:
  explicit Wire(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t count) {
    if (count > rest_.size()) raise_malformed();
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }
  uint64_t number(size_t bytes) { return little_endian(take(bytes)); }
  uint8_t byte() { return take(1)[0]; }
  std::string_view bitmap(size_t bits) { return take((bits / 8) + (bits % 8 == 0 ? 0 : 1)); }

  // The protocol's number of varying length.
  uint64_t packed() {
    const uint8_t first = byte();
    return first < 252 ? first : number(first == 252 ? 2 : first == 253 ? 3 : 8);
  }
  std::string_view packed_text() { return take(packed()); }

  std::string_view rest() const { return rest_; }
  bool empty() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

}  // namespace freshet::connectors::mysql

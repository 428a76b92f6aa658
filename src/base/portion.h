// One of several nearly equal parts of some work, in order.
#pragma once

#include <cstddef>
#include <cstdint>

namespace freshet {

struct Portion {
  size_t index = 0;
  size_t count = 1;

  // Whether it has the item that starts at `start`, where all items together measure `total`.
  bool has(int64_t start, int64_t total) const {
    const auto part = total > 0 ? static_cast<size_t>(static_cast<__uint128_t>(start) * count / total) : 0;
    return (part < count ? part : count - 1) == index;
  }
};

}  // namespace freshet

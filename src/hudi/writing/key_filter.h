// What a base file's footer says of its keys, for writers that use Hudi's BLOOM index.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "hudi/config.h"

namespace freshet::hudi {

class KeyFilter {
 public:
  explicit KeyFilter(int64_t expected_keys);

  void add(std::string_view key);
  Properties footer_entries() const;

 private:
  int32_t size_;  // In bits.
  std::string bits_;
  std::string least_;
  std::string greatest_;
};

}  // namespace freshet::hudi

// Compares texts that are mostly short, for which a call into the C library costs more than the work.
// It takes a text's first and last bytes, which may overlap, and so touches nothing outside it.
#pragma once

#include <cstring>
#include <string_view>

namespace freshet {

template <size_t kBytes>
bool have_same_ends(const char* a, const char* b, size_t size) {
  return std::memcmp(a, b, kBytes) == 0 && std::memcmp(a + size - kBytes, b + size - kBytes, kBytes) == 0;
}

[[gnu::always_inline]] inline bool are_same_bytes(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  if (size >= 8 && size <= 16) return have_same_ends<8>(a.data(), b.data(), size);
  if (size >= 4 && size < 8) return have_same_ends<4>(a.data(), b.data(), size);
  if (size >= 2 && size < 4) return have_same_ends<2>(a.data(), b.data(), size);
  if (size > 16 && size <= 32) return have_same_ends<16>(a.data(), b.data(), size);
  return a == b;
}

}  // namespace freshet

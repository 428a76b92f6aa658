#include "target.h"

#include <cstdlib>
#include <iostream>

#include "base/text.h"

namespace freshet::fuzz {
namespace {

// seeds/encoding.py has the same.
constexpr std::string_view kSeparator = "~|~";

void (*run_target)(Input) = nullptr;

}  // namespace

uint8_t Input::byte() {
  if (rest_.empty()) return 0;
  return std::exchange(rest_, rest_.substr(1))[0];
}

std::string_view Input::part() {
  const std::string_view found = rest_.substr(0, rest_.find(kSeparator));
  rest_.remove_prefix(std::min(rest_.size(), found.size() + kSeparator.size()));
  return found;
}

Target::Target(void (*run)(Input)) { run_target = run; }

void require(bool holds, std::string_view promise, std::source_location place) {
  if (holds) return;
  std::cerr << place.file_name() << ':' << place.line() << ": Broken: " << escape_invalid_utf8(promise) << '\n';
  std::abort();
}

void require_same(std::string_view a, std::string_view b, std::string_view promise, std::source_location place) {
  if (a != b) require(false, std::format("{}\n--- one\n{}\n--- the other\n{}", promise, a, b), place);
}

}  // namespace freshet::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  freshet::fuzz::run_target(freshet::fuzz::Input({bytes, size}));
  return 0;
}

// What every fuzz target is made of. A program has one target, and ends at the first broken promise.
#pragma once

#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>

#include "base/error.h"

namespace freshet::fuzz {

// Divides the fuzzer's bytes into choices and data. Past the end it gives zeros and empty text.
class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  uint8_t byte();
  bool flag() { return byte() % 2 == 1; }
  template <class Choices>
  auto one_of(const Choices& choices) {
    return choices[byte() % std::size(choices)];
  }
  // Up to the next separator. Unlike a length, that stays right when the fuzzer inserts bytes.
  std::string_view part();
  std::string_view rest() const { return rest_; }
  bool empty() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

// Defining one makes it the program's target.
struct Target {
  explicit Target(void (*run)(Input input));
};

void require(bool holds, std::string_view promise, std::source_location place = std::source_location::current());
void require_same(std::string_view a, std::string_view b, std::string_view promise,
                  std::source_location place = std::source_location::current());

// Gives the message with which the work refused its input, if it did. Any other exception is a finding.
std::optional<std::string> refusal_of(const auto& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::user, std::string("Bad input is no fault of Freshet's: ") + error.what());
    return error.what();
  }
}

}  // namespace freshet::fuzz

// Reading and writing JSON whose shape or bytes came from outside.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace freshet {

// Null if it is absent, or `object` is something else. Null iterates as empty.
inline const nlohmann::json& member_of(const nlohmann::json& object, std::string_view key) {
  static const nlohmann::json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

// On one line. Bytes that are not UTF-8 are replaced, where `dump` would throw.
template <class Json>
std::string dump_leniently(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace freshet

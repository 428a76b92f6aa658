// Reads the entries of Glue, in which other writers may have put anything.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace freshet::connectors {

// The text at a JSON pointer. Empty unless it is there, and is text.
inline std::string entry_text(const nlohmann::json& entry, const std::string& pointer) {
  const nlohmann::json::json_pointer path(pointer);
  return entry.contains(path) && entry[path].is_string() ? entry[path].get<std::string>() : "";
}

}  // namespace freshet::connectors

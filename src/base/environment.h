// Environment variables.
#pragma once

#include <cstdlib>
#include <string>

namespace freshet {

// Empty if it is not set.
inline std::string environment_text(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value ? value : "";
}

}  // namespace freshet

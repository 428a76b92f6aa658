// A failure as the API reports it.
#pragma once

#include <exception>
#include <nlohmann/json.hpp>
#include <string>

#include "base/json_values.h"

namespace freshet::server::api {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8 are replaced.
inline std::string text_of(const Json& json) { return dump_leniently(json); }

// What statements in a request are parsed as. Messages do not show it.
constexpr std::string_view kScriptName = "<request>";
std::string without_place(const std::string& message);

struct Problem {
  explicit Problem(const std::exception& error);

  int status = 500;
  Json json;  // `message` and `kind`; and `line` and `column` if it has a place in the script.
};

}  // namespace freshet::server::api

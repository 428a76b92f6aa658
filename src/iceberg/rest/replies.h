// Reads what a REST catalog answers, and words its failures.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "base/http.h"
#include "base/json_values.h"
#include "iceberg/metadata.h"

namespace freshet::iceberg::rest {

// A member that is text, a number or a boolean. Otherwise empty.
std::string text_in(const nlohmann::json& object, std::string_view key);
Properties properties_in(const nlohmann::json& object, std::string_view key);
// Empty if it is absent.
std::string value_in(const Properties& properties, std::string_view key);

inline bool is_unauthenticated(const http::Response& response) {
  return response.status == 401 || response.status == 419;
}
// Whether the catalog itself says that a table or namespace does not exist. A gateway's 404 does not count.
bool is_missing(const http::Response& response);
// Whether the catalog has the table, but not its metadata file.
bool is_damaged(const http::Response& response);
// Whether a request that failed may have been carried out, or may yet be.
bool leaves_doubt(const http::Response& response);

// `Table does not exist (HTTP 404)`
std::string cause_of(const http::Response& response);

// What a request is for.
struct Action {
  std::string connection;
  std::string what;  // Completes `cannot ...`.

  // Throws `transient` where waiting may help, and otherwise `user`. `remedy` is for a request that was turned down.
  [[noreturn]] void fail_with(const http::Response& response, std::string_view remedy = "") const;
  [[noreturn]] void refuse_because(std::string_view cause, std::string_view remedy) const;

  // The body of a success. Throws for any other reply.
  nlohmann::json object_in(const http::Response& response) const;
};

}  // namespace freshet::iceberg::rest

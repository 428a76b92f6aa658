#include "iceberg/rest/replies.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace freshet::iceberg::rest {
namespace {

constexpr size_t kLongestCause = 500;

nlohmann::json body_of(const http::Response& response) { return nlohmann::json::parse(response.body, nullptr, false); }

std::string error_type_in(const http::Response& response) {
  return text_in(member_of(body_of(response), "error"), "type");
}

std::string usual_remedy(const http::Response& response, std::string_view own_remedy) {
  if (response.failure == http::Failure::unusable)
    return "Check the address. If the server's certificate is from a private authority, set CA_FILE.";
  if (response.failure != http::Failure::none) return "Check the network and the address.";
  if (response.is_transient()) return "The server is busy or failing; try again later.";
  if (response.status / 100 == 3) {
    const std::string origin = http::origin_of(response.header("location"));
    return std::format(
        "Redirects are not followed, so that credentials stay with one server. Give the final address{}.",
        origin.empty() ? "" : ", if you trust " + origin);
  }
  if (!own_remedy.empty()) return std::string(own_remedy);
  if (is_unauthenticated(response)) return "Check the connection's TOKEN, OAuth2 options or SIGV4 credentials.";
  if (response.status == 403) return "Check the connection's credentials, and what the catalog grants them.";
  return response.status == 404 && !is_damaged(response) ? "Check URI, WAREHOUSE and PREFIX." : "";
}

std::string sentence(const Action& action, std::string_view cause, std::string_view remedy) {
  return std::format("The connection {} cannot {}: {}.{}{}", action.connection, action.what, cause,
                     remedy.empty() ? "" : " ", remedy);
}

}  // namespace

std::string text_in(const nlohmann::json& object, std::string_view key) {
  const nlohmann::json& value = member_of(object, key);
  if (value.is_string()) return value.get<std::string>();
  return value.is_number() || value.is_boolean() ? value.dump() : "";
}

Properties properties_in(const nlohmann::json& object, std::string_view key) {
  Properties properties;
  const nlohmann::json& map = member_of(object, key);
  for (const auto& item : map.items()) properties[item.key()] = text_in(map, item.key());
  return properties;
}

std::string value_in(const Properties& properties, std::string_view key) {
  const auto found = properties.find(key);
  return found == properties.end() ? "" : found->second;
}

bool is_missing(const http::Response& response) {
  if (response.status != 404) return false;
  const std::string type = error_type_in(response);
  return !type.empty() && !is_damaged(response) && !to_lower(type).contains("warehouse");
}

bool is_damaged(const http::Response& response) {
  return response.status == 404 && error_type_in(response) == "NotFoundException";
}

bool leaves_doubt(const http::Response& response) {
  return response.failure == http::Failure::no_reply || response.status == 408 || response.status >= 500;
}

std::string cause_of(const http::Response& response) {
  if (response.failure != http::Failure::none) return response.cause;
  const nlohmann::json body = body_of(response);
  // As catalogs, AWS and OAuth2 servers put it.
  for (const std::string& text :
       {text_in(member_of(body, "error"), "message"), text_in(body, "message"), text_in(body, "Message"),
        text_in(body, "error_description"), text_in(body, "error")}) {
    std::string message(trim(utf8_prefix(text, kLongestCause)));
    std::ranges::replace_if(message, [](unsigned char c) { return c < ' '; }, ' ');
    if (message.ends_with('.')) message.pop_back();
    if (!message.empty()) return std::format("{} (HTTP {})", message, response.status);
  }
  return std::format("the server answered HTTP {}", response.status);
}

void Action::fail_with(const http::Response& response, std::string_view remedy) const {
  throw Error(response.is_transient() ? ErrorKind::transient : ErrorKind::user,
              sentence(*this, cause_of(response), usual_remedy(response, remedy)));
}

void Action::refuse_because(std::string_view cause, std::string_view remedy) const {
  throw Error(ErrorKind::user, sentence(*this, cause, remedy));
}

nlohmann::json Action::object_in(const http::Response& response) const {
  if (!response.is_success()) fail_with(response);
  nlohmann::json body = body_of(response);
  if (!body.is_object()) refuse_because("the reply is not a JSON object", "Check the address.");
  return body;
}

}  // namespace freshet::iceberg::rest

// HTTP, as far as a schema registry's client needs it.
#include "base/http.h"
#include "peers.h"

namespace freshet::http {

struct Client::Sessions {};

Client::Client(std::string ca_file) : ca_file_(std::move(ca_file)) {}
Client::~Client() = default;

Response Client::send(const Request& request) {
  const auto& [to_id, to_subject] = fuzz::registry_replies;
  const std::string_view body = request.url.contains("/subjects/") ? to_subject : to_id;
  return {.status = body.contains("error_code") ? 404 : 200, .body = std::string(body)};
}

bool Response::is_transient() const { return false; }
bool Backoff::wait_after(const Response& /*response*/) { return false; }
std::string encode(std::string_view text, std::string_view /*kept*/) { return std::string(text); }
std::string decode(std::string_view text) { return std::string(text); }
std::string origin_of(std::string_view url) { return std::string(url); }

}  // namespace freshet::http

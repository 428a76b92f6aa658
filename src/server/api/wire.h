// HTTP/1.1 on one connection: requests in and replies out, within limits. Everything here throws Hangup once the client
// is gone or too slow.
#pragma once

#include <format>
#include <memory>
#include <stdexcept>

#include "base/http.h"
#include "server/link.h"

namespace freshet::server::api {

// Ends a request with this status and message.
struct Refusal : std::runtime_error {
  Refusal(int code, const std::string& message) : std::runtime_error(message), status(code) {}

  int status;
};

template <class... Args>
[[noreturn]] void refuse_with(int status, std::format_string<Args...> message, Args&&... args) {
  throw Refusal(status, std::format(message, std::forward<Args>(args)...));
}

struct Request {
  std::string method;
  std::string path;  // Still encoded.
  http::Parameters query;
  http::Headers headers;

  std::string header(std::string_view name) const;  // Empty if it is absent.
  // In lower case, and without parameters.
  std::string content_type() const;
};

// Refuses what is not then text.
std::string decode_part(std::string_view encoded);

struct Reply {
  int status = 200;
  http::Headers headers{{"content-type", "application/json"}, {"cache-control", "no-store"}};
  std::string body;  // What has yet to be sent.
};

class Wire {
 public:
  explicit Wire(Link& link);
  ~Wire();

  // Begins the next exchange, and reads its request up to the body.
  Request read_request();
  std::string read_body();

  Reply reply;
  bool is_reply_large() const;
  // Sends the reply so far. After that its status and headers cannot change.
  void flush();
  bool has_flushed() const { return has_flushed_; }
  // Sends the rest. False if the connection can take no further request.
  bool finish();

 private:
  class Parser;

  void parse_until(const std::function<bool()>& is_enough, Link::Deadline deadline);
  std::string head(std::string_view framing) const;
  void send_body(std::string bytes, bool is_last);
  bool can_go_on() const;
  void linger();

  Link& link_;
  std::string received_;  // And not yet parsed.
  std::unique_ptr<Parser> parser_;
  bool has_flushed_ = false;
};

}  // namespace freshet::server::api

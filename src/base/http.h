// HTTP and HTTPS requests. Redirects are never followed, so headers reach no host but the one that was named.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace freshet::http {

using Headers = std::map<std::string, std::string, std::less<>>;  // Names are in lower case.
using Parameters = std::map<std::string, std::string>;

enum class Method { get, head, post, remove };

struct Request {
  Method method = Method::get;
  std::string url;  // Encoded, and without a query.
  Parameters query;
  Headers headers;
  std::string body;
};

enum class Failure {
  none,
  unusable,     // The address or a certificate is wrong. Nothing was sent.
  unreachable,  // Nothing was sent.
  no_reply,     // The request may have been carried out.
};

struct Response {
  int status = 0;  // 0 after a failure.
  Headers headers;
  std::string body;
  Failure failure = Failure::none;
  std::string cause;  // Of the failure.

  bool is_success() const { return status / 100 == 2; }
  // Whether waiting may help.
  bool is_transient() const;
  std::string header(std::string_view name) const;  // Empty if it is absent.
};

// Thread-safe. Keep it, since it holds connections.
class Client {
 public:
  // Trusts the authorities in `ca_file` alone or, if that is empty, those of SSL_CERT_FILE or the machine.
  explicit Client(std::string ca_file = "");
  ~Client();

  // A request that changes something is sent at most once. Refuses a header that HTTP cannot carry.
  Response send(const Request& request);

 private:
  struct Sessions;

  std::string ca_file_;
  std::unique_ptr<Sessions> idle_;
};

// The reply to one request, read a line at a time and no faster than that. It may take any time. For one thread.
class LineStream {
 public:
  // Trusts the authorities of SSL_CERT_FILE or the machine. A stop request ends the reply as a failure would.
  LineStream(const Request& request, std::stop_token stop);
  ~LineStream();

  // Without its line break. Nothing at the end.
  std::optional<std::string> next_line();
  // Once there has been a line.
  int status() const;
  // Why the reply ended before it was whole, or nothing.
  const std::string& cause() const { return cause_; }

 private:
  struct Transfer;

  void receive();

  std::stop_token stop_;
  std::string received_;
  size_t taken_ = 0;
  std::string cause_;
  std::unique_ptr<Transfer> transfer_;
};

// Bounds and spaces the tries of one request: patient with a busy server, and quick to give up on one that is not
// there.
class Backoff {
 public:
  // Waits, for as long as Retry-After asks if that is short. False, at once, if the request is not worth another try.
  bool wait_after(const Response& response);

 private:
  int tries_ = 0;
};

std::string_view to_string(Method method);

// Percent-encodes all but letters, digits, `-._~` and the characters of `kept`.
std::string encode(std::string_view text, std::string_view kept = "");
// As a query or the body of a form.
std::string encode(const Parameters& parameters);
std::string decode(std::string_view text);

// `https://host:port`, in lower case and without a default port. Empty unless the URL is HTTP or HTTPS and names no
// user.
std::string origin_of(std::string_view url);

}  // namespace freshet::http

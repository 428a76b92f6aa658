// The messages of PostgreSQL's protocol 3.0, and the errors that go out as such.
#pragma once

#include <bit>
#include <cstring>
#include <format>
#include <stdexcept>

#include "base/byte_order.h"
#include "server/link.h"

namespace freshet::server::postgres {

// SQLSTATEs.
constexpr const char* kProtocolViolation = "08P01";
constexpr const char* kNotSupported = "0A000";
constexpr const char* kBadValue = "22023";
constexpr const char* kNoSuchStatement = "26000";
constexpr const char* kNotAuthorized = "28000";
constexpr const char* kWrongPassword = "28P01";
constexpr const char* kNoSuchPortal = "34000";
constexpr const char* kRefused = "42000";
constexpr const char* kNoPrivilege = "42501";
constexpr const char* kSyntaxError = "42601";
constexpr const char* kNameTaken = "42P05";
constexpr const char* kTooManyConnections = "53300";
constexpr const char* kLimitExceeded = "54000";
constexpr const char* kCancelled = "57014";

struct Refusal : std::runtime_error {
  Refusal(const char* state, const std::string& message) : std::runtime_error(message), code(state) {}

  const char* code;
  size_t position = 0;  // In the query, in characters from 1.
};

template <class... Args>
[[noreturn]] void refuse_as(const char* code, std::format_string<Args...> message, Args&&... args) {
  throw Refusal(code, std::format(message, std::forward<Args>(args)...));
}

// Takes a message's fields in turn. Refuses one that is too short.
class FieldReader {
 public:
  explicit FieldReader(std::string_view body) : rest_(body) {}

  std::string_view bytes(size_t count);
  std::string text();
  template <std::integral Integer>
  Integer number() {
    Integer value = 0;
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return std::byteswap(value);
  }
  // After its length, which is -1 for null.
  std::optional<std::string_view> value();
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

struct Message {
  char type = 0;
  std::string body;
};

// What is sent is held until `flush`, or until there is much of it.
class Messenger {
 public:
  explicit Messenger(int socket) : link(socket) {}

  // Both refuse a longer one before they read it. The first message of a connection has no type.
  Message receive(size_t most_bytes, Link::Deadline deadline = {});
  std::string receive_untyped(size_t most_bytes, Link::Deadline deadline);

  void send(char type, std::string_view body = {});
  // `severity` is ERROR, FATAL, WARNING or NOTICE.
  void report(std::string_view severity, const Refusal& refusal);
  void notice(const std::string& text) { report("NOTICE", {"00000", text}); }
  void flush();

  Link link;

 private:
  std::string held_;
};

// As a field, which ends at a zero byte.
std::string terminated(std::string_view text);

}  // namespace freshet::server::postgres

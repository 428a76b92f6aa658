// One client's TCP connection, with or without TLS.
#pragma once

#include <openssl/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "server/address.h"

namespace freshet::server {

// The client has gone, or has kept the server waiting too long.
struct Hangup {};

// Null if there is no certificate.
std::shared_ptr<SSL_CTX> load_tls(const Security& security);

// For one thread at a time. All failures are Hangups.
class Link {
 public:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;

  // The socket does not block, and stays the caller's.
  explicit Link(int socket) : socket_(socket) {}

  // Takes no more than that from the socket, so that nothing sent before TLS can count as sent under it.
  std::string read(size_t bytes, Deadline deadline);
  // Waits for at least one byte, and adds what has come.
  void read_some(std::string& text, size_t most_bytes, Deadline deadline);
  // Gives up on a client that takes nothing for a minute.
  void write(std::string_view bytes);

  // The client sees the end, and may still send.
  void end_writing() const;

  void start_tls(SSL_CTX& context, Deadline deadline);
  bool has_tls() const { return tls_ != nullptr; }

 private:
  // Repeats the call, which is one of OpenSSL's under TLS, until it gives a positive count.
  template <class Call>
  size_t persist(short event, Deadline deadline, const Call& call);

  int socket_;
  std::shared_ptr<SSL> tls_;
};

}  // namespace freshet::server

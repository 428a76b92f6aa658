// Where a server listens, and what that needs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/error.h"

namespace freshet::server {

struct Address {
  std::string host;
  uint16_t port = 0;  // 0 for any that is free.

  std::string text() const;
};

// `HOST:PORT`, `[::1]:PORT`, or `:PORT` and `PORT` for loopback.
std::optional<Address> parse_address(const std::string& text);

// The address is taken, or is not this machine's.
struct CannotListen : Error {
  using Error::Error;
};

struct Security {
  std::filesystem::path certificate;  // Empty for no TLS.
  std::filesystem::path key;
  bool allows_plain_text = false;  // Beyond loopback too.
};

}  // namespace freshet::server

#include "server/address.h"

#include <re2/re2.h>

#include <format>

namespace freshet::server {

std::string Address::text() const {
  return host.contains(':') ? std::format("[{}]:{}", host, port) : std::format("{}:{}", host, port);
}

std::optional<Address> parse_address(const std::string& text) {
  static const RE2 form(R"((?:(?:\[([\w:.%]+)\]|([\w.-]*)):)?(\d+))");
  std::string bracketed;
  Address address;
  if (!RE2::FullMatch(text, form, &bracketed, &address.host, &address.port)) return std::nullopt;
  address.host += bracketed;
  if (address.host.empty()) address.host = "127.0.0.1";
  return address;
}

}  // namespace freshet::server

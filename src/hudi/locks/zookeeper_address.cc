#include "hudi/locks/zookeeper_address.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "base/whole_number.h"

namespace freshet::hudi {
namespace {

std::optional<ZooKeeperAddress::Server> parse_server(std::string_view text) {
  std::string_view port = "2181";
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    port = text.substr(colon + 1);
    text = text.substr(0, colon);
  }
  const bool is_bracketed = text.starts_with('[') && text.ends_with(']');
  if (is_bracketed) text = text.substr(1, text.size() - 2);
  if (parse_whole_number<uint16_t>(port).value_or(0) == 0) return std::nullopt;
  if (text.empty() || text.find_first_of(is_bracketed ? " @[]" : " @[]:") != std::string_view::npos)
    return std::nullopt;
  return ZooKeeperAddress::Server{std::string(text), std::string(port)};
}

}  // namespace

std::optional<ZooKeeperAddress> parse_zookeeper_address(std::string_view text) {
  ZooKeeperAddress address;
  const size_t slash = std::min(text.find('/'), text.size());
  if (text.substr(slash) != "/") address.root = text.substr(slash);
  if (slash == 0 || (!address.root.empty() && !is_zookeeper_path(address.root))) return std::nullopt;
  for (const auto part : std::views::split(text.substr(0, slash), ',')) {
    auto server = parse_server(trim(std::string_view(part)));
    if (!server) return std::nullopt;
    address.servers.push_back(std::move(*server));
  }
  return address;
}

bool is_zookeeper_path(std::string_view path) {
  const std::string closed = std::string(path) + "/";
  return path.starts_with('/') && !closed.contains("//") && !closed.contains("/./") && !closed.contains("/../") &&
         std::ranges::none_of(path, [](unsigned char c) { return c < ' '; });
}

}  // namespace freshet::hudi

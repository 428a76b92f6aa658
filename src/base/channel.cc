#include "base/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <span>

#include "base/io_error.h"

namespace freshet {
namespace {

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(sent);
  }
  return true;
}

bool receive_all(int socket, std::span<char> bytes) {
  while (!bytes.empty()) {
    const ssize_t received = recv(socket, bytes.data(), bytes.size(), 0);
    if (received == 0 || (received < 0 && errno != EINTR)) return false;
    if (received > 0) bytes = bytes.subspan(received);
  }
  return true;
}

}  // namespace

Channel::~Channel() {
  if (socket_ >= 0) close(socket_);
}

std::pair<Channel, Channel> Channel::pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) refuse_io("open", "a socket");
  return {Channel(ends[0]), Channel(ends[1])};
}

std::optional<Channel> Channel::connect(const std::filesystem::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path) refuse_io("open", path, ENAMETOOLONG);
  path.native().copy(address.sun_path, sizeof address.sun_path);
  Channel channel(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (channel.socket_ < 0) refuse_io("open", path);
  if (::connect(channel.socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return std::nullopt;
  return channel;
}

bool Channel::send(std::string_view message) const {
  const uint64_t size = message.size();
  return send_all(socket_, {reinterpret_cast<const char*>(&size), sizeof size}) && send_all(socket_, message);
}

std::optional<std::string> Channel::receive() const {
  uint64_t size = 0;
  if (!receive_all(socket_, {reinterpret_cast<char*>(&size), sizeof size})) return std::nullopt;
  std::string message(size, '\0');
  if (!receive_all(socket_, message)) return std::nullopt;
  return message;
}

bool Channel::wait_for_message(std::chrono::milliseconds patience) const {
  pollfd watched{.fd = socket_, .events = POLLIN};
  int ready = -1;
  while (ready = poll(&watched, 1, static_cast<int>(patience.count())), ready < 0 && errno == EINTR) {
  }
  return ready != 0;
}

void Channel::wait_until_closed() const {
  pollfd wanted{.fd = socket_, .events = POLLRDHUP};
  while (poll(&wanted, 1, -1) < 0 && errno == EINTR) {
  }
}

}  // namespace freshet

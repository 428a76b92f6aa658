// Whole messages over a stream socket. Each is its length in 8 bytes, least significant first, and then its bytes.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace freshet {

// One thread may send while another receives.
class Channel {
 public:
  // Takes the socket over.
  explicit Channel(int socket) : socket_(socket) {}
  Channel(Channel&& other) noexcept : socket_(std::exchange(other.socket_, -1)) {}
  ~Channel();

  static std::pair<Channel, Channel> pair();
  // Nothing if no process listens at this Unix socket.
  static std::optional<Channel> connect(const std::filesystem::path& path);

  // False, or nothing, once the other end is closed.
  bool send(std::string_view message) const;
  std::optional<std::string> receive() const;
  // Whether one has begun, or the other end has closed, within that time.
  bool wait_for_message(std::chrono::milliseconds patience) const;
  // Returns once the other end is closed, and reads nothing.
  void wait_until_closed() const;

  int descriptor() const { return socket_; }

 private:
  int socket_;
};

}  // namespace freshet

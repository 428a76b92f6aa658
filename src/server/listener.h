// Takes TCP connections, and gives each a thread.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <thread>

#include "server/address.h"

namespace freshet::server {

class Listener {
 public:
  // The stop is requested when the client hangs up, or the listener ends. It must not throw.
  using Serve = std::function<void(int socket, const std::stop_token& stop)>;

  // Refuses an address beyond loopback, unless `security` has TLS or allows plain text. Connections beyond the most are
  // closed at once.
  Listener(Address address, const Security& security, size_t most_connections, Serve serve);
  Listener(const Listener&) = delete;
  // Hangs up on every client, and waits for its thread.
  ~Listener();

  // With the port that it got.
  const Address& address() const { return address_; }
  bool is_on_loopback() const { return is_on_loopback_; }

 private:
  struct Client {
    int socket = -1;
    std::atomic<bool> has_ended = false;
    std::jthread thread;

    ~Client();
  };

  void accept_until(const std::stop_token& stop);
  void accept_one();

  Address address_;
  bool is_on_loopback_ = false;
  size_t most_connections_;
  Serve serve_;
  int socket_ = -1;
  std::list<Client> clients_;
  std::jthread acceptor_;
};

}  // namespace freshet::server

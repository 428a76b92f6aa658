#include "server/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "base/error.h"

namespace freshet::server {
namespace {

constexpr int kLookMilliseconds = 200;

bool is_loopback(const sockaddr* address) {
  if (address->sa_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

void switch_on(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

}  // namespace

Listener::Client::~Client() {
  shutdown(socket, SHUT_RDWR);
  thread = {};
  close(socket);
}

Listener::Listener(Address address, const Security& security, size_t most_connections, Serve serve)
    : address_(std::move(address)), most_connections_(most_connections), serve_(std::move(serve)) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address_.host.c_str(), std::to_string(address_.port).c_str(), &wanted, &found))
    refuse("Cannot listen at {}: {}.", address_.text(), gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  is_on_loopback_ = is_loopback(found->ai_addr);
  if (!is_on_loopback_ && security.certificate.empty() && !security.allows_plain_text) {
    refuse(
        "{} is beyond loopback, where statements and rows would travel in the clear. Add --tls-cert and --tls-key, "
        "or --insecure.",
        address_.text());
  }

  socket_ = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  switch_on(socket_, SOL_SOCKET, SO_REUSEADDR);
  sockaddr_in6 bound{};  // Both families have their port in this place.
  socklen_t size = sizeof bound;
  if (socket_ < 0 || bind(socket_, found->ai_addr, found->ai_addrlen) != 0 || listen(socket_, SOMAXCONN) != 0 ||
      getsockname(socket_, reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    const std::string cause = std::generic_category().message(errno);
    close(socket_);
    throw CannotListen(ErrorKind::user, std::format("Cannot listen at {}: {}.", address_.text(), cause));
  }
  address_.port = ntohs(bound.sin6_port);
  acceptor_ = std::jthread([this](const std::stop_token& stop) { accept_until(stop); });
}

Listener::~Listener() {
  acceptor_.request_stop();
  shutdown(socket_, SHUT_RDWR);
  acceptor_.join();
  close(socket_);
  for (Client& client : clients_) client.thread.request_stop();
}

void Listener::accept_until(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::vector<pollfd> watched{{.fd = socket_, .events = POLLIN}};
    for (const Client& client : clients_) {
      const bool is_stopped = client.thread.get_stop_token().stop_requested();
      watched.push_back({.fd = is_stopped ? -1 : client.socket, .events = POLLRDHUP});
    }
    poll(watched.data(), watched.size(), kLookMilliseconds);
    for (auto&& [client, seen] : std::views::zip(clients_, watched | std::views::drop(1))) {
      if (seen.revents != 0) client.thread.request_stop();
    }
    clients_.remove_if([](const Client& client) { return client.has_ended.load(); });
    if (watched[0].revents != 0 && !stop.stop_requested()) accept_one();
  }
}

void Listener::accept_one() {
  const int socket = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  // Descriptors may have run out.
  if (socket < 0) return std::this_thread::sleep_for(std::chrono::milliseconds(kLookMilliseconds));
  if (clients_.size() >= most_connections_) return void(close(socket));
  switch_on(socket, IPPROTO_TCP, TCP_NODELAY);
  switch_on(socket, SOL_SOCKET, SO_KEEPALIVE);
  Client& client = clients_.emplace_back(socket);
  try {
    client.thread = std::jthread([this, &client](const std::stop_token& stop) {
      serve_(client.socket, stop);
      shutdown(client.socket, SHUT_WR);
      client.has_ended = true;
    });
  } catch (const std::system_error&) {
    clients_.pop_back();
  }
}

}  // namespace freshet::server

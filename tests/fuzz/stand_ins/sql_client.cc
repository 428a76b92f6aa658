// The server's sockets and threads: one client at a time, served on the caller's thread.
#include "../target.h"
#include "base/log.h"
#include "peers.h"
#include "server/gate.h"
#include "server/link.h"
#include "server/listener.h"

namespace freshet {

void log_info(std::string_view /*message*/) {}
// The server logs an exception that it did not expect, and goes on.
void log_warning(std::string_view message) { fuzz::require(false, message); }

namespace server {

Listener::Listener(Address address, const Security& /*security*/, size_t most_connections, Serve serve)
    : address_(std::move(address)),
      is_on_loopback_(true),
      most_connections_(most_connections),
      serve_(std::move(serve)) {
  fuzz::accept_sql_client = [this] { serve_(-1, {}); };
}
Listener::~Listener() = default;
Listener::Client::~Client() = default;

std::string Link::read(size_t bytes, Deadline /*deadline*/) {
  auto& [steps, unread, received] = fuzz::sql_client;
  for (; unread.size() < bytes; steps.pop_front()) {
    if (steps.empty()) throw Hangup();
    unread += steps.front()(received);
  }
  std::string text = unread.substr(0, bytes);
  unread.erase(0, bytes);
  return text;
}

void Link::write(std::string_view bytes) { fuzz::sql_client.received += bytes; }
void Link::start_tls(SSL_CTX& /*context*/, Deadline /*deadline*/) { throw Hangup(); }
std::shared_ptr<SSL_CTX> load_tls(const Security& /*security*/) { return nullptr; }

Gate::Gate(size_t /*width*/) {}
void Gate::run(const std::stop_token& /*stop*/, const std::function<void()>& work) { work(); }

}  // namespace server
}  // namespace freshet

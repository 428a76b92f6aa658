#include "server/api/http_server.h"

#include "base/log.h"
#include "server/api/problem.h"
#include "server/api/router.h"
#include "server/listener.h"

namespace freshet::server {
namespace {

constexpr size_t kMostConnections = 300;
constexpr std::chrono::seconds kHandshakePatience{10};

void write_problem(api::Reply& reply, const api::Problem& problem) {
  reply.status = problem.status;
  reply.headers["content-type"] = "application/json";
  reply.body = api::text_of({{"error", problem.json}}) + '\n';
}

}  // namespace

class HttpServer::State {
 public:
  State(Backend& backend, const Address& address, const Security& security)
      : router_(backend),
        tls_(load_tls(security)),
        listener_(address, security, kMostConnections,
                  [this](int socket, const std::stop_token& stop) { serve(socket, stop); }) {
    log_info(std::format("The console and the HTTP API are at {}://{}/.", tls_ ? "https" : "http",
                         listener_.address().text()));
  }

 private:
  void serve(int socket, const std::stop_token& stop) {
    try {
      Link link(socket);
      if (tls_) link.start_tls(*tls_, std::chrono::steady_clock::now() + kHandshakePatience);
      api::Wire wire(link);
      do {
        exchange(wire, stop);
      } while (wire.finish());
    } catch (const Hangup&) {
      return;
    } catch (const std::exception& error) {
      log_warning(std::format("An HTTP client's connection has failed. {}", error.what()));
    }
  }

  void exchange(api::Wire& wire, const std::stop_token& stop) {
    try {
      router_.answer(wire.read_request(), wire, stop);
    } catch (const Hangup&) {
      throw;
    } catch (const std::exception& error) {
      // A reply that breaks off cannot be taken for a whole one.
      if (wire.has_flushed()) throw;
      write_problem(wire.reply, api::Problem(error));
    }
  }

  api::Router router_;
  std::shared_ptr<SSL_CTX> tls_;
  Listener listener_;  // Last, so that its threads end first.
};

HttpServer::HttpServer(Backend& backend, const Address& address, const Security& security)
    : state_(std::make_unique<State>(backend, address, security)) {}

HttpServer::~HttpServer() = default;

}  // namespace freshet::server

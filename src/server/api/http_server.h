// Serves the console, the HTTP API and metrics, from its construction to its destruction. docs/http-api.md is its
// manual.
#pragma once

#include <memory>

#include "server/address.h"
#include "server/backend.h"

namespace freshet::server {

class HttpServer {
 public:
  HttpServer(Backend& backend, const Address& address, const Security& security);
  ~HttpServer();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace freshet::server

// Serves a home to PostgreSQL's clients, from its construction to its destruction. docs/sql-clients.md is its manual.
#pragma once

#include <memory>

#include "server/address.h"
#include "server/backend.h"

namespace freshet::server {

class PostgresServer {
 public:
  PostgresServer(Backend& backend, const Address& address, const Security& security);
  ~PostgresServer();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace freshet::server

// Serves a home to PostgreSQL's clients, from its construction to its destruction. docs/sql-clients.md is its manual.
#pragma once

#include <memory>

#include "jobs/home.h"
#include "server/address.h"
#include "server/tokens.h"

namespace freshet::server {

class PostgresServer {
 public:
  // The home and the tokens must outlive it.
  PostgresServer(jobs::Home& home, const Tokens& tokens, const Address& address, const Security& security);
  ~PostgresServer();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace freshet::server

// What every way into a server works with. It must all outlive them.
#pragma once

#include "jobs/home.h"
#include "server/gate.h"
#include "server/tokens.h"

namespace freshet::server {

constexpr size_t kQueriesAtOnce = 4;

struct Backend {
  jobs::Home& home;
  const Tokens& tokens;
  Gate& queries;
};

}  // namespace freshet::server

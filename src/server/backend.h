// What every way into a server works with. It must outlive them. Thread-safe.
#pragma once

#include "jobs/home.h"
#include "server/gate.h"
#include "server/result_budget.h"
#include "server/revocations.h"
#include "server/tokens.h"

namespace freshet::server {

struct Backend {
  static constexpr size_t kQueriesAtOnce = 4;

  // Its memory limit must be set.
  jobs::Home& home;
  const Tokens& tokens;
  Gate queries{kQueriesAtOnce};
  ResultBudget results{home.settings.memory_limit};
  Revocations revocations{tokens};
};

}  // namespace freshet::server

// The statements of a request, and how they are carried out.
#pragma once

#include <limits>

#include "server/api/call.h"

namespace freshet::server::api {

struct Script {
  std::vector<sql::Statement> statements;
  // SET statements that a client has had carried out before. Nothing for a client that keeps no such list.
  std::optional<std::vector<sql::Statement>> settings;
  int64_t most_rows = std::numeric_limits<int64_t>::max();  // Of each result.
  bool outlines_tables = false;
};

// From the request's body, which is SQL or JSON.
Script read_script(const Call& call);

// Stops at the first statement that fails. Replies in the format that the request accepts.
void carry_out(const Call& call, const Script& script);

}  // namespace freshet::server::api

// One request of a client whose token is known, and what routes do with it.
#pragma once

#include <stop_token>

#include "engine/result.h"
#include "server/api/problem.h"
#include "server/api/wire.h"
#include "server/backend.h"
#include "session/session.h"

namespace freshet::server::api {

struct Call {
  Backend& backend;
  // For the routes that look things up, so that the console answers while long queries fill the other gate.
  Gate& lookups;
  Gate& previews;
  Wire& wire;
  const Request& request;
  const Credential& credential;
  std::string subject;   // What stands for the `{}` of the route.
  std::stop_token stop;  // The client has hung up, or its token has been revoked.

  jobs::Home& home() const { return backend.home; }
  session::Context context() const;

  std::optional<std::string> parameter(const std::string& name) const;
  int64_t count_parameter(const std::string& name, int64_t otherwise, int64_t least, int64_t most) const;

  // Calls `step` at the gate until it returns false, and sends the reply from this thread whenever that has grown
  // large. So most queries have ended, and freed their memory, before their client has read a row, and a client that is
  // slow to read holds up no other.
  void pour(Gate& gate, const std::function<bool()>& step) const;

  void answer(const Json& json) const { wire.reply.body = text_of(json) + '\n'; }
};

// All the rows of a small result, as objects.
Json objects_of(engine::Result& result);

}  // namespace freshet::server::api

// The formats in which the outcomes of a script are sent.
#pragma once

#include <memory>

#include "server/api/problem.h"
#include "server/api/wire.h"
#include "session/session.h"

namespace freshet::server::api {

// Adds to a reply. For each statement it gets `begin`, `write_rows` if there are any, and `end`.
class ResultWriter {
 public:
  virtual ~ResultWriter() = default;

  virtual void begin(const sql::Location& location, const session::Outcome& outcome, bool is_last) = 0;
  // Writes a few. False once it wants no more.
  virtual bool write_rows(engine::Result& rows) = 0;
  virtual void end() {}

  virtual bool can_tell_of_failure() const { return false; }
  // With an error, it may come at any point.
  virtual void finish(const Json& /*error*/) {}
};

// By the request's Accept. It sets the reply's type.
std::unique_ptr<ResultWriter> writer_for(const Request& request, Wire& wire, int64_t most_rows);

Json to_json(std::span<const engine::Column> columns);
// As a JSON array.
void append_array(std::string& out, const engine::Row& row);

}  // namespace freshet::server::api

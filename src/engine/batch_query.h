// A query whose rows are to be stored, and so come as Arrow batches. It is planned once and can run many times.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "engine/query_text.h"
#include "engine/row_expressions.h"

namespace freshet::engine {

// Where a job's query differs from an ad-hoc one: a field that its table lacks reads as null, a written cast that
// fails gives null unless `on_cast_error` says otherwise, and so does a division by zero.
struct JobRules {
  OnCastError on_cast_error = OnCastError::null;
  bool allows_cartesian_products = false;
  // Lets rows come on all cores, in any order but that of the rows which one scanned row gives.
  bool is_unordered = false;
};

// An expression failed on some value. The same query may succeed on other rows.
class ValueError : public Error {
 public:
  explicit ValueError(const std::string& message) : Error(ErrorKind::user, message) {}
};

// For one thread at a time. Destroy it before its Engine.
class BatchQuery {
 public:
  // Refuses a query that cannot be planned. Reads no table. The resolver is called only during this call.
  BatchQuery(Engine& engine, const QueryText& text, const TableResolver& resolver,
             const std::optional<JobRules>& rules = {});
  ~BatchQuery();

  // Names may repeat. Ids are unique at all depths. A 128-bit integer, which `sum` gives, becomes a bigint.
  const Fields& fields() const;
  // Whether a column of text stands for an interval, which tables lack.
  bool is_interval(size_t column) const;
  // A warning for each field that reads as null because it is missing. If there are any, the type of a column that
  // holds only nulls is arbitrary.
  const std::vector<std::string>& missing_fields() const;

  // Ends any earlier run, and scans the tables anew. This and `next` throw a ValueError where that is the cause.
  // They also throw after a stop request, from any thread.
  void start(std::stop_token cancellation = {});
  // Null at the end.
  Batch next();
  // Ends the run, so that no table is being read any more.
  void stop();

  // Values that written casts have turned into null since the last call.
  int64_t take_failed_casts();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace freshet::engine

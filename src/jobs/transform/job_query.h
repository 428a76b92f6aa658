// A job's query, bound to the rows of one run.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/batch_query.h"
#include "jobs/query_rows.h"
#include "jobs/transform/planner.h"
#include "sql/options.h"

namespace freshet::jobs {

engine::JobRules query_rules(const sql::JobDefinition& job, const sql::Options& options);

// Sorts the rejects by their source rows, and leaves one for each.
void keep_each_once(std::vector<ledger::Reject>& rejects);

// All that it is given must outlive it. For one thread at a time.
class JobQuery {
 public:
  // Refuses a query that cannot be planned. A step with no intakes serves for checking.
  JobQuery(const QueryShape& shape, const sql::JobDefinition& job, const sql::Options& options, Tables& tables,
           const Step& step);
  ~JobQuery();

  // The job's own result columns, which come first in each batch.
  const Fields& fields() const { return fields_; }
  const std::vector<std::string>& missing_fields() const { return query_->missing_fields(); }
  const std::string& sql() const { return sql_; }

  // Runs the query from its beginning. What it returns throws a ValueError if an expression fails.
  QueryRows::Next start();

  // Runs `pass` again, without the rows on which the query has failed.
  template <class Pass>
  auto past_failing_rows(const Pass& pass) {
    while (true) {
      try {
        return QueryRows::unwrapping(pass);
      } catch (const engine::ValueError& error) {
        reject_failing_rows(error);
      }
    }
  }

  const std::vector<ledger::Reject>& rejects() const { return rejects_; }

  // Once a pass has ended: the rows read, filtered, unmatched, rejected here and produced, and the failed casts.
  ledger::Counts counts();
  // Of the first input: the rows that the pass found, as in InputTable; and the fields that it read, if it read any.
  std::optional<int64_t> scanned() const { return inputs_.empty() ? std::nullopt : inputs_[0]->scanned(); }
  const Fields& fields_read() const;

 private:
  class Probe;

  // Finds the input rows on which the query fails, and leaves them out from now on. Throws the error again if no row is
  // to blame.
  void reject_failing_rows(const engine::ValueError& error);
  StampedBatch next();
  std::vector<Stamp> stamps_of(const Batch& batch);
  void bisect(engine::BatchQuery& trial, size_t input, const Batch& rows);

  const QueryShape& shape_;
  const Step& step_;
  Counters counters_;
  std::shared_ptr<Timestamp> window_ = std::make_shared<Timestamp>();
  std::vector<std::shared_ptr<InputTable>> inputs_;
  std::vector<std::shared_ptr<Probe>> probes_;
  std::string sql_;
  std::unique_ptr<engine::BatchQuery> query_;
  std::function<std::unique_ptr<engine::BatchQuery>()> make_trial_;
  Fields fields_;
  std::vector<ledger::Reject> rejects_;

  size_t next_window_ = 0;
  int64_t produced_ = 0;
  std::vector<uint16_t> produced_by_rank_;
};

}  // namespace freshet::jobs

// A transformation's query over the rows of one step, as the input of a task.
#pragma once

#include "jobs/transform/job_query.h"
#include "jobs/transform/transformation.h"

namespace freshet::jobs {

// What a query has counted and rejected.
struct QueryTally {
  ledger::Counts counts;
  std::vector<ledger::Reject> rejects;
};

// All that it is given must outlive it.
class StepQuery {
 public:
  // Refuses a query that cannot be planned, or does not suit the target.
  StepQuery(Transformation& transformation, const connectors::TargetState& target, const Step& step);

  JobQuery& query() { return query_; }
  const std::vector<MappedColumn>& columns() const { return columns_; }
  const std::vector<std::string>& match_key() const { return match_key_; }

  Task task() const;
  // Has the task executed, with the result's rows numbered from here on.
  TaskResult execute(const Execute& execute, int64_t first_sequence);
  // How many numbers that took.
  int64_t sequence_count() const { return sequence_count_; }

  // The query's counts with those of its result added, and how many rows they must account for. Adds the query's own
  // rejects to the spool.
  std::pair<ledger::Counts, int64_t> account(const ledger::Counts& of_result, RejectSpool& rejects);

 private:
  Transformation& transformation_;
  const Job& job_;
  const QueryShape& shape_;
  const connectors::TargetState& target_;
  const Step& step_;
  std::vector<std::string> match_key_;
  JobQuery query_;
  std::vector<MappedColumn> columns_;
  int64_t sequence_count_ = 0;
  std::optional<QueryTally> of_executors_;  // In place of what `query_` knows.
};

}  // namespace freshet::jobs

#include "jobs/transform/step_query.h"

#include "connectors/lake/external_tables.h"
#include "connectors/system_columns.h"
#include "jobs/python_function.h"
#include "jobs/shares/query_shares.h"

namespace freshet::jobs {

StepQuery::StepQuery(Transformation& transformation, const connectors::TargetState& target, const Step& step)
    : transformation_(transformation),
      job_(transformation.job()),
      shape_(*transformation.shape()),
      target_(target),
      step_(step),
      match_key_(transformation.match_key(target)),
      query_(shape_, job_.definition, job_.options, transformation.tables(), step),
      columns_(transformation.map(query_, target, false)) {}

Task StepQuery::task() const {
  Task task =
      QueryRows::task(target_, shape_.mode == Mode::rows && !step_.intakes.empty() ? step_.intakes.front().count() : 0);
  if (!match_key_.empty()) connectors::ensure_sequence(task.system_columns);
  if (!job_.definition.transformation->delete_when.text.empty())
    task.system_columns.push_back(connectors::delete_flag());
  if (!job_.definition.is_view() && job_.options.has("ON_CAST_ERROR") &&
      job_.options.keyword("ON_CAST_ERROR") == "NULL")
    task.rules.on_declared_cast_error = OnCastError::null;
  task.rules.function = python_function_in(job_.options);
  task.rules.expectations = job_.definition.expectations;
  return task;
}

TaskResult StepQuery::execute(const Execute& execute, int64_t first_sequence) {
  const auto execute_from = [&](connectors::Source& rows) {
    Task fresh = task();
    fresh.inputs[0].first_sequence = first_sequence;
    TaskResult executed = execute(fresh, rows);
    if (!executed.failed_inputs.empty()) refuse("{}", executed.failed_inputs.front().problem);
    return executed;
  };
  if (job_.home.spark && (!step_.intakes.empty() || shape_.inputs.empty())) {
    QueryShares shares(transformation_, step_, columns_, query_.missing_fields().empty());
    while (true) {
      try {
        TaskResult executed = execute_from(shares);
        of_executors_ = shares.tally();
        sequence_count_ = shares.sequence_count();
        return executed;
      } catch (const QueryShares::OutOfNumbers&) {
        continue;
      }
    }
  }
  QueryRows rows([this] { return query_.start(); }, columns_, query_.missing_fields().empty());
  TaskResult executed = query_.past_failing_rows([&] { return execute_from(rows); });
  sequence_count_ = rows.sequence_count();
  return executed;
}

// Where each input row gives at most one row, all must be accounted for. Otherwise the input's scan has balanced
// itself, and the rows that the query produced are left.
std::pair<ledger::Counts, int64_t> StepQuery::account(const ledger::Counts& of_result, RejectSpool& rejects) {
  auto [counts, own_rejects] = of_executors_ ? *of_executors_ : QueryTally{query_.counts(), query_.rejects()};
  const bool is_one_to_one = shape_.mode == Mode::rows && !shape_.multiplies_rows;
  const int64_t read = counts.rows_read;
  const int64_t offered = is_one_to_one ? read : counts.rows_produced + counts.rows_filtered + counts.rows_rejected;
  for (const ledger::Reject& reject : own_rejects) rejects.add(reject);
  counts += of_result;
  counts.rows_read = read;
  return {counts, offered};
}

}  // namespace freshet::jobs

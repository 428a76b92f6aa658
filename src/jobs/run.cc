#include "jobs/run.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "connectors/system_columns.h"
#include "jobs/balance/unbalanced.h"
#include "jobs/recovery.h"
#include "ledger/acting_user.h"
#include "sql/printer.h"

namespace freshet::jobs {

using connectors::SystemColumn;

Run::Run(Home& home, const connectors::TargetState& target, RunPlan plan)
    : home_(home), record_(std::move(plan.record)) {
  const auto seal = [&](SystemColumn column) { return home.ledger.seal(target.identity, field_of(column).name); };
  record_.started_at = now();
  record_.id = connectors::new_run_id(record_.job_name, record_.started_at);
  record_.predecessor = target.mark.run;
  if (record_.started_by.empty()) record_.started_by = ledger::current_user();
  record_.cluster = home.cluster;
  if (record_.kind == ledger::RunKind::load) {
    record_.commit_time = std::max({record_.started_at, target.last_commit_time, seal(SystemColumn::commit_time)});
    record_.floor = seal(SystemColumn::event_time);
    record_.first_sequence = target.next_sequence;
  }
  record_.log_location = home.log_file();
  home.ledger.plan_run(record_, plan.inputs, plan.seals);
  log_info(std::format("Run {} is planned.", record_.id.text));
}

bool Run::carry_out(const std::function<bool()>& work) {
  try {
    if (!work()) {
      home_.ledger.close_run(record_.id, ledger::RunStatus::failed, "");
      return false;
    }
  } catch (const std::exception& error) {
    if (const auto* unbalanced = dynamic_cast<const Unbalanced*>(&error))
      home_.ledger.add_balances({record_.id, record_.job_name, record_.target, now()}, {&unbalanced->balance(), 1});
    if (!close_after_error(home_, record_, error)) throw;
  }
  home_.ledger.settle_run(record_.id);
  log_info(std::format("Run {} committed {}.", record_.id.text, count_of(record_.counts.rows_written, "row")));
  return true;
}

void Run::balance(const ledger::Counts& counts, int64_t offered, std::span<const ledger::InputRecord> inputs,
                  RejectSpool& rejects) {
  ledger::Outcome outcome{record_, {std::from_range, inputs}, balances_};
  outcome.run.counts = counts;
  outcome.balances.push_back(row_balance(counts, offered));
  store_outcomes({&outcome, 1}, rejects, {});
}

void Run::store_outcomes(std::span<const ledger::Outcome> outcomes, RejectSpool& rejects,
                         std::span<const ledger::StaleRun> made_stale) {
  home_.ledger.balance_run(outcomes, [&] { return rejects.next(); }, made_stale);
  record_ = outcomes.back().run;
  record_.balanced = true;
}

ledger::Balance row_balance(const ledger::Counts& counts, int64_t offered) {
  const int64_t came = offered + counts.rows_restored;
  const int64_t merged = counts.rows_superseded + counts.rows_deduplicated + counts.deletes_applied;
  const int64_t found = counts.rows_written + counts.rows_filtered + counts.rows_rejected + merged;
  ledger::Balance balance{.name = "rows",
                          .passed = found == came,
                          .checked = came,
                          .failed = std::abs(found - came),
                          .expected = std::to_string(came),
                          .actual = std::to_string(found)};
  if (balance.passed) return balance;
  balance.detail = std::format("{} rows came, but {} were written, {} filtered, {} rejected and {} merged by key.",
                               came, counts.rows_written, counts.rows_filtered, counts.rows_rejected, merged);
  throw Unbalanced(ErrorKind::internal, "The run does not balance, so it was not committed: " + balance.detail,
                   balance);
}

std::string recorded_name(const iceberg::TableName& table) { return sql::to_sql(connectors::full_name(table)); }

}  // namespace freshet::jobs

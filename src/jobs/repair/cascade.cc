#include "jobs/repair/cascade.h"

#include "jobs/repair/redo.h"
#include "jobs/repair/repair_run.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

// Null if all that feeds the job is up to date, or is to stay stale.
const Node* pending_upstream(const Graph& graph, const std::string& job, std::span<const ledger::StaleRun> all) {
  for (const Node* node : graph.in_order(job)) {
    const auto is_pending = [&](const ledger::StaleRun& stale) {
      return stale.job == node->record.id && stale.cascades;
    };
    if (node->record.name != job && std::ranges::any_of(all, is_pending)) return node;
  }
  return nullptr;
}

Repaired replay_stale_runs(const Job& job, std::span<const ledger::StaleRun> stale) {
  require_repairable(job);
  const History history(job.home, job.target_name);
  RepairPlan plan = plan_stale_runs(history, stale);
  plan.cascades = true;
  if (plan.steps.empty()) return {};
  try {
    return carry_out_repair(job, history, plan);
  } catch (const SourceGone&) {
    throw;
  } catch (const connectors::Inexact&) {
    if (!can_rebuild(job, history)) throw;
    const size_t planned = plan.steps.size();
    complete_plan(plan, job, history, /*rebuilds=*/true);
    if (plan.steps.size() == planned) throw;
    return carry_out_repair(job, history, plan);
  }
}

}  // namespace

RepairPlan plan_stale_runs(const History& history, std::span<const ledger::StaleRun> stale) {
  std::map<const Family*, RepairStep> steps;
  for (const ledger::StaleRun& run : stale) {
    const Family* family = history.family_of(run.run.text);
    if (family && !family->is_undone())
      steps.try_emplace(family, family, ledger::RunKind::replay, family->definition(), run.cause, true);
  }
  return {.steps = {std::from_range, steps | std::views::values}};
}

bool carry_on_cascade(Turn& turn, const Graph& graph) {
  ledger::Ledger& ledger = turn.home.ledger;
  std::vector<ledger::StaleRun> stale = ledger.stale_runs(turn.record.id);
  const Node& node = *graph.in_order(turn.record.name).back();
  if (node.definition.is_view() || std::ranges::none_of(stale, &ledger::StaleRun::cascades)) return true;
  if (const Node* upstream = pending_upstream(graph, turn.record.name, ledger.stale_runs())) {
    turn.report.waiting = std::format("A repair has yet to reach the {}.", subject_of(upstream->definition));
    return false;
  }

  std::erase_if(stale, [](const ledger::StaleRun& run) { return !run.cascades; });
  try {
    return turn.attempt([&](const Job& job) {
      const Repaired done = replay_stale_runs(job, stale);
      turn.add_warnings(done.warnings);
      turn.report.runs.append_range(done.runs);
      turn.report.counts += done.counts;
    });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::user) throw;
    // New rows should not wait for what only a person can mend.
    ledger.set_cascades(turn.record.id, false);
    turn.report.errors.push_back(std::format(
        "The repair has stopped here, so the table stays stale. {} To try again: REPLAY STALE RUNS OF JOB {} CASCADE",
        error.what(), sql::to_sql(sql::Path{turn.record.name})));
    return true;
  }
}

}  // namespace freshet::jobs

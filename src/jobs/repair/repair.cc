#include "jobs/repair/repair.h"

#include "jobs/definition.h"
#include "jobs/recovery.h"
#include "jobs/repair/cascade.h"
#include "jobs/repair/redo.h"
#include "jobs/repair/staleness.h"
#include "jobs/runner_lock.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

using RepairVerb = sql::Repair::Verb;

constexpr int kMostRepairTries = 3;

// They choose what a job reads, which for a run is settled.
constexpr std::array kChoosingOptions = {"LOCATION",    "BUCKET",       "PREFIX",          "TOPIC",
                                         "STREAM",      "START_FROM",   "END_AT",          "FILE_PATTERN",
                                         "FILE_SUFFIX", "DATE_PATTERN", "ON_EXISTING_ROWS"};

class RepairPlanner {
 public:
  RepairPlanner(const Job& job, const History& history, const sql::Repair& statement,
                const std::filesystem::path& folder)
      : job_(job), history_(history), statement_(statement), folder_(folder) {}

  RepairPlan plan() {
    RepairPlan plan{.steps = chosen_steps(), .cascades = statement_.cascades};
    if (plan.steps.empty()) return plan;
    for (RepairStep& step : plan.steps) {
      step.definition = definition_for(*step.family);
      step.is_as_recorded = !uses_current_definition();
    }
    complete_plan(plan, job_, history_, statement_.rebuilds);

    const bool replays_all = statement_.verb == RepairVerb::replay_job && !statement_.from && !statement_.to;
    const std::vector<ledger::StaleRun> stale = job_.home.ledger.stale_runs(job_.record.id);
    const std::set<RunId> stale_ids(std::from_range, stale | std::views::transform(&ledger::StaleRun::run));
    for (RepairStep& step : plan.steps) {
      step.is_stale = stale_ids.contains(step.family->head().id);
      step.takes_current_keys |= replays_all;
    }
    return plan;
  }

 private:
  std::vector<RepairStep> chosen_steps() const {
    if (statement_.verb == RepairVerb::replay_stale)
      return plan_stale_runs(history_, job_.home.ledger.stale_runs(job_.record.id)).steps;
    if (statement_.verb == RepairVerb::replay_run || statement_.verb == RepairVerb::undo_run) {
      const Family* family = history_.family_of(statement_.subject);
      if (!family) refuse("The run {} has committed nothing.", statement_.subject);
      if (!std::ranges::contains(history_.families_of(job_.record), family))
        refuse("The run is of an earlier job of this name, whose rows this one has not taken over.");
      if (statement_.verb == RepairVerb::replay_run) return {{family}};
      if (family->is_undone()) return {};
      if (!history_.stands(statement_.subject))
        refuse("The run has been replaced by {}, whose rows are there now.", family->head().id.text);
      return {{family, ledger::RunKind::undo}};
    }

    std::vector<RepairStep> steps;
    for (const Family* family : history_.families_of(job_.record)) {
      if (family->is_undone()) continue;
      if (statement_.verb == RepairVerb::replay_job && is_in_range(*family)) steps.push_back({family});
      // A query's rows may depend on each other, so it runs whole.
      if (statement_.verb == RepairVerb::replay_rejects && family->reject_holder())
        steps.push_back({family, job_.definition.transformation ? ledger::RunKind::replay : ledger::RunKind::rejects});
    }
    return steps;
  }

  bool is_in_range(const Family& family) const {
    const ledger::RunRecord& origin = family.origin();
    const Timestamp from = statement_.from.value_or(Timestamp::min());
    const Timestamp to = statement_.to.value_or(Timestamp::max());
    if (origin.range)
      return origin.range->start != origin.range->end && origin.range->start.time < to &&
             ledger::Position{from} < origin.range->end;
    if (!statement_.from && !statement_.to) return origin.counts.rows_read > 0 || family.basis().counts.rows_read > 0;
    return family.event_times().overlaps({from, to - std::chrono::microseconds(1)});
  }

  bool uses_current_definition() const {
    if (statement_.definition != sql::Repair::Definition::usual)
      return statement_.definition == sql::Repair::Definition::current;
    return statement_.verb == RepairVerb::replay_job || statement_.verb == RepairVerb::replay_rejects;
  }

  std::string definition_for(const Family& family) {
    const std::string& base = uses_current_definition() ? job_.record.sql : family.definition();
    if (statement_.changes.empty()) return base;
    const auto [entry, is_new] = changed_.try_emplace(base);
    if (is_new) entry->second = with_changes(sql::parse_definition<sql::JobDefinition>(base));
    return entry->second;
  }

  std::string with_changes(sql::JobDefinition definition) const {
    const sql::OptionTable table = check_options(definition).table();
    for (const sql::Option& change : statement_.changes) {
      const sql::OptionSpec* spec = table.find(change.name);
      if (spec && std::ranges::contains(kChoosingOptions, spec->name))
        sql::refuse_at(change.location, "A replay reads what the run read, so it cannot SET {}.", spec->name);
      std::erase_if(definition.options, [&](const sql::Option& option) { return spec && option.name == spec->name; });
    }
    definition.options.append_range(statement_.changes);
    return sql::to_sql(resolve(std::move(definition), folder_, job_.home.engine));
  }

  const Job& job_;
  const History& history_;
  const sql::Repair& statement_;
  const std::filesystem::path& folder_;
  std::map<std::string, std::string> changed_;  // By the definition without the changes.
};

void require_cascade_possible(const std::vector<const Node*>& downstream) {
  for (const Node* node : downstream) {
    if (node->definition.target.empty() && !node->record.last_run.text.empty()) {
      refuse(
          "CASCADE cannot reach the job {}, whose files cannot be taken back. Leave it out, and then use REPLAY STALE "
          "RUNS OF JOB on the others.",
          node->record.name);
    }
  }
}

// Says how a repair that is not exact can be made so.
[[noreturn]] void refuse_inexact(const connectors::Inexact& reason, const Job& job, const History& history,
                                 sql::Repair statement) {
  const bool helps = !statement.rebuilds && !dynamic_cast<const SourceGone*>(&reason) && can_rebuild(job, history);
  statement.rebuilds = true;
  statement.changes = check_options(job.definition).table().redact(statement.changes);
  refuse("The repair cannot be exact, so nothing was changed. {}{}", reason.what(),
         helps ? std::format(" To do all the job's runs again with it: {}", sql::to_sql(statement)) : "");
}

void repair_once(const Job& job, const sql::Repair& statement, const std::filesystem::path& folder,
                 RepairReport& report) {
  const History history(job.home, job.target_name);
  const RepairPlan plan = RepairPlanner(job, history, statement, folder).plan();
  report.loads = plan.steps.size();
  if (plan.steps.empty() || job.home.settings.dry_run) return;
  if (job.record.last_run.text.empty()) refuse("The job has yet to take over from its predecessor. Let it run first.");
  history.require_no_open_run();
  try {
    std::filesystem::create_directories(job.home.scratch());
    report.done = carry_out_repair(job, history, plan);
  } catch (const connectors::Inexact& reason) {
    refuse_inexact(reason, job, history, statement);
  }
}

}  // namespace

RepairReport repair(Home& home, const ledger::JobRecord& job, const sql::Repair& statement,
                    const std::filesystem::path& folder) {
  const Job current(home, job);
  require_repairable(current);
  RepairReport report{.job = job.name};
  if (home.settings.dry_run) return repair_once(current, statement, folder, report), report;

  const RunnerLock lock(home);
  recover(home);
  const Graph graph(home);
  const std::vector<const Node*> downstream = downstream_of(graph, {current.definition.target});
  if (statement.cascades) require_cascade_possible(downstream);
  for (int tries = 1;; ++tries) {
    try {
      repair_once(Job(home_of(home, job), home.ledger.find_job_or_part(job.id).value()), statement, folder, report);
      break;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::conflict || tries == kMostRepairTries) throw;
    }
  }

  for (const Node* node : downstream) {
    // Views are rebuilt in any case, and so wait for no further statement.
    const std::vector<ledger::StaleRun> stale = home.ledger.stale_runs(node->record.id);
    if (stale.empty() || (!statement.cascades && !node->definition.is_view())) continue;
    if (statement.cascades && !std::ranges::all_of(stale, &ledger::StaleRun::cascades))
      home.ledger.set_cascades(node->record.id, true);
    report.downstream.push_back(take_one_turn(home, *node));
  }
  const std::map<std::string, std::string> stale = stale_jobs(home, graph);
  for (const Node* node : downstream) {
    if (stale.contains(node->record.name)) report.stale.push_back(node->record.name);
  }
  home.clear_scratch();
  return report;
}

ledger::JobRecord job_of(Home& home, const ledger::RunRecord& run) {
  const std::optional<ledger::JobRecord> job = home.ledger.find_job(run.job_name);
  if (job && (home.ledger.find_job_or_part(run.job) || Job(home, *job).target_name == run.target)) return *job;
  if (run.job.text.empty() || run.job_name.starts_with('$'))
    refuse("The run {} is not a job's, and cannot be done again or undone.", run.id.text);
  refuse("The job {} has been dropped since. The rows of its run are those with $run_id = {}.", run.job_name,
         sql::quote_string(run.id.text));
}

}  // namespace freshet::jobs

#include "jobs/repair/history.h"

#include "jobs/definition.h"
#include "jobs/repair/recall.h"
#include "jobs/statements/statement_run.h"
#include "sql/parser.h"

namespace freshet::jobs {
namespace {

bool reloads(const sql::JobDefinition& job) {
  const sql::Options options = check_options(job);
  return !job.is_view() && options.has("ON_EXISTING_ROWS") && options.keyword("ON_EXISTING_ROWS") == "RELOAD";
}

Timestamp creation_time(const Home& home, const std::string& target) {
  for (const ledger::Definition& table : home.ledger.list(ledger::ObjectKind::table)) {
    if (table.name == target || std::format("{}.{}", connectors::kLakeCatalog, table.name) == target)
      return table.created_at;
  }
  return Timestamp::min();
}

}  // namespace

const ledger::RunRecord& Family::head() const {
  return std::ranges::find_last_if(runs, [](const auto& run) { return run.kind != ledger::RunKind::rejects; }).front();
}

const ledger::RunRecord& Family::basis() const {
  return std::ranges::find_last_if(runs, [](const auto& run) { return run.kind <= ledger::RunKind::replay; }).front();
}

std::vector<const ledger::RunRecord*> Family::standing() const {
  std::vector<const ledger::RunRecord*> found;
  for (const ledger::RunRecord& run : runs) {
    if (run.status == ledger::RunStatus::committed && run.kind != ledger::RunKind::undo) found.push_back(&run);
  }
  return found;
}

const ledger::RunRecord* Family::reject_holder() const {
  const ledger::RunRecord& last = runs.back();
  return last.counts.rows_rejected > 0 ? &last : nullptr;
}

const std::string& Family::definition() const {
  for (const ledger::RunRecord& run : runs | std::views::reverse) {
    if (run.kind <= ledger::RunKind::replay) break;
    if (run.kind == ledger::RunKind::rejects && run.counts.rows_written > 0) return run.definition;
  }
  return basis().definition;
}

ledger::TimeSpan Family::event_times() const {
  ledger::TimeSpan span;
  for (const ledger::RunRecord& run : runs) span.add(run.event_times);
  return span;
}

History::History(Home& home, const std::string& target) {
  recall_runs_into(home, target);
  std::vector<ledger::RunRecord> runs = home.ledger.runs_into(target);
  // A clock that has stepped back must not hide the runs of a job that is still there.
  const Timestamp since = creation_time(home, target);
  std::erase_if(runs,
                [&](const auto& run) { return run.started_at < since && !home.ledger.find_job_or_part(run.job); });
  std::ranges::stable_partition(runs, [](const ledger::RunRecord& run) { return run.origin.text.empty(); });

  for (ledger::RunRecord& run : runs) {
    if (!run.has_committed()) {
      open_runs_.push_back(std::move(run));
    } else if (run.origin.text.empty()) {
      if (!families_.empty() && run.first_sequence > families_.back().origin().first_sequence)
        families_.back().end_sequence = run.first_sequence;
      if (run.job_name == kStatementJobName) {
        for (const auto& [edited, rows] : edited_runs(run.extent)) edits_[{edited}][run.id] = rows;
      }
      family_by_run_[run.id.text] = families_.size();
      families_.emplace_back().runs.push_back(std::move(run));
    } else if (const auto origin = family_by_run_.find(run.origin.text); origin != family_by_run_.end()) {
      last_repair_ = std::max(last_repair_, run.started_at);
      family_by_run_[run.id.text] = origin->second;
      families_[origin->second].runs.push_back(std::move(run));
    }
  }
}

std::vector<const Family*> History::families_of(const ledger::JobRecord& job) const {
  const auto parse = [](const std::string& text) { return sql::parse_definition<sql::JobDefinition>(text); };
  const sql::JobDefinition current = parse(job.sql);
  std::vector<const Family*> found;
  JobId life;
  bool is_alike = false;
  for (const Family& family : families_) {
    const ledger::RunRecord& origin = family.origin();
    if (origin.job_name != job.name) continue;
    if (std::exchange(life, origin.job) != origin.job) {
      const sql::JobDefinition first = parse(origin.definition);
      if (reloads(first)) found.clear();
      is_alike = origin.job == job.id || first.source_kind == current.source_kind;
    }
    if (is_alike) found.push_back(&family);
  }
  if (life != job.id && reloads(current)) found.clear();
  return found;
}

const std::map<RunId, int64_t>& History::edits_of(const RunId& run) const {
  static const std::map<RunId, int64_t> kNone;
  const auto found = edits_.find(run);
  return found == edits_.end() ? kNone : found->second;
}

void History::require_no_open_run() const {
  if (open_runs_.empty()) return;
  refuse("The run {} into the table is still open, and cannot be closed yet. `freshet run` says why.",
         open_runs_[0].id.text);
}

const Family* History::family_of(std::string_view run) const {
  const auto found = family_by_run_.find(run);
  return found == family_by_run_.end() ? nullptr : &families_[found->second];
}

bool History::stands(std::string_view run) const {
  const Family* family = family_of(run);
  return family && std::ranges::any_of(family->standing(), [&](const auto* one) { return one->id.text == run; });
}

ledger::RunRecord require_run(Home& home, const std::string& id) {
  recall_run(home, {id});
  if (std::optional<ledger::RunRecord> run = home.ledger.find_run({id})) return *std::move(run);
  refuse("There is no run with the id {}. system.audit.runs lists them.", id);
}

}  // namespace freshet::jobs

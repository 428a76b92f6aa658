// VERIFY, DIAGNOSE, REPLAY and UNDO.
#include "base/text.h"
#include "jobs/repair/repair.h"
#include "jobs/repair/staleness.h"
#include "jobs/verify/diagnosis.h"
#include "jobs/verify/verify.h"
#include "session/listing.h"
#include "session/objects.h"
#include "session/statements.h"
#include "sql/printer.h"

namespace freshet::session {
namespace {

using RepairVerb = sql::Repair::Verb;

std::unique_ptr<engine::Result> list_findings(std::span<const jobs::Finding> findings) {
  Listing listing{{"finding"}, {"run_id"}, {"location"}, {"rows", Type::int64}, {"detail"}, {"repair"}};
  for (const auto& [kind, run, location, rows, detail, repair] : findings)
    listing.add({kind, or_null(run), or_null(location), or_null(rows), detail, or_null(repair)});
  return std::move(listing).to_result();
}

std::string describe_counts(const ledger::Counts& counts) {
  std::string text =
      std::format("{} written, {} removed", count_of(counts.rows_written, "row"), format_count(counts.rows_removed));
  if (counts.rows_filtered > 0) text += std::format(", {} filtered", format_count(counts.rows_filtered));
  if (counts.rows_rejected > 0) text += std::format(", {} rejected", format_count(counts.rows_rejected));
  return text;
}

void add_turn_report(Call& call, Outcome& outcome, const jobs::JobReport& report) {
  if (!report.runs.empty())
    outcome.differences.push_back(std::format("{}: {}, {}.", report.job, count_of(std::ssize(report.runs), "run"),
                                              describe_counts(report.counts)));
  if (report.paused)
    call.notices.push_back(std::format("{} is paused, and will go on once it is resumed.", report.job));
  for (const std::string& warning : report.warnings) call.notices.push_back(std::format("{}: {}", report.job, warning));
  for (const std::string& error : report.errors)
    outcome.failure += std::format("{}{}: {}", outcome.failure.empty() ? "" : "\n", report.job, error);
}

// The input of a load that committed nothing is still ahead of its job.
Outcome retry_load(Call& call, const sql::Repair& statement, const ledger::JobRecord& job) {
  if (!statement.changes.empty() || statement.definition == sql::Repair::Definition::recorded) {
    refuse(
        "The run committed nothing, so its input is still to be loaded under the job's own definition. Change that "
        "with ALTER JOB {}.",
        sql::to_sql(sql::Path{job.name}));
  }
  if (call.home.settings.dry_run)
    return {.changed = true, .message = std::format("Would have the job {} try again.", job.name)};
  Outcome outcome{.changed = true,
                  .message = std::format("The run had committed nothing, so the job {} has taken a turn.", job.name)};
  jobs::catch_up(call.home, {.only_job = job.name, .on_report = [&](const jobs::JobReport& report) {
                               add_turn_report(call, outcome, report);
                             }});
  return outcome;
}

Outcome outcome_of(Call& call, const sql::Repair& statement, const jobs::RepairReport& report) {
  const bool undoes = statement.verb == RepairVerb::undo_run;
  const std::string what =
      undoes ? "run " + statement.subject
             : std::format("{}{} of job {}", statement.verb == RepairVerb::replay_rejects ? "the rejects of " : "",
                           count_of(static_cast<int64_t>(report.loads), "run"), report.job);
  Outcome outcome{.changed = report.loads > 0 || !report.downstream.empty()};
  if (report.loads == 0) {
    constexpr std::array kStates = {"", "has no run in that range", "has no rejects", "has no stale runs"};
    outcome.message = (undoes ? unchanged(what, "is undone already")
                              : unchanged("job " + report.job, kStates[std::to_underlying(statement.verb)]))
                          .message;
  } else if (call.home.settings.dry_run) {
    outcome.message = std::format("Would {} {}.", undoes ? "undo" : "replay", what);
  } else {
    outcome.message = std::format("{} {}, in run {}: {}.", undoes ? "Undid" : "Replayed", what,
                                  report.done.runs.back().text, describe_counts(report.done.counts));
  }

  call.notices.append_range(report.done.warnings);
  for (const jobs::JobReport& turn : report.downstream) add_turn_report(call, outcome, turn);
  if (!report.stale.empty()) {
    call.notices.push_back(std::format("The tables of {} are stale now. To bring them up to date: {}",
                                       join(report.stale, ", "), jobs::replay_stale_statement(report.job)));
  }
  return outcome;
}

}  // namespace

Outcome carry_out(Call& call, const sql::VerifyJob& statement) {
  const ledger::JobRecord job = require_job(call.home, statement.name);
  if (call.home.settings.dry_run) return {.message = std::format("Would verify job {}.", job.name)};
  const jobs::Verification verification = jobs::verify_job(call.home, job, call.context.may_run_jobs);
  return {.rows = list_findings(verification.findings),
          .failure = verification.differing == 0
                         ? ""
                         : std::format("The target of the job {} differs from its source.", job.name)};
}

Outcome carry_out(Call& call, const sql::DiagnoseRun& statement) {
  if (call.home.settings.dry_run)
    return {.message = std::format("Would diagnose run {}.", jobs::require_run(call.home, statement.run).id.text)};
  return {.rows = list_findings(jobs::diagnose(call.home, statement.run))};
}

Outcome carry_out(Call& call, const sql::Repair& statement) {
  if (statement.verb != RepairVerb::replay_run && statement.verb != RepairVerb::undo_run)
    return outcome_of(
        call, statement,
        jobs::repair(call.home, require_job(call.home, statement.subject), statement, call.context.folder));

  const ledger::RunRecord run = jobs::require_run(call.home, statement.subject);
  const ledger::JobRecord job = jobs::job_of(call.home, run);
  const bool has_failed = run.status == ledger::RunStatus::failed || run.status == ledger::RunStatus::abandoned;
  if (has_failed && statement.verb == RepairVerb::replay_run && run.kind == ledger::RunKind::load)
    return retry_load(call, statement, job);
  return outcome_of(call, statement, jobs::repair(call.home, job, statement, call.context.folder));
}

}  // namespace freshet::session

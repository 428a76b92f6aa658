#include "jobs/recovery.h"

#include "base/durable.h"
#include "base/log.h"
#include "jobs/backup/backup.h"
#include "jobs/job.h"
#include "jobs/sync/metadata_sync.h"
#include "sql/lexer.h"
#include "sql/parser.h"

namespace freshet::jobs {
namespace {

// Null if the run writes to a folder, and so leaves no mark.
std::unique_ptr<connectors::Target> marked_target(Home& home, const ledger::RunRecord& run) {
  if (run.target.ends_with('/')) return nullptr;
  const std::vector<sql::Token> tokens = sql::tokenize(run.target, [](size_t) { return sql::Location{}; });
  // The name of another system's table follows its kind.
  if (tokens[1].is_name()) return open_target(home, sql::parse_definition<sql::JobDefinition>(run.definition));
  sql::Path name;
  for (const sql::Token& token : tokens) {
    if (token.is_name()) name.push_back(token.value);
  }
  return home.lake.target(connectors::lake_table_name(name), run.job_name, home.scratch());
}

// A table may be out of sight for a while: renamed, or behind a connection that points elsewhere. Only its mark can say
// whether the run committed.
void require_same_table(const Home& home, const ledger::RunRecord& run,
                        const std::optional<connectors::TargetState>& state) {
  const std::optional<ledger::JobRecord> job = home.ledger.find_job_or_part(run.job);
  if (!job || (state && state->identity == job->target_identity)) return;
  refuse("The table {} {}. Bring it back, or drop the job and create it again.", run.target,
         state ? "is no longer the one that the run wrote to" : "cannot be found");
}

// Closes the run with this status and error, unless it turns out to have committed.
bool close_unless_committed(Home& home, const ledger::RunRecord& run, bool may_be_in_flight, ledger::RunStatus status,
                            std::string error) {
  if (run.balanced && may_be_in_flight && has_synced(home, run)) return true;
  const auto target = marked_target(home, run);
  const std::optional<connectors::TargetState> state = target ? target->state() : std::nullopt;
  if (target && run.balanced && may_be_in_flight) require_same_table(home, run, state);
  if (state) {
    RunId marked = state->mark.run;
    if (marked == run.predecessor && run.balanced && may_be_in_flight) marked = target->fence().run;
    if (marked == run.id) {
      // A commit to the embedded catalog is durable once the removal of its journal is, which its process may not have
      // lived to see to.
      sync_folder(home.settings.folder);
      return true;
    }
    // Under any other mark, this ledger is not the table's whole story: the run's files may be live.
    if (marked == run.predecessor) {
      target->discard(run.id);
    } else {
      error +=
          " The table has since been loaded by a run that this ledger does not know, so the run's files were kept.";
    }
  }
  home.ledger.close_run(run.id, status, error);
  log_warning(std::format("Run {} is {}. {}", run.id.text, to_string(status), error));
  return false;
}

}  // namespace

std::map<std::string, std::string> recover(Home& home,
                                           const std::function<bool(const ledger::RunRecord&)>& is_left_over) {
  sweep_dead_backup(home);
  std::map<std::string, std::string> blocked;
  for (const ledger::RunRecord& run : home.ledger.open_runs()) {
    if (is_left_over && !is_left_over(run)) continue;
    try {
      if (close_unless_committed(home, run, true, ledger::RunStatus::abandoned,
                                 "Its process ended before it committed.")) {
        home.ledger.settle_run(run.id);
        log_info(std::format("Run {} had committed before its process ended.", run.id.text));
      }
    } catch (const std::exception& error) {
      blocked[run.job_name] =
          std::format("The run {} is still open, and cannot be closed yet. {}", run.id.text, error.what());
    }
  }
  return blocked;
}

bool close_after_error(Home& home, const ledger::RunRecord& run, const std::exception& error) noexcept {
  const auto* own = dynamic_cast<const Error*>(&error);
  const bool may_be_in_flight = !own || own->kind() == ErrorKind::outcome_unknown;
  try {
    return close_unless_committed(home, run, may_be_in_flight, ledger::RunStatus::failed, error.what());
  } catch (const std::exception& second) {
    log_warning(std::format("Run {} failed and stays open. {} Then: {}", run.id.text, error.what(), second.what()));
    return false;
  }
}

}  // namespace freshet::jobs

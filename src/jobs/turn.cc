#include "jobs/turn.h"

#include <algorithm>
#include <thread>

#include "jobs/ingestion_turn.h"
#include "jobs/sync/metadata_sync.h"
#include "jobs/transform/transformation_turn.h"
#include "jobs/upkeep.h"

namespace freshet::jobs {
namespace {

// After a conflict or a passing fault, before each further try.
constexpr std::array kPauses = {std::chrono::milliseconds(200), std::chrono::milliseconds(1000)};
constexpr size_t kRunsBetweenUpkeep = 16;

}  // namespace

void Turn::take(const sql::JobDefinition& definition, const std::string& blocked_by) {
  const auto start = std::chrono::steady_clock::now();
  const CoreScope scope(&home.cores);
  report = {.job = record.name, .is_transformation = definition.transformation.has_value(), .paused = record.paused};
  try {
    // Opening the job only for this name would be most of an idle turn's cost.
    report.target = report.is_transformation ? Job(home, record).target_name : target_text(definition);
    if (record.paused) return;
    if (!blocked_by.empty()) refuse("{}", blocked_by);
    if (report.is_transformation) {
      take_transformation_turn(*this, Graph(home));
    } else {
      definition.is_metadata_sync() ? take_sync_turn(*this) : take_ingestion_turn(*this);
    }
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Error*>(&error);
    report.is_unreachable = own && own->kind() == ErrorKind::transient;
    report.has_more = false;
    report.errors.emplace_back(error.what());
  }
  report.elapsed = std::chrono::steady_clock::now() - start;
}

ledger::Poll Turn::poll() const {
  return {oldest_pending,        watermark,         lag_records, report.errors.empty() ? "" : report.errors.back(),
          report.is_unreachable, retained_log_bytes};
}

bool Turn::is_still_wanted() {
  const std::optional<ledger::JobRecord> current = home.ledger.find_job(record.name);
  if (current && current->id == record.id && !current->paused && current->sql == record.sql) return true;
  add_warnings({"The job was paused, changed or dropped while it ran, so some of its work is left."});
  return false;
}

bool Turn::attempt(const std::function<void(const Job&)>& run) {
  for (size_t tries = 0;; ++tries) {
    const std::optional<ledger::JobRecord> current = home.ledger.find_job(record.name);
    if (!is_still_wanted() || !current) return false;
    try {
      std::filesystem::remove_all(home.scratch());
      std::filesystem::create_directories(home.scratch());
      run(Job(home, *current));
      return true;
    } catch (const Error& error) {
      const bool may_pass = error.kind() != ErrorKind::user && error.kind() != ErrorKind::internal;
      // A server lets writers go on once a reader has planned, so there a new plan needs a new turn.
      if (!may_pass || (options.is_serving && report.is_transformation) || tries == kPauses.size() ||
          std::ranges::contains(home.ledger.open_runs(), record.name, &ledger::RunRecord::job_name) ||
          home.ledger.last_run(record.id) != current->last_run)
        throw;
      std::this_thread::sleep_for(kPauses[tries]);
    }
  }
}

void Turn::add_committed(const RunId& run, const ledger::Counts& counts) {
  report.runs.push_back(run);
  report.counts += counts;
  if (!report.first_reject && counts.rows_rejected > 0) report.first_reject = home.ledger.rejects(run).front();
  if (!options.is_serving && report.runs.size() % kRunsBetweenUpkeep == 0) add_warnings(keep_up(home));
}

void Turn::add_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    if (!std::ranges::contains(report.warnings, warning)) report.warnings.push_back(warning);
  }
}

void Turn::note_pending(Timestamp since) { oldest_pending = std::min(oldest_pending.value_or(since), since); }

TaskProgress Turn::row_progress() const {
  if (!options.on_progress) return {};
  return [this](int64_t /*bytes*/, int64_t rows) {
    options.on_progress({.job = report.job, .rows = report.counts.rows_written + rows});
  };
}

}  // namespace freshet::jobs

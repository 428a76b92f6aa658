#include "jobs/serve/served_job.h"

#include <algorithm>

#include "base/log.h"
#include "jobs/commit_interval.h"
#include "jobs/definition.h"
#include "jobs/recovery.h"
#include "jobs/replication/replica.h"
#include "jobs/tending/table_upkeep.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using std::chrono::steady_clock;

// Each commit keeps a warehouse running, and Snowflake bills that by the minute.
constexpr seconds kSnowflakeCommitInterval{60};
constexpr milliseconds kFirstBackOff{250};
constexpr seconds kLongestBackOff{60};
constexpr seconds kLongestWaitForService{10};
// A transformation is woken by this home's writers, and looks for the rows of others this often.
constexpr seconds kLookAtOwnCatalog{60};
constexpr seconds kLookAtOtherCatalogs{10};
// An idle turn costs the ledger a synced write this often.
constexpr seconds kIdleRecordInterval{30};

seconds commit_interval_of(const sql::JobDefinition& job) {
  if (job.is_view()) return seconds(1);
  try {
    if (replication::reads_database(job))
      return std::ranges::min(replication::replicas_of(job) |
                              std::views::transform(&replication::Replica::commit_interval));
    const sql::Options options = check_options(job);
    if (options.has("COMMIT_INTERVAL")) return options.duration("COMMIT_INTERVAL");
    if (job.writes_sql_table() && !job.transformation && options.has("RUN_INTERVAL"))
      return options.duration("RUN_INTERVAL");
    if (job.target_kind == "SNOWFLAKE") return kSnowflakeCommitInterval;
  } catch (const Error&) {
    return kDefaultCommitInterval;  // Its turn will report this.
  }
  return job.transformation && !job.target.empty() ? seconds(1) : kDefaultCommitInterval;
}

}  // namespace

ServedJob::ServedJob(Node node) : node_(std::move(node)), commit_interval_(commit_interval_of(node_.definition)) {}

void ServedJob::update(Node node) {
  const bool is_redefined = node.record.sql != node_.record.sql || node.record.paused != node_.record.paused;
  if (is_redefined || node.record.seek) hurry();
  node_ = std::move(node);
  if (is_redefined) commit_interval_ = commit_interval_of(node_.definition);
  is_stale |= is_redefined;
}

void ServedJob::wake() {
  if (failures == 0) due = std::min(due, std::max(steady_clock::now(), last_commit_ + commit_interval_));
}

void ServedJob::plan_next(const JobReport& report) {
  const Instant time = steady_clock::now();
  if (!report.runs.empty()) last_commit_ = began;
  has_backlog = report.has_more;
  is_waiting = !report.waiting.empty();
  failures = report.errors.empty() || !report.runs.empty() ? 0 : failures + 1;

  Instant next = began + commit_interval_;
  if (report.paused) {
    next = Instant::max();
  } else if (failures > 0) {
    next = time + std::min<milliseconds>(kFirstBackOff * (1 << std::min(failures - 1, 10)),
                                         report.is_unreachable ? kLongestWaitForService : kLongestBackOff);
  } else if (has_backlog) {
    next = time;
  } else if (report.is_transformation) {
    const auto is_local = [](const sql::Path& table) { return table[0] == connectors::kLakeCatalog; };
    next = time + (std::ranges::all_of(node_.reads, is_local) ? kLookAtOwnCatalog : kLookAtOtherCatalogs);
    // A window that has closed already waits for a writer, whose turn will wake this job.
    if (report.due > began_by_wall)
      next = std::min(next, time + std::min<Timestamp::duration>(*report.due - now(), kLookAtOwnCatalog));
    next = std::max(next, last_commit_ + commit_interval_);
  }
  due = std::min(due, next);
}

JobReport ServedJob::take_turn(Home& home, const Node& node, const TurnOrder& order) {
  if (order.starts_afresh) memory_.reset();
  try {
    const std::optional<ledger::JobRecord> current = home.ledger.find_job(node.record.name);
    // The scheduler has set tables aside for the definition that it knows, and is about to learn of the new one.
    if (!current || current->id != node.record.id || current->sql != node.record.sql)
      return {.job = node.record.name, .has_more = true};

    // No other job is writing this table, so such runs are left over. Upkeep may be under way.
    auto blocked = recover(home, [&](const ledger::RunRecord& run) {
      const auto is_its_target = [&](const sql::Path& table) { return run.target == sql::to_sql(table); };
      return run.job_name == current->name ||
             (std::ranges::any_of(node.writes, is_its_target) && run.job_name != kRetentionJob);
    });
    Turn turn{home.on_cluster(node.definition.options), home.ledger.find_job(current->name).value_or(*current),
              order.options, now(), memory_};
    turn.take(node.definition, blocked[current->name]);
    if (!turn.report.errors.empty() || turn.report.paused) memory_.reset();
    if (!turn.report.paused) record(home, turn, order.stores_watermark);
    return std::move(turn.report);
  } catch (const std::exception& error) {
    memory_.reset();
    log_warning(std::format("Job {}: {}", node.record.name, error.what()));
    return {.job = node.record.name, .errors = {error.what()}};
  }
}

void ServedJob::record(Home& home, const Turn& turn, bool stores_watermark) {
  const JobReport& report = turn.report;
  std::set<std::string> lines(std::from_range, std::array{report.warnings, report.errors} | std::views::join);
  for (const std::string& line : lines) {
    if (!logged_.contains(line)) log_warning(std::format("Job {}: {}", report.job, line));
  }
  logged_ = std::move(lines);

  const ledger::Poll poll = turn.poll();
  const ledger::JobRecord& before = turn.record;
  if (poll.error.empty() && !before.last_error.empty()) log_info(std::format("Job {} is well again.", report.job));
  const bool is_news = !report.runs.empty() || poll.error != before.last_error ||
                       poll.oldest_pending != before.oldest_pending || poll.lag_records != before.lag_records;
  if (!is_news && !stores_watermark && steady_clock::now() < recorded_at_ + kIdleRecordInterval) return;
  home.ledger.record_poll(before.id, poll);
  recorded_at_ = steady_clock::now();
}

}  // namespace freshet::jobs

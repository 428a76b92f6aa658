#include "jobs/catch_up.h"

#include <algorithm>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "jobs/graph.h"
#include "jobs/recovery.h"
#include "jobs/runner_lock.h"
#include "jobs/serve/requests.h"
#include "jobs/turn.h"
#include "jobs/upkeep.h"

namespace freshet::jobs {
namespace {

constexpr int64_t kMostWarnings = 20;
constexpr std::chrono::minutes kLongestWait{1};

void close_turn(Turn& turn) {
  JobReport& report = turn.report;
  try {
    turn.home.ledger.record_poll(turn.record.id, turn.poll());
  } catch (const Error& error) {
    if (report.errors.empty()) report.errors.emplace_back(error.what());
  }
  for (const std::string& line : std::array{report.warnings, report.errors} | std::views::join)
    log_warning(std::format("Job {}: {}", report.job, line));
  if (report.warnings.size() > kMostWarnings) {
    const int64_t hidden = std::ssize(report.warnings) - kMostWarnings;
    report.warnings.resize(kMostWarnings);
    report.warnings.push_back(
        std::format("{} has {}.", turn.home.log_file().string(), count_of(hidden, "more warning")));
  }
}

JobReport take_turn(Home& home, const Node& node, const CatchUpOptions& options, Timestamp clock,
                    const std::string& blocked_by) {
  std::shared_ptr<void> memory;
  Turn turn{home.on_cluster(node.definition.options), node.record, options, clock, memory};
  turn.take(node.definition, blocked_by);
  if (!turn.report.paused) close_turn(turn);
  return std::move(turn.report);
}

// Gives each job a turn, in this process.
void take_turns(Home& home, const CatchUpOptions& options, const std::function<void(const JobReport&)>& on_report) {
  std::map<std::string, std::string> blocked = recover(home);
  const Graph graph(home);
  const Timestamp clock = now();
  for (const Node* node : graph.in_order(options.only_job)) {
    on_report(take_turn(home, *node, options, clock, blocked[node->record.name]));
  }
}

}  // namespace

std::vector<std::string> catch_up(Home& home, const CatchUpOptions& options) {
  if (home.settings.dry_run) fail(ErrorKind::internal, "Jobs cannot run in a dry run.");
  std::optional<RunnerLock> lock;
  using Steady = std::chrono::steady_clock;  // So that a clock that steps back does not lengthen the wait.
  for (std::optional<Steady::time_point> deadline;;) {
    const Timestamp start = now();
    Timestamp due = Timestamp::max();  // When the first window closes that a job waits for.
    const auto on_report = [&](const JobReport& report) {
      if (report.due > start) due = std::min(due, *report.due);
      if (options.on_report) options.on_report(report);
    };
    if (const auto reports = lock ? std::nullopt : submit(home, options)) {
      std::ranges::for_each(*reports, on_report);
    } else {
      if (!lock) lock.emplace(home, options.on_wait);
      take_turns(home, options, on_report);
    }
    if (!deadline) deadline = Steady::now() + kLongestWait;
    const auto wait = due - now();
    if (wait > std::chrono::floor<std::chrono::microseconds>(*deadline - Steady::now())) break;
    if (options.on_open_window) options.on_open_window(due);
    std::this_thread::sleep_for(std::chrono::ceil<std::chrono::milliseconds>(wait));
  }
  if (!lock) return {};
  std::vector<std::string> warnings = keep_up(home);
  for (const std::string& warning : warnings) log_warning(warning);
  home.clear_scratch();
  return warnings;
}

JobReport take_one_turn(Home& home, const Node& node) {
  return take_turn(home, node, {}, now(), recover(home)[node.record.name]);
}

bool is_running_jobs(const Home& home) { return RunnerLock::is_held(home); }

}  // namespace freshet::jobs

#include "jobs/serve/scheduler.h"

#include <algorithm>

#include "base/log.h"
#include "jobs/balance/checks.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/recovery.h"
#include "jobs/replication/lifecycle.h"
#include "jobs/serve/free_memory.h"
#include "jobs/tending/table_upkeep.h"
#include "jobs/transform/tables.h"
#include "jobs/upkeep.h"
#include "sql/parser.h"

namespace freshet::jobs {
namespace {

using std::chrono::steady_clock;

// How soon another process's statement or request is noticed.
constexpr std::chrono::milliseconds kTick{100};
constexpr size_t kCommitsPerUpkeep = 8;
constexpr std::chrono::minutes kFullUpkeepInterval{5};

bool writes_any(const ServedJob& writer, const std::vector<sql::Path>& tables) {
  return std::ranges::find_first_of(tables, writer.node().writes) != tables.end();
}

bool reads_target_of(const ServedJob& reader, const ServedJob& writer) {
  return writes_any(writer, reader.node().reads);
}

bool share_target(const ServedJob& a, const ServedJob& b) {
  return a.name() == b.name() || writes_any(a, b.node().writes);
}

// Empty for this process.
std::string cluster_of(const Home& home, const sql::JobDefinition& job) {
  const std::string name = cluster_named_in(job.options);
  return home.ledger.find(ledger::ObjectKind::cluster, name) ? name : "";
}

// `later` is of a further turn of the same job.
void add_turn(JobReport& sum, JobReport later) {
  later.runs.insert_range(later.runs.begin(), sum.runs);
  later.counts += sum.counts;
  if (!sum.job.empty()) later.listing = sum.listing;
  later.files_loaded += sum.files_loaded;
  later.elapsed += sum.elapsed;
  later.warnings.insert_range(later.warnings.begin(), sum.warnings);
  sum = std::move(later);
}

}  // namespace

void Scheduler::tick() {
  accept_requests();
  learn_changes();
  answer_requests();
  start_due_jobs();
  start_due_checks();
  start_due_upkeep();
  const Instant time = steady_clock::now();
  Instant next = time + kTick;
  for (const Served& job : jobs_ | std::views::values) {
    if (job->due > time) next = std::min(next, job->due);
  }
  workers_.wait(next - time);
}

void Scheduler::drain() {
  while (!workers_.is_idle()) workers_.wait(kTick);
  for (const Served& job : jobs_ | std::views::values) job->is_stale = true;
}

void Scheduler::learn_changes() {
  const int64_t changes = home_.ledger.outside_changes();
  if (known_changes_ == changes) return;
  std::string connections;
  for (const ledger::Definition& connection : home_.ledger.list(ledger::ObjectKind::connection))
    connections += connection.sql;
  for (const ledger::Definition& cluster : home_.ledger.list(ledger::ObjectKind::cluster)) connections += cluster.sql;
  home_.let_go_of_old_clusters();
  const Graph graph(home_);
  known_changes_ = changes;
  next_check_ = next_check_time(home_);
  const bool has_new_connections = std::exchange(connections_, connections) != connections;

  std::map<std::string, Served> earlier = std::exchange(jobs_, {});
  for (const Node* node : graph.in_order()) {
    auto known = earlier.extract(node->record.id.text);
    if (!known) log_info(std::format("Serving the {}.", subject_of(node->definition)));
    const Served& job = jobs_[node->record.id.text] = known ? known.mapped() : std::make_shared<ServedJob>(*node);
    job->update(*node);
    job->is_stale |= has_new_connections;
    job->cluster = cluster_of(home_, node->definition);
    // The change may be the remedy, or may have added rows.
    if (job->failures > 0 || replication::has_requests(home_, node->record.id)) job->hurry();
    if (node->definition.transformation) job->wake();
  }
  for (const Served& job : earlier | std::views::values)
    log_info(std::format("The {} is dropped.", subject_of(job->node().definition)));
}

void Scheduler::accept_requests() {
  for (Request& request : take_requests(home_)) {
    learn_changes();
    Errand& errand = errands_.emplace_back(std::move(request));
    try {
      for (const Node* node : Graph(home_).in_order(errand.request.only_job)) {
        if (jobs_.contains(node->record.id.text)) errand.left.push_back(jobs_.at(node->record.id.text));
      }
    } catch (const Error& error) {
      errand.reports.push_back({.job = errand.request.only_job, .errors = {error.what()}});
    }
  }
}

void Scheduler::answer_requests() {
  for (auto errand = errands_.begin(); errand != errands_.end();) {
    const auto is_gone = [&](const Served& job) {
      return !job->is_busy && !jobs_.contains(job->node().record.id.text);
    };
    for (; !errand->left.empty() && is_gone(errand->left.front()); errand->left.pop_front()) errand->sum = {};
    if (errand->left.empty()) {
      reply(errand->request, errand->reports);
      errand = errands_.erase(errand);
    } else {
      if (!errand->left.front()->is_busy) errand->left.front()->hurry();
      ++errand;
    }
  }
}

// A reader takes its snapshot and moves the seals while no writer of the table is under way, so no row lands behind it.
// After that the writers may go on.
bool Scheduler::must_wait_for(const ServedJob& job, ServedJob& other) const {
  if (share_target(job, other) || reads_target_of(job, other) || (other.is_busy && other.is_stale)) return true;
  if (!reads_target_of(other, job)) return false;
  if (!other.is_busy) return true;
  const auto is_its_run = [&](const ledger::RunRecord& run) {
    return run.job == other.node().record.id && run.started_at > other.began_by_wall;
  };
  other.is_planning = other.is_planning && std::ranges::none_of(home_.ledger.open_runs(), is_its_run);
  return other.is_planning;
}

void Scheduler::start_due_jobs() {
  const Instant time = steady_clock::now();
  std::vector<Served> due;
  for (const Served& job : jobs_ | std::views::values) {
    if (!job->is_busy && job->due <= time) due.push_back(job);
  }
  std::ranges::sort(due, {}, [](const Served& job) { return job->began; });

  std::vector<Served> in_line;  // Held up by a table. Those that have waited less do not overtake them there.
  for (const Served& job : due) {
    const auto shares_cluster = [&](const Served& other) { return other->cluster == job->cluster; };
    if (std::cmp_greater_equal(std::ranges::count_if(busy_, shares_cluster), kServedTurns)) continue;
    // One backlog and one failing job at a time, so a worker is always left for the jobs that keep up.
    const auto is_alike = [&](const Served& other) {
      return shares_cluster(other) &&
             ((job->has_backlog && other->has_backlog) || (job->failures > 0 && other->failures > 0));
    };
    if (std::ranges::any_of(busy_, is_alike)) continue;
    const auto holds_up = [&](const Served& other) { return must_wait_for(*job, *other); };
    if (std::ranges::any_of(busy_, holds_up) || std::ranges::any_of(in_line, holds_up)) {
      in_line.push_back(job);
    } else {
      start(job);
    }
  }
}

void Scheduler::start(const Served& job) {
  TurnOrder order{.options = {.is_serving = true, .stop = stop_},
                  .starts_afresh = std::exchange(job->is_stale, false),
                  .stores_watermark = is_waited_for(*job)};
  std::vector<Errand*> errands;
  for (Errand& errand : errands_) {
    if (errand.left.empty() || errand.left.front() != job) continue;
    errands.push_back(&errand);
    order.options.flushes |= errand.request.flushes;
    order.stores_watermark = true;
    order.starts_afresh |= errand.sum.job.empty();  // So that it looks at all of its source.
  }
  job->is_busy = job->is_planning = true;
  job->due = Instant::max();
  job->began = steady_clock::now();
  job->began_by_wall = now();
  busy_.push_back(job);
  const auto report = std::make_shared<JobReport>();
  workers_.start([this, job, node = job->node(), order, report] { *report = job->take_turn(home_, node, order); },
                 [this, job, errands, report] {
                   std::erase(busy_, job);
                   finish(*job, *report, errands);
                 });
}

void Scheduler::finish(ServedJob& job, const JobReport& report, const std::vector<Errand*>& errands) {
  job.is_busy = false;
  job.plan_next(report);
  for (const Served& reader : readers_of(job)) {
    if (!report.runs.empty() || reader->is_waiting || is_waited_for(*reader)) reader->wake();
  }
  if (const sql::JobDefinition& definition = job.node().definition;
      !report.runs.empty() && definition.writes_lake_table()) {
    untended_commits_[connectors::lake_table_name(table_written_by(definition))] += report.runs.size();
  } else if (!definition.groups.empty()) {
    for (const RunId& run : report.runs) {
      const std::optional<ledger::RunRecord> record = home_.ledger.find_run(run);
      if (!record) continue;  // It has rolled already.
      const auto copy = sql::parse_definition<sql::JobDefinition>(record->definition);
      if (copy.writes_lake_table()) ++untended_commits_[connectors::lake_table_name(copy.target)];
    }
  }
  for (Errand* errand : errands) {
    add_turn(errand->sum, report);
    if (report.has_more) continue;
    errand->reports.push_back(std::exchange(errand->sum, {}));
    errand->left.pop_front();
  }
}

std::vector<Scheduler::Served> Scheduler::readers_of(const ServedJob& job) const {
  const auto is_reader = [&](const Served& other) { return reads_target_of(*other, job); };
  return {std::from_range, jobs_ | std::views::values | std::views::filter(is_reader)};
}

bool Scheduler::is_waited_for(const ServedJob& job) const {
  return std::ranges::any_of(readers_of(job),
                             [&](const Served& reader) { return reader->is_waiting || is_waited_for(*reader); });
}

void Scheduler::start_due_checks() {
  if (is_tending_ || now() < next_check_) return;
  is_tending_ = true;
  const auto check = [this] {
    try {
      run_due_checks(home_);
    } catch (const std::exception& error) {
      log_warning(std::format("The checks could not be run. {}", error.what()));
    }
  };
  workers_.start(check, [this] {
    is_tending_ = false;
    next_check_ = std::max(next_check_time(home_), now() + kTick);
  });
}

void Scheduler::start_due_upkeep() {
  if (is_tending_) return;
  std::vector<iceberg::TableName> tables;
  if (steady_clock::now() >= next_full_upkeep_) {
    next_full_upkeep_ = steady_clock::now() + kFullUpkeepInterval;
    untended_commits_.clear();
  } else {
    for (auto& [table, commits] : untended_commits_) {
      if (commits < kCommitsPerUpkeep) continue;
      tables.push_back(table);
      commits = 0;
    }
    if (tables.empty()) return;
  }
  is_tending_ = true;
  const auto tend = [this, tables] {
    try {
      recover(home_, [](const ledger::RunRecord& run) { return run.job_name == kRetentionJob; });
      std::filesystem::create_directories(home_.scratch());
      for (const std::string& warning : keep_up(home_, tables)) log_warning(warning);
    } catch (const std::exception& error) {
      log_warning(std::format("Upkeep failed, and will be tried again. {}", error.what()));
    }
    return_free_memory();
  };
  workers_.start(tend, [this] { is_tending_ = false; });
}

}  // namespace freshet::jobs

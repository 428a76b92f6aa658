#include "jobs/ingestion_turn.h"

#include <algorithm>
#include <deque>
#include <set>

#include "connectors/watched_source.h"
#include "jobs/cluster/spark_cluster.h"
#include "jobs/ingestion_run.h"
#include "jobs/planning_state.h"
#include "jobs/replication/replication_turn.h"
#include "jobs/stream_turn.h"
#include "sql/parser.h"

namespace freshet::jobs {
namespace {

using connectors::Input;

// Files that failed last time get runs of their own, at the end, so that they cannot make good files be read twice.
std::deque<std::vector<Input>> divide_into_runs(const Job& job, std::vector<Input> pending) {
  std::set<std::pair<std::string, std::string>> failed;
  for (ledger::InputRecord& input : job.home.ledger.failed_inputs(job.record.id))
    failed.emplace(std::move(input.url), std::move(input.version));
  const auto is_fresh = [&](const Input& input) { return !failed.contains({input.object.url, input.object.version}); };
  std::ranges::stable_partition(pending, is_fresh);

  if (job.home.spark && !pending.empty()) job.home.spark->application();
  const int64_t most_files = run_limit(job, "MAX_FILES_PER_RUN");
  const int64_t most_bytes = run_limit(job, "MAX_BYTES_PER_RUN");
  std::deque<std::vector<Input>> runs;
  int64_t bytes = 0;
  for (Input& input : pending) {
    bytes += input.object.size;
    if (runs.empty() || std::ssize(runs.back()) >= most_files || bytes > most_bytes ||
        is_fresh(input) != is_fresh(runs.back()[0])) {
      runs.emplace_back();
      bytes = input.object.size;
    }
    runs.back().push_back(std::move(input));
  }
  return runs;
}

// What a server's next turn goes on from.
struct FileWatch {
  std::unique_ptr<connectors::Watcher> watcher;
  std::chrono::steady_clock::time_point next_full_listing;
  std::deque<std::vector<Input>> runs;  // What is left of the last backlog.
  Timestamp watermark;                  // Once that is loaded.
};

class IngestionTurn {
 public:
  explicit IngestionTurn(Turn& turn) : turn_(turn), report_(turn.report) {}
  IngestionTurn(const IngestionTurn&) = delete;

  ~IngestionTurn() {
    for (const std::vector<Input>& run : runs_) {
      for (const Input& input : run) turn_.note_pending(input.object.modified);
    }
  }

  void load_backlog() {
    const Job job(turn_.home, turn_.record);
    const connectors::TargetState state = planning_state(job);
    source_ = job.open_source(state);
    report_.source = source_->location();
    if (runs_.empty() && !find_backlog(job, state)) return;
    for (; !runs_.empty(); runs_.pop_front()) {
      report_.has_more = turn_.must_yield();
      if (report_.has_more) return;
      if (!run({.inputs = runs_.front()})) return;
    }
    turn_.watermark = watermark_;
  }

 private:
  // Nothing if the whole location is to be listed.
  std::optional<connectors::Backlog> glance(const Job& job) {
    auto* source = dynamic_cast<connectors::WatchedSource*>(source_.get());
    if (!source || !turn_.options.is_serving) return std::nullopt;
    const auto time = std::chrono::steady_clock::now();
    if (!watch_.watcher || time >= watch_.next_full_listing) {
      if (!watch_.watcher) watch_.watcher = source->watch();
      watch_.next_full_listing = time + job.options.duration("FULL_LISTING_INTERVAL");
      return std::nullopt;
    }
    std::optional<std::vector<storage::ObjectInfo>> objects = watch_.watcher->look(report_.warnings);
    if (!objects) return std::nullopt;
    const std::vector urls(std::from_range, *objects | std::views::transform(&storage::ObjectInfo::url));
    return source->poll_among(*std::move(objects), turn_.home.ledger.loaded_inputs(job.record.id, urls));
  }

  // False if the job was changed meanwhile.
  bool find_backlog(const Job& job, const connectors::TargetState& state) {
    std::optional<connectors::Backlog> seen = job.must_take_over(state) ? std::nullopt : glance(job);
    const auto loaded = seen ? std::vector<ledger::InputRecord>() : job.loaded_inputs(state);
    connectors::Backlog backlog = seen ? *std::move(seen) : source_->poll(loaded);
    report_.listing = backlog.listing;
    report_.ended = backlog.ended;
    report_.warnings.append_range(backlog.warnings);
    report_.errors = std::move(backlog.errors);
    watermark_ = backlog.ended ? Timestamp::max() : turn_.clock;
    for (const Input& input : backlog.pending) progress_.bytes_total += input.object.size;
    runs_ = divide_into_runs(job, std::move(backlog.pending));

    if (job.must_take_over(state) && !run({.inherited = loaded})) return false;
    release(backlog.leftover);
    return true;
  }

  bool run(RunRequest request) {
    int64_t bytes = 0;
    for (const Input& input : request.inputs) bytes += input.object.size;
    // Readers take rows in the order of their times, so these must not go back when the clock does.
    const std::optional<ledger::RunRecord> last = turn_.home.ledger.latest_run(turn_.record.id);
    request.load_time = last ? std::max(turn_.clock, last->load_time) : turn_.clock;
    if (turn_.options.on_progress) {
      request.on_progress = [&](int64_t bytes_read, int64_t rows) {
        turn_.options.on_progress({report_.job, progress_.bytes_done + std::min(bytes_read, bytes),
                                   progress_.bytes_total, report_.counts.rows_written + rows});
      };
    }
    return turn_.attempt([&](const Job& job) {
      add_to_report(ingest(job, *source_, request), request.inputs);
      progress_.bytes_done += bytes;
    });
  }

  void add_to_report(const RunResult& result, std::span<const Input> inputs) {
    turn_.add_warnings(result.warnings);
    report_.errors.append_range(result.file_errors);
    report_.files_failed += std::ssize(result.file_errors);
    if (!result.file_errors.empty()) note_failed(inputs, result.loaded);
    if (!result.committed) return;
    report_.files_loaded += std::ssize(result.loaded);
    turn_.add_committed(*result.committed, result.counts);
    release(result.loaded);
  }

  // A file that has no time of its own will get a later one, and so holds up no reader.
  void note_failed(std::span<const Input> inputs, std::span<const Input> loaded) {
    const std::set<std::string> done(std::from_range, loaded | std::views::transform(&Input::name));
    for (const Input& input : inputs) {
      if (done.contains(input.name)) continue;
      turn_.note_pending(input.object.modified);
      watermark_ = std::min(watermark_, input.event_time.value_or(turn_.clock));
    }
  }

  // The rows are safe whatever happens here, so a failure holds up no later run.
  void release(std::span<const Input> inputs) {
    try {
      const connectors::Release release = source_->release(inputs);
      report_.warnings.append_range(release.warnings);
      if (!release.deleted_urls.empty()) turn_.home.ledger.forget_inputs(turn_.record.id, release.deleted_urls);
    } catch (const Error& error) {
      const std::string message = std::format("Loaded files could not be deleted. {}", error.what());
      if (!std::ranges::contains(report_.errors, message)) report_.errors.push_back(message);
    }
  }

  Turn& turn_;
  JobReport& report_;
  FileWatch& watch_ = turn_.kept<FileWatch>();
  Timestamp& watermark_ = watch_.watermark;
  Progress progress_;
  std::unique_ptr<connectors::Source> source_;
  std::deque<std::vector<Input>>& runs_ = watch_.runs;
};

}  // namespace

void take_ingestion_turn(Turn& turn) {
  const auto definition = sql::parse_definition<sql::JobDefinition>(turn.record.sql);
  if (connectors::source_kind(definition.source_kind).is_database) return replication::take_turn(turn, definition);
  if (connectors::source_kind(definition.source_kind).open_stream) return take_stream_turn(turn);
  IngestionTurn(turn).load_backlog();
}

}  // namespace freshet::jobs

// The coordinator's side of one piece of work on a Spark cluster: a run's reading, a compaction, a verification. For
// one thread at a time.
#pragma once

#include <functional>
#include <span>

#include "jobs/cluster/briefing.h"
#include "jobs/cluster/post.h"
#include "ledger/audit_store.h"

namespace freshet::jobs {

class SparkApplication;

// Neighbouring items, from `first` on, that make one task.
struct Bundle {
  size_t first = 0;
  size_t count = 0;
};

class Crew {
 public:
  using OnReport = std::function<void(size_t task, std::string report)>;

  // The home is that of a Spark cluster. Nothing is started before it is needed.
  Crew(Home& home, std::string owner);
  // Its tasks can open the job.
  explicit Crew(Home& home, const ledger::JobRecord& job);
  Crew(const Crew&) = delete;
  // Empties its shared folder.
  ~Crew();

  Home& home() const { return home_; }
  Briefing& briefing() { return briefing_; }
  connectors::LentTable lend(const iceberg::Table& table);
  // All attempts, those so far too, go into this run's books.
  void record_in(const RunId& run);

  const SharedFolder& folder();
  BlobReader blob_reader() { return {home_.connections, folder()}; }

  size_t slots();
  int64_t rows_per_task() const;
  int64_t bytes_per_task() const;
  // Into how many tasks to divide so many rows: enough to keep each below its limit, and the cluster busy.
  size_t tasks_for_rows(int64_t rows);
  std::vector<Bundle> bundle_rows(std::span<const int64_t> rows);
  std::vector<Bundle> bundle_bytes(std::span<const int64_t> bytes);

  // With which the `attempt` of each task of the next stage starts.
  const std::string& next_stage() const { return next_stage_; }
  // Runs a task for each order, and gives their reports in that order. Throws what a task has thrown.
  void run(Work work, std::string name, std::string terms, std::vector<std::string> orders, const OnReport& on_report);
  // Whether an attempt of the last stage may have outlived it.
  bool has_stragglers() const { return has_stragglers_; }

 private:
  size_t tasks_for(int64_t total, int64_t most, int64_t least);
  void note(ledger::TaskAttempt attempt);
  void show_progress();
  void store_attempts();

  Home& home_;
  std::string owner_;
  Briefing briefing_ = Briefing::of_process();
  ledger::JobRecord job_;
  std::optional<SharedFolder> folder_;
  std::shared_ptr<SparkApplication> application_;
  std::string next_stage_;
  bool has_stragglers_ = false;
  RunId run_;
  std::vector<ledger::TaskAttempt> attempts_;  // Not yet stored.
  std::chrono::steady_clock::time_point stored_at_;
};

// So many items, in order, as about `tasks` bundles of equal size.
std::vector<Bundle> bundle(std::span<const int64_t> sizes, size_t tasks);

}  // namespace freshet::jobs

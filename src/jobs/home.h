// A home folder, and everything in it that statements and jobs work with.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/core_share.h"
#include "connectors/connections.h"
#include "connectors/lake/lake.h"
#include "engine/engine.h"
#include "ledger/ledger.h"

namespace freshet::jobs {

// The cluster that is this process.
constexpr std::string_view kDefaultCluster = "Default Compute";

struct HomeSettings {
  std::filesystem::path folder;
  size_t threads = 0;        // 0 for all cores.
  int64_t memory_limit = 0;  // In bytes; 0 for the defaults.
  // Statements work on copies in memory and nothing is written, not even the folder. Jobs cannot run.
  bool dry_run = false;
  // Where in S3 the ledger is kept as well, with a final slash. If empty, wherever the home has kept it so far.
  std::string state_url;
  // The process will change nothing, and so does not claim the state.
  bool only_reads = false;
  // The ledger is in memory and starts empty, and there is no log file.
  bool is_executor = false;
  size_t runs_at_once = 1;  // Of one cluster. `memory_limit` is that of each.
};

// 0 for no limit.
int64_t memory_per_run(int64_t limit, size_t runs_at_once);

class SparkCluster;
class StateKeeper;

class Home {
  struct Stores;
  // Null in what `on_cluster` gives, unless the cluster has an engine of its own.
  std::unique_ptr<Stores> stores_;
  std::unique_ptr<engine::Engine> engine_;

 public:
  // Creates the folder if need be, and opens its log. A home without a ledger is restored from the state.
  explicit Home(HomeSettings wanted);
  ~Home();

  // The same home, with the threads, memory and executors of the COMPUTE_CLUSTER among these options, as that is
  // defined now. Without such a cluster it has those of the process. It lasts as long as the home. Thread-safe.
  Home& on_cluster(const sql::OptionList& options);
  Home& on_cluster(const std::string& name);
  // Ends the Spark applications of clusters that have been altered or dropped.
  void let_go_of_old_clusters();

  const HomeSettings settings;  // With an absolute folder, and at least one thread.
  ledger::Ledger& ledger;
  connectors::Connections& connections;
  connectors::Lake& lake;
  engine::Engine& engine;
  std::shared_ptr<StateKeeper> state;  // Null if the ledger is on disk alone.

  const std::string cluster{kDefaultCluster};
  CorePool cores;
  std::unique_ptr<SparkCluster> spark;  // Null unless the cluster is one.

  std::filesystem::path log_file() const { return settings.folder / "logs" / "freshet.log"; }
  // Held by the one process that may carry out runs or upkeep.
  std::filesystem::path runner_lock() const { return settings.folder / "jobs.lock"; }
  // Held by a statement that changes something, and by one that only inspects.
  std::filesystem::path definitions_lock() const { return settings.folder / "definitions.lock"; }
  std::filesystem::path inspection_lock() const { return settings.folder / "verify.lock"; }
  // The folder for the run or upkeep that this thread leads. It may not exist yet.
  std::filesystem::path scratch() const;
  // For the holder of the runner's lock: deletes those of all threads and earlier processes, as far as it can.
  void clear_scratch() const;

 private:
  Home(Home& whole, std::string name, const sql::Options& options);

  Home& whole_ = *this;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Home>> on_clusters_;  // By definition.
};

}  // namespace freshet::jobs

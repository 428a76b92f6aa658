// A cluster of TYPE = SPARK, as one process uses it. Its application starts at first use, and again after it has ended.
// Thread-safe.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/file_lock.h"
#include "jobs/cluster/shared_files.h"
#include "jobs/home.h"

namespace freshet::jobs {

class SparkApplication;

class SparkCluster {
 public:
  SparkCluster(Home& home, sql::Options options) : home_(home), options_(std::move(options)) {}
  SparkCluster(const SparkCluster&) = delete;
  ~SparkCluster();

  const sql::Options& options() const { return options_; }
  std::shared_ptr<SparkApplication> application();
  // By how much runs are larger than on one machine, unless their size is set. It starts nothing, and is 1 until the
  // application is up.
  int64_t run_scale() const;

  SharedFolder shared_location() const;
  // For one piece of work. Whatever is left in it goes when this object does, or else when the next one is used.
  SharedFolder new_folder();

  // For files that an attempt may still be writing. It is called after a while, or when this object goes.
  void sweep_later(std::function<void()> sweep);

  // Ends the application as soon as no stage uses it, and does not wait for that.
  void let_go();

 private:
  using Sweep = std::pair<std::chrono::steady_clock::time_point, std::function<void()>>;

  void claim_folder();
  void sweep_until(const std::stop_token& stop);

  Home& home_;
  sql::Options options_;
  std::mutex starting_;
  mutable std::mutex mutex_;
  std::shared_ptr<SparkApplication> application_;
  std::vector<std::future<void>> endings_;
  std::deque<Sweep> sweeps_;
  std::condition_variable_any has_sweeps_;
  std::jthread sweeper_;
  SharedFolder folder_;
  std::filesystem::path claim_;
  std::optional<FileLock> claim_lock_;
};

// A failure to clean up loses nothing, so it is only logged.
void clean_up_quietly(const std::function<void()>& work) noexcept;

}  // namespace freshet::jobs

// One Spark application: spark-submit, running spark/driver.py beside this process. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "base/channel.h"
#include "base/child_process.h"
#include "jobs/private_folder.h"
#include "ledger/audit_store.h"
#include "sql/options.h"

namespace freshet::jobs {

// Tasks that can run side by side. None of its bytes reach a command line, a setting or a log of Spark's.
struct Stage {
  std::string id;
  std::string owner;  // Spark shares its cores out evenly among owners.
  std::string name;
  std::string briefing;
  std::string terms;
  std::vector<std::string> orders;  // One for each task.
};

class SparkApplication {
 public:
  // Gets the one attempt of each task that counts, with its report, and any that failed or was overtaken, with an
  // error.
  using OnAttempt = std::function<void(ledger::TaskAttempt, std::string_view report)>;

  // Returns once it has executors. Spark's own output goes to `log`, or nowhere if that is empty.
  SparkApplication(std::string cluster, const sql::Options& options, std::filesystem::path log);
  SparkApplication(const SparkApplication&) = delete;
  ~SparkApplication();

  // How many tasks run at once. 0 if it has ended.
  size_t ask_slots();
  size_t last_slots() const { return slots_; }

  // Throws `transient` if Spark gives the stage up or ends. If `on_attempt` throws, the other tasks are cancelled.
  // `on_lull` is called a few times a second while no result comes.
  void run(const Stage& stage, const OnAttempt& on_attempt, const std::function<void()>& on_lull);

 private:
  void launch(const sql::Options& options);
  void settle_in(const sql::Options& options);
  [[noreturn]] void refuse_early_end() const;

  std::string cluster_;
  PrivateFolder folder_;
  std::filesystem::path log_;
  int64_t log_start_ = 0;
  std::optional<ChildProcess> process_;
  std::optional<Channel> lifeline_;  // The driver stops when it closes, even if this process is killed.
  std::string id_;
  std::atomic<size_t> slots_ = 0;
};

}  // namespace freshet::jobs

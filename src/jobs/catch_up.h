// Runs a home's jobs until they have caught up with what their sources hold now.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/source.h"
#include "jobs/home.h"
#include "ledger/records.h"

namespace freshet::jobs {

struct Node;

struct Progress {
  std::string job;
  int64_t bytes_done = 0;   // Of the job's whole backlog. It goes back when files are read again.
  int64_t bytes_total = 0;  // 0 unless the job loads files.
  int64_t rows = 0;
};

struct JobReport {
  std::string job;
  std::string source;
  std::string target;
  bool is_transformation = false;
  bool paused = false;  // Nothing was tried.
  bool ended = false;   // Its END_AT has passed.
  bool is_stream = false;
  bool has_more = false;        // It left part of its backlog to the next turn.
  bool is_unreachable = false;  // Its last error is one that waiting may cure.
  connectors::Listing listing;
  int64_t files_loaded = 0;
  int64_t files_failed = 0;
  std::vector<RunId> runs;  // Those that committed.
  ledger::Counts counts;    // Of those runs.
  std::optional<ledger::Reject> first_reject;
  std::chrono::duration<double> elapsed{};
  std::string waiting;           // Why some rows could not be taken yet, if any.
  std::optional<Timestamp> due;  // When they can, if that is only a matter of time.
  std::vector<std::string> warnings;
  // Each names a cause and a remedy. Any of them makes `run` exit 1, whatever else the job loaded.
  std::vector<std::string> errors;
};

// Every member may be empty.
struct CatchUpOptions {
  std::string only_job;  // And those that it depends on.
  bool flushes = false;  // Closes open windows.
  // Another turn will come soon, so a turn commits one run of moderate size, and waits for nothing.
  bool is_serving = false;
  std::stop_token stop;
  // Called often, from any thread, but never from two at once.
  std::function<void(const Progress&)> on_progress;
  // Called as each job finishes a turn. It has another after each wait for a window.
  std::function<void(const JobReport&)> on_report;
  // Called before waiting for another process that is running this home's jobs.
  std::function<void()> on_wait;
  // Called before waiting for a window that closes within a minute.
  std::function<void(Timestamp closing)> on_open_window;
};

// First settles or abandons the runs that a crash left open. A job's failure is in its report, and stops no other job.
// Ends with the tables' upkeep, whose warnings it returns.
std::vector<std::string> catch_up(Home& home, const CatchUpOptions& options = {});

// For a caller that holds the runner's lock.
JobReport take_one_turn(Home& home, const Node& node);

// Whether some process holds the runner's lock. If none does, an open run is one that a crash left.
bool is_running_jobs(const Home& home);

}  // namespace freshet::jobs

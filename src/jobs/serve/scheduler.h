// Decides which jobs take a turn, and when upkeep does. One thread calls it; workers take the turns.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <set>

#include "jobs/serve/requests.h"
#include "jobs/serve/served_job.h"
#include "jobs/serve/workers.h"

namespace freshet::jobs {

// Turns of jobs at once, on each cluster.
constexpr size_t kServedTurns = 3;

class Scheduler {
 public:
  Scheduler(Home& home, std::stop_token stop) : home_(home), stop_(std::move(stop)) {}

  // Starts what is due, and then waits a moment for work to end. The caller holds the runner's lock.
  void tick();
  // Waits for all that is under way. Jobs then start afresh, since another process may run them next.
  void drain();

 private:
  using Served = std::shared_ptr<ServedJob>;

  // A request, whose jobs take their turns one after the other, so that readers see what writers have loaded.
  struct Errand {
    Request request;
    std::deque<Served> left;
    std::vector<JobReport> reports;
    JobReport sum;  // Of the first that is left.
  };

  void learn_changes();
  void accept_requests();
  void answer_requests();

  void start_due_jobs();
  bool must_wait_for(const ServedJob& job, ServedJob& other) const;
  void start(const Served& job);
  void finish(ServedJob& job, const JobReport& report, const std::vector<Errand*>& errands);
  std::vector<Served> readers_of(const ServedJob& job) const;
  bool is_waited_for(const ServedJob& job) const;

  void start_due_upkeep();
  void start_due_checks();

  Home& home_;
  std::stop_token stop_;
  std::optional<int64_t> known_changes_;
  std::string connections_;
  std::map<std::string, Served> jobs_;  // By id.
  std::vector<Served> busy_;            // Dropped ones too.
  std::list<Errand> errands_;

  bool is_tending_ = false;  // By upkeep or by checks.
  Timestamp next_check_ = Timestamp::max();
  Instant next_full_upkeep_ = Instant::min();
  std::map<iceberg::TableName, size_t> untended_commits_;

  Workers workers_;  // Last, so that they end first.
};

}  // namespace freshet::jobs

// One job under a server: its turns, and when the next is due.
#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "jobs/catch_up.h"
#include "jobs/graph.h"
#include "jobs/turn.h"

namespace freshet::jobs {

// Schedules go by a clock that cannot step.
using Instant = std::chrono::steady_clock::time_point;

struct TurnOrder {
  CatchUpOptions options;
  bool starts_afresh = false;     // What the job has kept from earlier turns is out of date.
  bool stores_watermark = false;  // A reader is waiting for it.
};

class ServedJob {
 public:
  explicit ServedJob(Node node);

  const Node& node() const { return node_; }
  const std::string& name() const { return node_.record.name; }

  // These are for the scheduler's thread.
  void update(Node node);
  // The next turn comes at once, or once the commit interval has passed.
  void hurry() { due = Instant::min(); }
  void wake();
  void plan_next(const JobReport& report);

  // For a worker, one at a time. It reads none of the members below.
  JobReport take_turn(Home& home, const Node& node, const TurnOrder& order);

  Instant due = Instant::min();
  Instant began;            // Its latest turn,
  Timestamp began_by_wall;  // and the same by the ledger's clock.
  std::string cluster;
  bool is_busy = false;
  bool is_planning = false;  // Busy, and it may yet move the seals of what it reads.
  bool is_stale = false;     // What it has kept is out of date, as when it or a connection has been redefined.
  bool has_backlog = false;
  bool is_waiting = false;  // Some rows are there that it cannot take yet.
  int failures = 0;         // In a row.

 private:
  void record(Home& home, const Turn& turn, bool stores_watermark);

  Node node_;
  std::chrono::seconds commit_interval_{};
  Instant last_commit_ = Instant::min();

  // The worker's.
  std::shared_ptr<void> memory_;
  Instant recorded_at_ = Instant::min();
  std::set<std::string> logged_;
};

}  // namespace freshet::jobs

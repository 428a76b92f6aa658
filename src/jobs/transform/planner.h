// Chooses the range of a transformation's next run. docs/transformations.md states the rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/transform/input_table.h"
#include "jobs/transform/job_text.h"

namespace freshet::jobs {

// How far a job may go.
struct Horizon {
  // Its writers add no row below this, and the job's other inputs are complete up to it.
  Timestamp complete = Timestamp::max();
  Timestamp clock;        // Windows close at this time,
  bool flushes = false;   // or all at once.
  std::string waits_for;  // What keeps `complete` from being later.
  bool is_held = false;   // And it will not move by itself.
};

struct Limits {
  ledger::Position position;
  Timestamp end_at = Timestamp::max();
  ledger::Position end_of_retry{Timestamp::max()};
  int64_t most_rows = 0;
  size_t threads = 1;
  SequenceBounds sequences;   // How far a row-by-row job need look.
  int64_t next_sequence = 0;  // Of its input: all rows below this have been committed. 0 if that is not known.
};

struct Step {
  std::optional<ledger::Range> range;  // Nothing if there is nothing to do now.
  std::vector<Timestamp> windows;      // Those that have rows, if the job takes whole windows.
  std::vector<StepIntake> intakes;     // One for each input.
  bool has_more = false;               // Another run can follow at once.
  // If rows are left that cannot be taken yet: what the horizon has to reach for the first of them.
  std::optional<Timestamp> due;
};

// `tables` has one for each input.
Step plan_step(const QueryShape& shape, std::span<const std::shared_ptr<const engine::Table>> tables,
               const Horizon& horizon, const Limits& limits);

// The first row that a job at this position has yet to read, or to read again for a look-back.
ledger::Position first_needed(ledger::Position position, const Reach& reach, Micros interval);

}  // namespace freshet::jobs

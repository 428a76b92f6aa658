// Which rows of a table lie ahead of a job, found by reading their times and sequence numbers alone.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/table.h"
#include "jobs/transform/time_predicate.h"
#include "ledger/records.h"

namespace freshet::jobs {

// Rows of one time whose sequence numbers lie close together. No other row lies among them.
struct Stretch {
  Timestamp time;
  int64_t first = 0;
  int64_t last = 0;
  int64_t rows = 0;
  int64_t rank = 0;  // Of `first`. Ranks order a survey's rows, from 0 and with few gaps.

  ledger::Position start() const { return {time, first}; }
  ledger::Position end() const { return {time, last + 1}; }
};

// For pruning files: all the rows that are wanted have a `$sequence` from `first` to `last`.
struct SequenceBounds {
  int64_t first = INT64_MIN;
  int64_t last = INT64_MAX;

  // There must be at least one.
  static SequenceBounds of(std::span<const Stretch> stretches);

  void add_to(const engine::Table& table, std::vector<engine::Predicate>& predicates) const;
};

struct SurveyRequest {
  std::string column;
  ledger::Position start;
  ledger::Position end{Timestamp::max()};
  // With a grain, times are rounded down to it and each has one stretch, so ranks mean nothing.
  std::optional<Micros> grain;
  // Memory is bounded by leaving out the last stretches, but never a row below this time.
  Timestamp whole_until = Timestamp::min();
  size_t threads = 1;
  SequenceBounds sequences;
};

struct Survey {
  std::vector<Stretch> stretches;           // In order.
  std::optional<ledger::Position> ceiling;  // Where rows start that were left out.
};

Survey survey(const engine::Table& table, const SurveyRequest& request);

// For pruning files: the rows whose time is from `start` to `last`, both included.
std::vector<engine::Predicate> time_bounds(const Field& column, Timestamp start, Timestamp last);

// Refuses a table that lacks the column.
const Field& system_field(const engine::Table& table, std::string_view name);

}  // namespace freshet::jobs

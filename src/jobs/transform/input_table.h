// The table that stands in a job's query for the one that its time predicate is about.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "engine/table.h"
#include "jobs/transform/survey.h"

namespace freshet::jobs {

// The rows that one run takes from one table.
struct StepIntake {
  ledger::Range rows;
  std::vector<Stretch> stretches;  // Of exactly those rows.
  // The windows of the run: from the start of the first to the end of the last.
  Timestamp first_window;
  Timestamp windows_end;
  SequenceBounds sequences;
  Portion portion;  // Of the table's files. Where there are several, whoever adds them up checks the count.

  int64_t count() const;
};

// Has the table's columns and two more: `$window`, the start of the row's window, and `$rank`, as in a survey. A row
// that a look-back puts in several windows comes once for each. A scan that does not find the rows that the survey
// counted fails.
class InputTable final : public engine::Table {
 public:
  static constexpr std::string_view kWindow = "$window";
  static constexpr std::string_view kRank = "$rank";

  InputTable(std::shared_ptr<const engine::Table> table, std::string column, Reach reach, Micros interval,
             StepIntake intake);

  const Fields& fields() const override { return fields_; }
  std::vector<engine::Split> scan(const Fields& projection, std::span<const engine::Predicate>) const override;

  const StepIntake& intake() const { return intake_; }
  // The rows that the last scan found, if it came to its end.
  std::optional<int64_t> scanned() const { return scanned_ < 0 ? std::nullopt : std::optional(scanned_.load()); }
  // Later scans leave out the row with this `$sequence`.
  void exclude(int64_t sequence) { excluded_.insert(sequence); }

 private:
  struct Pass;
  class Reader;

  std::shared_ptr<const engine::Table> table_;
  std::string column_;
  Reach reach_;
  Micros interval_;
  StepIntake intake_;
  Fields fields_;
  std::unordered_set<int64_t> excluded_;
  mutable std::atomic<int64_t> scanned_ = -1;
};

// Fails unless they are equal.
void require_scanned_rows(int64_t planned, int64_t scanned);

// `fields` with whole top-level columns of the table added, in the table's order.
Fields with_columns(const engine::Table& table, const Fields& fields, std::initializer_list<std::string_view> names);

// The values of a top-level bigint or timestamp column.
const int64_t* integers_of(const Batch& batch, const Fields& fields, std::string_view name);

}  // namespace freshet::jobs

#include "jobs/transform/input_table.h"

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include <algorithm>

namespace freshet::jobs {
namespace {

// A look-back multiplies rows, so a batch is given out in parts.
constexpr size_t kRowsPerPart = 8192;
// Far above any that a table reaches.
constexpr FieldId kWindowId{2'000'000'001};
constexpr FieldId kRankId{2'000'000'002};

std::shared_ptr<arrow::ArrayData> to_array(Type type, std::vector<int64_t> values) {
  const int64_t length = std::ssize(values);
  return arrow::ArrayData::Make(arrow_type({.type = type}), length,
                                {nullptr, arrow::Buffer::FromVector(std::move(values))}, 0);
}

}  // namespace

struct InputTable::Pass {
  Fields projection;
  Fields stored;  // What is read from the table.
  bool needs_windows = false;
  bool needs_ranks = false;
  std::atomic<size_t> open_splits = 0;
  std::atomic<int64_t> rows = 0;
};

class InputTable::Reader {
 public:
  Reader(const InputTable& input, std::shared_ptr<Pass> pass, engine::Split split)
      : input_(&input), pass_(std::move(pass)), split_(std::move(split)) {}

  Batch operator()() {
    while (true) {
      if (!batch_ || row_ == batch_->num_rows()) {
        batch_ = split_();
        row_ = 0;
      }
      if (!batch_) return finish();
      if (Batch part = next_part()) return part;
    }
  }

 private:
  Batch finish() const {
    if (--pass_->open_splits > 0) return nullptr;
    input_->scanned_ = pass_->rows.load();
    if (input_->intake_.portion.count == 1) require_scanned_rows(input_->intake_.count(), pass_->rows);
    return nullptr;
  }

  int64_t rank_of(ledger::Position at) {
    const std::vector<Stretch>& stretches = input_->intake_.stretches;
    if (!stretch_ || at < stretch_->start() || at >= stretch_->end()) {
      const auto found = std::ranges::upper_bound(stretches, at, {}, &Stretch::end);
      if (found == stretches.end()) fail(ErrorKind::internal, "The run scanned a row that it had not planned.");
      stretch_ = &*found;
    }
    return stretch_->rank + at.sequence - stretch_->first;
  }

  Batch next_part() {
    const InputTable& input = *input_;
    const StepIntake& intake = input.intake_;
    const bool is_simple = input.reach_ == Reach{{}, input.interval_};
    const int64_t* times = integers_of(batch_, pass_->stored, input.column_);
    const int64_t* sequences = integers_of(batch_, pass_->stored, "$sequence");
    std::vector<int64_t> rows;
    std::vector<int64_t> windows;
    std::vector<int64_t> ranks;
    int64_t scanned = 0;
    const int64_t length = batch_->num_rows();
    for (; row_ < length && (is_simple || rows.size() < kRowsPerPart); ++row_) {
      const ledger::Position at{from_micros(times[row_]), sequences[row_]};
      if (at < intake.rows.start || at >= intake.rows.end) continue;
      ++scanned;
      if (!input.excluded_.empty() && input.excluded_.contains(at.sequence)) continue;
      if (pass_->needs_ranks) ranks.push_back(rank_of(at));
      if (is_simple) {
        rows.push_back(row_);
        if (pass_->needs_windows) windows.push_back(to_micros(window_of(at.time, input.interval_)));
        continue;
      }
      Timestamp window =
          std::max(intake.first_window, window_of(at.time - input.reach_.to, input.interval_) + input.interval_);
      for (; window < intake.windows_end && window + input.reach_.from <= at.time; window += input.interval_) {
        rows.push_back(row_);
        windows.push_back(to_micros(window));
      }
    }
    pass_->rows += scanned;
    return rows.empty() ? nullptr : assemble(std::move(rows), std::move(windows), std::move(ranks));
  }

  Batch assemble(std::vector<int64_t> rows, std::vector<int64_t> windows, std::vector<int64_t> ranks) const {
    const int64_t count = std::ssize(rows);
    const bool is_slice =
        std::ranges::adjacent_find(rows, [](int64_t a, int64_t b) { return b != a + 1; }) == rows.end();
    const int64_t first = rows.front();
    const auto indices = to_array(Type::int64, std::move(rows));
    arrow::ArrayDataVector columns;
    for (const Field& field : pass_->projection) {
      if (field.name == kWindow || field.name == kRank) continue;
      const auto& column =
          batch_->column_data(static_cast<int>(find_field(pass_->stored, field.id) - pass_->stored.data()));
      columns.push_back(is_slice ? column->Slice(first, count) : unwrap(arrow::compute::Take(column, indices)).array());
    }
    if (pass_->needs_windows) columns.push_back(to_array(Type::timestamp, std::move(windows)));
    if (pass_->needs_ranks) columns.push_back(to_array(Type::int64, std::move(ranks)));
    return arrow::RecordBatch::Make(arrow_schema(pass_->projection), count, std::move(columns));
  }

  const InputTable* input_;
  std::shared_ptr<Pass> pass_;
  engine::Split split_;
  Batch batch_;
  int64_t row_ = 0;
  const Stretch* stretch_ = nullptr;
};

int64_t StepIntake::count() const {
  return std::ranges::fold_left(stretches | std::views::transform(&Stretch::rows), int64_t{0}, std::plus());
}

InputTable::InputTable(std::shared_ptr<const engine::Table> table, std::string column, Reach reach, Micros interval,
                       StepIntake intake)
    : table_(std::move(table)),
      column_(std::move(column)),
      reach_(reach),
      interval_(interval),
      intake_(std::move(intake)),
      fields_(table_->fields()) {
  system_field(*table_, column_);
  fields_.push_back({.id = kWindowId, .name = std::string(kWindow), .type = Type::timestamp});
  fields_.push_back({.id = kRankId, .name = std::string(kRank), .type = Type::int64});
}

std::vector<engine::Split> InputTable::scan(const Fields& projection, std::span<const engine::Predicate>) const {
  if (intake_.stretches.empty()) return {};
  const auto pass =
      std::make_shared<Pass>(projection, with_columns(*table_, projection, {column_, "$sequence"}),
                             find_field(projection, kWindow) != nullptr, find_field(projection, kRank) != nullptr);
  // The query's own predicates prune nothing, or the rows that they filter could not be counted.
  std::vector<engine::Predicate> bounds =
      time_bounds(system_field(*table_, column_), intake_.rows.start.time, intake_.rows.end.time);
  intake_.sequences.add_to(*table_, bounds);
  std::vector<engine::Split> splits = table_->scan_portion(pass->stored, bounds, intake_.portion);
  scanned_ = splits.empty() ? 0 : -1;
  if (splits.empty() && intake_.portion.count == 1) require_scanned_rows(intake_.count(), 0);
  pass->open_splits = splits.size();
  for (engine::Split& split : splits) split = Reader(*this, pass, std::move(split));
  return splits;
}

void require_scanned_rows(int64_t planned, int64_t scanned) {
  if (planned == scanned) return;
  fail(ErrorKind::internal, "The run does not balance, so it was not committed: it planned {} rows but scanned {}.",
       planned, scanned);
}

Fields with_columns(const engine::Table& table, const Fields& fields, std::initializer_list<std::string_view> names) {
  Fields all;
  for (const Field& column : table.fields()) {
    const auto wanted = std::ranges::find(fields, column.id, &Field::id);
    if (wanted != fields.end() || std::ranges::contains(names, column.name)) {
      all.push_back(wanted != fields.end() ? *wanted : column);
    }
  }
  return all;
}

const int64_t* integers_of(const Batch& batch, const Fields& fields, std::string_view name) {
  return batch->column_data(static_cast<int>(find_field(fields, name) - fields.data()))->GetValues<int64_t>(1);
}

}  // namespace freshet::jobs

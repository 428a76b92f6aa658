#include "jobs/transform/survey.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <limits>
#include <mutex>

#include "base/parallel.h"

namespace freshet::jobs {
namespace {

constexpr size_t kMostStretches = 1 << 20;
// A filter leaves gaps in a table's numbers. Keeping the small ones in the ranks saves a stretch for each.
constexpr int64_t kWidestGap = 16;
// Runs are cut between stretches.
constexpr int64_t kLongestStretch = 1 << 16;

class Surveyor {
 public:
  explicit Surveyor(const SurveyRequest& request) : request_(request) {}

  void add(const arrow::Array& times, const arrow::Array& sequences) {
    std::vector<Stretch> found;
    const auto* time_values = times.data()->GetValues<int64_t>(1);
    const auto* sequence_values = sequences.data()->GetValues<int64_t>(1);
    if (times.null_count() + sequences.null_count() > 0) {
      refuse(
          "Some rows have no {} or $sequence, as if another engine had written them. Delete them, or give them both.",
          request_.column);
    }
    for (int64_t row = 0; row < times.length(); ++row) {
      ledger::Position at{from_micros(time_values[row]), sequence_values[row]};
      if (at < request_.start || at >= request_.end) continue;
      if (request_.grain) at = {window_of(at.time, *request_.grain), 0};
      Stretch* last = found.empty() ? nullptr : &found.back();
      if (last && last->time == at.time && at.sequence >= last->last && at.sequence - last->last <= kWidestGap &&
          at.sequence - last->first < kLongestStretch) {
        last->last = at.sequence;
        ++last->rows;
      } else {
        found.push_back({at.time, at.sequence, at.sequence, 1});
      }
    }
    const std::lock_guard lock(mutex_);
    survey_.stretches.append_range(found);
    if (survey_.stretches.size() >= tidy_at_) tidy();
  }

  Survey finish() && {
    tidy();
    int64_t rank = 0;
    for (Stretch& stretch : survey_.stretches)
      stretch.rank = std::exchange(rank, rank + stretch.last - stretch.first + 1);
    return std::move(survey_);
  }

 private:
  // Sorts, unites the stretches that overlap, and leaves out those that are too many.
  void tidy() {
    std::vector<Stretch>& stretches = survey_.stretches;
    std::ranges::sort(stretches, {}, &Stretch::start);
    size_t kept = 0;
    for (const Stretch stretch : stretches) {
      Stretch* last = kept == 0 ? nullptr : &stretches[kept - 1];
      if (last && stretch.start() < last->end()) {
        last->last = std::max(last->last, stretch.last);
        last->rows += stretch.rows;
      } else {
        stretches[kept++] = stretch;
      }
    }
    stretches.resize(kept);
    const auto is_left_out = [&](const Stretch& stretch) {
      return (survey_.ceiling && stretch.end() > *survey_.ceiling) ||
             (&stretch >= stretches.data() + std::min(kept, kMostStretches) && stretch.time >= request_.whole_until);
    };
    if (const auto first = std::ranges::find_if(stretches, is_left_out); first != stretches.end()) {
      survey_.ceiling = std::min(survey_.ceiling.value_or(first->start()), first->start());
      stretches.erase(first, stretches.end());
    }
    tidy_at_ = 2 * std::max(kMostStretches, stretches.size());
  }

  const SurveyRequest& request_;
  std::mutex mutex_;
  Survey survey_;
  size_t tidy_at_ = kMostStretches;
};

}  // namespace

SequenceBounds SequenceBounds::of(std::span<const Stretch> stretches) {
  return {std::ranges::min(stretches, {}, &Stretch::first).first, std::ranges::max(stretches, {}, &Stretch::last).last};
}

void SequenceBounds::add_to(const engine::Table& table, std::vector<engine::Predicate>& predicates) const {
  const FieldId id = system_field(table, "$sequence").id;
  if (first != INT64_MIN) predicates.push_back({id, engine::Predicate::Test::greater_equal, {first}});
  if (last != INT64_MAX) predicates.push_back({id, engine::Predicate::Test::less_equal, {last}});
}

Survey survey(const engine::Table& table, const SurveyRequest& request) {
  const Field& time = system_field(table, request.column);
  const Field& sequence = system_field(table, "$sequence");
  const bool is_time_first = &time < &sequence;
  std::vector<engine::Predicate> bounds = time_bounds(time, request.start.time, request.end.time);
  request.sequences.add_to(table, bounds);
  std::vector<engine::Split> splits =
      table.scan(is_time_first ? Fields{time, sequence} : Fields{sequence, time}, bounds);
  Surveyor surveyor(request);
  parallel_for(splits.size(), request.threads, [&](size_t i) {
    engine::Split split = std::move(splits[i]);
    while (const Batch batch = split()) surveyor.add(*batch->column(!is_time_first), *batch->column(is_time_first));
  });
  return std::move(surveyor).finish();
}

std::vector<engine::Predicate> time_bounds(const Field& column, Timestamp start, Timestamp last) {
  std::vector<engine::Predicate> bounds;
  if (start != Timestamp::min())
    bounds.push_back({column.id, engine::Predicate::Test::greater_equal, {to_micros(start)}});
  if (last != Timestamp::max()) bounds.push_back({column.id, engine::Predicate::Test::less_equal, {to_micros(last)}});
  return bounds;
}

const Field& system_field(const engine::Table& table, std::string_view name) {
  const Field* field = find_field(table.fields(), name);
  if (!field)
    refuse("Another engine has renamed or dropped the column {}, which a job needs to follow the table.", name);
  return *field;
}

}  // namespace freshet::jobs

#include "jobs/transform/planner.h"

#include <algorithm>
#include <numeric>

namespace freshet::jobs {
namespace {

constexpr size_t kMostWindows = 100'000;
// A row is compared with each state that its key in a view has during the run.
constexpr size_t kMostWindowsWithViews = 1'000;

Step plan_rows(const QueryShape& shape, const engine::Table& table, const Horizon& horizon, const Limits& limits) {
  Survey ahead = survey(table, {.column = shape.inputs.front().column,
                                .start = limits.position,
                                .end = std::min(limits.end_of_retry, {limits.end_at}),
                                .threads = limits.threads,
                                .sequences = limits.sequences});
  std::vector<Stretch>& stretches = ahead.stretches;
  // Rows may still come at the very time that is complete, but they will have later sequence numbers.
  auto cut = stretches.begin();
  for (int64_t rows = 0; cut != stretches.end() && cut->time <= horizon.complete && rows < limits.most_rows; ++cut)
    rows += cut->rows;

  Step step;
  const bool is_stopped = cut != stretches.end() && cut->time > horizon.complete;
  if (is_stopped) step.due = cut->time;
  if (cut == stretches.begin()) return step;
  step.has_more = !is_stopped && (cut != stretches.end() || ahead.ceiling);
  // The range also takes the unused numbers after its last row, so that rows which a repair puts there are this run's.
  ledger::Position end = std::prev(cut)->end();
  const Timestamp next = cut != stretches.end() ? cut->time : ahead.ceiling ? ahead.ceiling->time : Timestamp::max();
  if (next > end.time) end = std::clamp({end.time, limits.next_sequence}, end, limits.end_of_retry);
  stretches.erase(cut, stretches.end());
  step.range = {limits.position, end};
  const SequenceBounds sequences = SequenceBounds::of(stretches);
  step.intakes.push_back({.rows = *step.range, .stretches = std::move(stretches), .sequences = sequences});
  return step;
}

class WindowPlanner {
 public:
  WindowPlanner(const QueryShape& shape, const Horizon& horizon, const Limits& limits)
      : shape_(shape),
        horizon_(horizon),
        limits_(limits),
        interval_(shape.interval),
        first_(window_of(limits.position.time, interval_)) {}

  Step plan(std::span<const std::shared_ptr<const engine::Table>> tables) {
    for (size_t i = 0; i < tables.size(); ++i) look_ahead(i, *tables[i]);
    std::ranges::sort(windows_);
    windows_.erase(std::ranges::unique(windows_).begin(), windows_.end());

    const Timestamp closed = closed_until();
    Step step{.has_more = known_until_ < closed};
    for (size_t i = 0; i < surveys_.size() && !step.has_more; ++i) {
      // Rows that a window only looks back on are not worth waiting for.
      const auto waiting = std::ranges::find_if(surveys_[i].stretches, [&](const Stretch& stretch) {
        return first_window_of(stretch.time, i) >= std::max(closed, first_);
      });
      if (waiting == surveys_[i].stretches.end() || first_window_of(waiting->time, i) >= limits_.end_at) continue;
      step.due = std::min(step.due.value_or(Timestamp::max()), first_window_of(waiting->time, i) + interval_);
    }
    std::erase_if(windows_, [&](Timestamp window) { return window >= std::min(closed, known_until_); });
    if (windows_.empty()) return {.due = step.due};

    const Timestamp end = windows_.back() + interval_;
    step.range = {limits_.position, {end}};
    for (auto&& [ahead, reach] : std::views::zip(surveys_, shape_.reaches)) {
      const ledger::Range rows{first_needed(limits_.position, reach, interval_), {windows_.back() + reach.to}};
      std::erase_if(ahead.stretches, [&](const Stretch& stretch) { return stretch.time >= rows.end.time; });
      step.intakes.push_back({rows, std::move(ahead.stretches), windows_.front(), end});
    }
    step.windows = std::move(windows_);
    return step;
  }

 private:
  Timestamp first_window_of(Timestamp time, size_t input) const {
    return window_of(time - shape_.reaches[input].to, interval_) + interval_;
  }

  // The start of the first window that is still open.
  Timestamp closed_until() const {
    Timestamp closed = window_of(horizon_.clock, interval_);
    if (horizon_.flushes) {
      for (size_t i = 0; i < surveys_.size(); ++i) {
        if (!surveys_[i].stretches.empty())
          closed = std::max(closed, first_window_of(surveys_[i].stretches.back().time, i) + interval_);
      }
    }
    return std::min({closed, window_of(horizon_.complete, interval_), limits_.end_at});
  }

  void look_ahead(size_t input, const engine::Table& table) {
    const Reach& reach = shape_.reaches[input];
    SurveyRequest request{.column = shape_.inputs[input].column,
                          .start = first_needed(limits_.position, reach, interval_),
                          .threads = limits_.threads};
    if (shape_.mode != Mode::rows)
      request.grain = Micros(std::gcd(interval_.count(), std::gcd(reach.from.count(), reach.to.count())));
    Survey ahead = survey(table, request);
    if (ahead.ceiling) {
      const Timestamp first = std::max(
          first_, first_window_of(ahead.stretches.empty() ? ahead.ceiling->time : ahead.stretches.front().time, input));
      if (first_window_of(ahead.ceiling->time, input) <= first) {
        request.whole_until = first + reach.to;
        ahead = survey(table, request);
      }
    }
    if (ahead.ceiling) known_until_ = std::min(known_until_, first_window_of(ahead.ceiling->time, input));
    add_windows(input, ahead.stretches);
    surveys_.push_back(std::move(ahead));
  }

  void add_windows(size_t input, const std::vector<Stretch>& stretches) {
    const Reach& reach = shape_.reaches[input];
    const int64_t windows_per_row = std::max<int64_t>(1, (reach.to - reach.from) / interval_);
    const size_t most_windows = shape_.reads_views ? kMostWindowsWithViews : kMostWindows;
    Timestamp next = first_;
    size_t count = 0;
    int64_t rows = 0;
    for (const Stretch& stretch : stretches) {
      const Timestamp own = first_window_of(stretch.time, input);
      for (next = std::max(next, own); next + reach.from <= stretch.time; next += interval_, ++count) {
        if (count >= most_windows || (count > 0 && rows >= limits_.most_rows)) {
          known_until_ = std::min(known_until_, next);
          return;
        }
        windows_.push_back(next);
      }
      if (own >= first_) rows += stretch.rows * windows_per_row;
    }
  }

  const QueryShape& shape_;
  const Horizon& horizon_;
  const Limits& limits_;
  Micros interval_;
  Timestamp first_;
  std::vector<Survey> surveys_;
  std::vector<Timestamp> windows_;
  Timestamp known_until_ = Timestamp::max();  // From here on, windows are left to a later run.
};

}  // namespace

Step plan_step(const QueryShape& shape, std::span<const std::shared_ptr<const engine::Table>> tables,
               const Horizon& horizon, const Limits& limits) {
  return shape.takes_whole_windows() ? WindowPlanner(shape, horizon, limits).plan(tables)
                                     : plan_rows(shape, *tables.front(), horizon, limits);
}

ledger::Position first_needed(ledger::Position position, const Reach& reach, Micros interval) {
  if (position.time == Timestamp::min() || reach.from >= Micros(0)) return position;
  return {window_of(position.time, interval) + reach.from};
}

}  // namespace freshet::jobs

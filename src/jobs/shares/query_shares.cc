#include "jobs/shares/query_shares.h"

#include "jobs/cluster/wire.h"
#include "jobs/graph.h"
#include "jobs/shares/group_keys.h"
#include "jobs/shares/group_shuffle.h"

namespace freshet::jobs {
namespace {

// For the shares of a step together. It is less than any run leaves free, so that a repair on a cluster fits there.
constexpr int64_t kMostSpareNumbers = int64_t{1} << 31;
constexpr int64_t kUsualGrowth = 16;

struct QueryOrder {
  std::optional<Step> step;  // In place of the whole.
  Portion portion;
  int64_t first_order = 0;
};

Tables::Pins borrow_tables(const Post& post, const QueryTerms& terms) {
  for (const connectors::LentTable& table : terms.tables) post.home.lake.borrow(table);
  return terms.pins;
}

int64_t rows_read_in(const Step& step) {
  return std::ranges::fold_left(step.intakes | std::views::transform(&StepIntake::count), int64_t{0}, std::plus());
}

// Each takes some of the one input's rows, as a run of its own could have.
std::vector<Step> cut_by_rows(const Step& whole, size_t tasks) {
  Step empty = whole;
  const std::vector<Stretch> stretches = std::exchange(empty.intakes[0].stretches, {});
  std::vector<Step> steps;
  for (const auto& [first, count] :
       bundle(std::vector(std::from_range, stretches | std::views::transform(&Stretch::rows)), tasks)) {
    StepIntake& intake = steps.emplace_back(empty).intakes[0];
    intake.stretches.assign_range(std::span(stretches).subspan(first, count));
    intake.rows = {intake.stretches.front().start(), intake.stretches.back().end()};
    intake.sequences = SequenceBounds::of(intake.stretches);
  }
  return steps;
}

// The stretches of an input that these windows read.
std::span<const Stretch> reached(const StepIntake& intake, const Reach& reach, Timestamp first, Timestamp last) {
  return {std::ranges::lower_bound(intake.stretches, first + reach.from, {}, &Stretch::time),
          std::ranges::lower_bound(intake.stretches, last + reach.to, {}, &Stretch::time)};
}

std::vector<int64_t> rows_by_window(const QueryShape& shape, const Step& step) {
  std::vector<int64_t> rows(step.windows.size());
  for (const auto& [intake, reach] : std::views::zip(step.intakes, shape.reaches)) {
    std::vector<int64_t> before{0};
    for (const Stretch& stretch : intake.stretches) before.push_back(before.back() + stretch.rows);
    for (auto&& [window, count] : std::views::zip(step.windows, rows)) {
      const std::span<const Stretch> own = reached(intake, reach, window, window);
      const auto first = own.data() - intake.stretches.data();
      count += before[first + own.size()] - before[first];
    }
  }
  return rows;
}

std::vector<Step> cut_by_windows(const QueryShape& shape, const Step& whole, std::span<const Bundle> bundles) {
  std::vector<Step> steps;
  for (const auto& [first, count] : bundles) {
    Step& step = steps.emplace_back(whole.range);
    step.windows.assign_range(std::span(whole.windows).subspan(first, count));
    const Timestamp start = step.windows.front();
    const Timestamp last = step.windows.back();
    for (const auto& [intake, reach] : std::views::zip(whole.intakes, shape.reaches)) {
      step.intakes.push_back({{std::max(intake.rows.start, {start + reach.from}), {last + reach.to}},
                              {std::from_range, reached(intake, reach, start, last)},
                              start,
                              last + shape.interval});
    }
  }
  return steps;
}

}  // namespace

BorrowedQuery::BorrowedQuery(const Post& post, const QueryTerms& terms)
    : job(post.job()), transformation(job, borrow_tables(post, terms), terms.rebuilds) {
  transformation.follow_as_in({.snapshots = terms.snapshots});
}

QueryShares::QueryShares(Transformation& transformation, const Step& step, std::vector<MappedColumn> columns,
                         bool trusts_types)
    : transformation_(transformation),
      crew_(transformation.job().home, transformation.job().record),
      terms_{.pins = transformation.tables().pins(),
             .snapshots = transformation.snapshots_to_follow(step.range.value()),
             .rebuilds = !transformation.repairs().empty(),
             .step = step,
             .columns = std::move(columns),
             .trusts_types = trusts_types} {
  const sql::JobDefinition& job = transformation.job().definition;
  if (job.is_view()) lend(state_table_of(job.target));
  for (const sql::Path& table : tables_read_by(job)) lend(table);
}

void QueryShares::lend(const sql::Path& table_or_view) {
  Home& home = crew_.home();
  if (const std::optional<ledger::JobRecord> view =
          find_view(home, table_or_view) ? home.ledger.find_job(view_job_name(table_or_view)) : std::nullopt) {
    if (!crew_.briefing().views.emplace(view->name, view->sql).second) return;
    lend(state_table_of(table_or_view));
    for (const sql::Path& table : tables_read_by(find_view(home, table_or_view).value())) lend(table);
    return;
  }
  const iceberg::TableName name = connectors::lake_table_name(table_or_view);
  if (!std::ranges::contains(terms_.tables, name, &connectors::LentTable::name) && home.lake.exists(name))
    terms_.tables.push_back(crew_.lend(transformation_.tables().stored(table_or_view)));
}

Division QueryShares::divide(const Task& /*task*/) {
  if (!division_) division_ = plan();
  findings_ = before_shares_;
  sequence_count_ = 0;
  return *division_;
}

Division QueryShares::plan() {
  const QueryShape& shape = *transformation_.shape();
  const Step& step = terms_.step;
  const size_t tasks = crew_.tasks_for_rows(rows_read_in(step));
  if (tasks == 1 || step.intakes.empty()) return by_files(1);
  // A Hudi table is read as it stands, so its files may differ from task to task.
  const bool has_fixed_files = !transformation_.tables().stored(shape.inputs[0].table->name).foreign;
  if (shape.mode == Mode::rows && has_fixed_files) return by_files(tasks);
  // A view combines what it stores in the order of its rows.
  if (shape.mode == Mode::rows || shape.mode == Mode::once) return by_steps(cut_by_rows(step, tasks));

  const std::vector<int64_t> rows = rows_by_window(shape, step);
  const int64_t fair_share = std::ranges::fold_left(rows, int64_t{0}, std::plus()) / static_cast<int64_t>(tasks);
  const int64_t largest = std::ranges::max(rows);
  if (shape.mode == Mode::groups && largest > std::min(crew_.rows_per_task(), 2 * fair_share)) {
    if (std::optional<std::string> keys = group_hash_query(transformation_, tasks))
      return aggregate_by_key(crew_, transformation_, terms_, {*std::move(keys), has_fixed_files ? tasks : 1, tasks},
                              before_shares_);
  }
  return by_steps(cut_by_windows(shape, step, bundle(rows, tasks)));
}

Division QueryShares::by_files(size_t tasks) {
  is_by_files_ = tasks > 1;
  Division division{ShareReader::query, to_wire(terms_)};
  for (size_t i = 0; i < tasks; ++i) division.shares.push_back({{0, 1}, to_wire(QueryOrder{.portion = {i, tasks}})});
  return division;
}

Division QueryShares::by_steps(std::vector<Step> steps) {
  QueryTerms terms = terms_;
  terms.step = {};
  Division division{ShareReader::query, to_wire(terms)};
  // Row by row, a row's place follows from that of its source.
  if (transformation_.shape()->mode != Mode::rows && steps_.empty()) {
    steps_ = steps;
    numbers_.assign_range(steps | std::views::transform(rows_read_in));
    spare_numbers_ = std::min(kMostSpareNumbers / std::ssize(steps), kUsualGrowth * crew_.rows_per_task());
  }
  int64_t first_order = 0;
  for (auto&& [share, step] : std::views::enumerate(steps)) {
    division.shares.push_back({{0, 1}, to_wire(QueryOrder{std::move(step), {}, first_order})});
    if (!steps_.empty()) first_order += numbers_[share] + spare_numbers_;
  }
  return division;
}

void QueryShares::require_enough_numbers() {
  bool has_enough = true;
  int64_t first_order = 0;
  for (auto&& [numbers, found] : std::views::zip(numbers_, findings_)) {
    const int64_t room = numbers + spare_numbers_;
    const int64_t used = found.sequence_count - first_order;
    has_enough &= used <= room;
    numbers = std::max(numbers, used);
    first_order += room;
  }
  if (has_enough) return;
  division_ = by_steps(steps_);
  throw OutOfNumbers();
}

void QueryShares::note(size_t /*share*/, std::string_view findings) {
  sequence_count_ =
      std::max(sequence_count_, findings_.emplace_back(from_wire<QueryFindings>(findings)).sequence_count);
  if (findings_.size() == steps_.size()) require_enough_numbers();
  const auto scanned = findings_ | std::views::transform(&QueryFindings::scanned);
  if (is_by_files_ && findings_.size() == division_.value().shares.size() &&
      !std::ranges::contains(scanned, std::optional<int64_t>())) {
    require_scanned_rows(
        rows_read_in(terms_.step),
        std::ranges::fold_left(scanned, int64_t{0}, [](int64_t sum, auto rows) { return sum + *rows; }));
  }
}

QueryTally QueryShares::tally() const {
  QueryTally sum;
  for (const QueryFindings& found : findings_) {
    sum.counts += found.tally.counts;
    sum.rejects.append_range(found.tally.rejects);
  }
  // With a look-back, neighbouring shares read and reject some of the same rows.
  keep_each_once(sum.rejects);
  sum.counts.rows_rejected = std::ssize(sum.rejects);
  sum.counts.rows_read = rows_read_in(terms_.step);
  return sum;
}

std::string read_query(const ShareReading& reading) {
  auto terms = from_wire<QueryTerms>(reading.terms);
  auto order = from_wire<QueryOrder>(reading.order);
  Step step = order.step ? *std::move(order.step) : std::move(terms.step);
  if (!step.intakes.empty()) step.intakes[0].portion = order.portion;

  BorrowedQuery borrowed(reading.post, terms);
  JobQuery query = borrowed.bind(step);
  QueryRows rows([&] { return query.start(); }, terms.columns, terms.trusts_types);
  reading.task.inputs.at(0).first_sequence += order.first_order;
  query.past_failing_rows([&] { reading.execute(rows); });
  return to_wire(
      QueryFindings{{query.counts(), query.rejects()}, query.scanned(), order.first_order + rows.sequence_count()});
}

}  // namespace freshet::jobs

#include "jobs/transform/job_query.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <limits>

#include "formats/projection.h"
#include "jobs/transform/derived_tables.h"
#include "jobs/transform/view.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

// Below this, halving finds failing rows no sooner than trying each.
constexpr int64_t kRowsToTrySingly = 4;

std::optional<std::string> failure_of(engine::BatchQuery& query) {
  try {
    for (query.start(); query.next();) {
    }
    return std::nullopt;
  } catch (const engine::ValueError& error) {
    return error.what();
  }
}

}  // namespace

engine::JobRules query_rules(const sql::JobDefinition& job, const sql::Options& options) {
  if (job.is_view()) return {};
  const bool rejects = options.has("ON_CAST_ERROR") && options.keyword("ON_CAST_ERROR") == "REJECT";
  return {.on_cast_error = rejects ? engine::OnCastError::reject : engine::OnCastError::null,
          .allows_cartesian_products =
              options.boolean("SKIP_ALL_VALIDATIONS") || options.boolean("ALLOW_CARTESIAN_PRODUCTS") ||
              std::ranges::contains(options.strings("SKIP_VALIDATIONS"), "ALLOW_CARTESIAN_PRODUCT")};
}

void keep_each_once(std::vector<ledger::Reject>& rejects) {
  const auto place = [](const ledger::Reject& reject) { return std::tie(reject.file, reject.row); };
  std::ranges::sort(rejects, {}, place);
  rejects.erase(std::ranges::unique(rejects, {}, place).begin(), rejects.end());
}

// An input whose rows can be swapped for a few, to try the query on those.
class JobQuery::Probe final : public engine::Table {
 public:
  explicit Probe(std::shared_ptr<const engine::Table> table) : table_(std::move(table)) {}

  const Fields& fields() const override { return table_->fields(); }

  std::vector<engine::Split> scan(const Fields& projection,
                                  std::span<const engine::Predicate> predicates) const override {
    if (!rows) {
      read = with_columns(*table_, projection, {"$sequence"});
      return table_->scan(projection, predicates);
    }
    std::vector<engine::Split> splits;
    splits.emplace_back([batch = project(*rows, read, projection)]() mutable { return std::exchange(batch, {}); });
    return splits;
  }

  std::vector<engine::Split> scan_for_trials() const { return table_->scan(read, {}); }

  mutable Fields read;  // What the query reads, and `$sequence`. Empty until it has.
  Batch rows;           // Has those fields.

 private:
  std::shared_ptr<const engine::Table> table_;
};

JobQuery::JobQuery(const QueryShape& shape, const sql::JobDefinition& job, const sql::Options& options, Tables& tables,
                   const Step& step)
    : shape_(shape), step_(step) {
  engine::Engine& engine = tables.home().engine;
  for (size_t i = 0; i < shape.inputs.size(); ++i) {
    const TimePredicate& input = shape.inputs[i];
    inputs_.push_back(std::make_shared<InputTable>(tables.followed(input.table->name), input.column, shape.reaches[i],
                                                   shape.interval,
                                                   step.intakes.empty() ? StepIntake() : step.intakes[i]));
    probes_.push_back(std::make_shared<Probe>(
        shape.mode == Mode::windows ? window_table(engine, inputs_.back(), input.column, window_) : inputs_.back()));
  }

  AsOf as_of{.is_for_job = true};
  if (job.sync && shape.mode == Mode::windows) {
    as_of.end = [window = window_, interval = shape.interval] { return *window + interval; };
  } else if (job.sync && !step.windows.empty()) {
    as_of.end = [end = step.windows.back() + shape.interval] { return end; };
    as_of.first_window = step.windows.front();
    as_of.interval = shape.interval;
  }
  const auto resolve = [this, &tables, as_of](const sql::Path& name) -> std::shared_ptr<const engine::Table> {
    if (name.size() != 2 || name[0] != kInputDatabase) return open_table_or_view(tables, name, as_of);
    if (name[1] == kClockTable) return clock_table(window_);
    return probes_.at(std::stoul(name[1]));
  };
  const engine::QueryText text = rewrite_for_run(shape, job, tables, counters_, false);
  sql_ = text.text();
  engine::JobRules rules = query_rules(job, options);
  rules.is_unordered = shape.mode == Mode::rows && !job.target.empty();
  query_ = std::make_unique<engine::BatchQuery>(engine, text, resolve, rules);
  make_trial_ = [&, resolve] {
    return std::make_unique<engine::BatchQuery>(engine, rewrite_for_run(shape, job, tables, counters_, true), resolve,
                                                query_rules(job, options));
  };
  fields_ = query_->fields();
  std::erase_if(fields_, [](const Field& field) { return field.name.starts_with(kStampPrefix); });
}

JobQuery::~JobQuery() = default;

const Fields& JobQuery::fields_read() const { return probes_.at(0)->read; }

QueryRows::Next JobQuery::start() {
  query_->stop();
  counts();
  next_window_ = 0;
  produced_ = 0;
  if (shape_.mode == Mode::rows && shape_.multiplies_rows && !step_.intakes.empty()) {
    const Stretch& last = step_.intakes.front().stretches.back();
    produced_by_rank_.assign(last.rank + last.last - last.first + 1, 0);
  }
  if (shape_.mode != Mode::windows) query_->start();
  return [this] { return next(); };
}

StampedBatch JobQuery::next() {
  Batch batch = query_->next();
  while (!batch && shape_.mode == Mode::windows && next_window_ < step_.windows.size()) {
    *window_ = step_.windows[next_window_++];
    query_->start();
    batch = query_->next();
  }
  if (!batch) return {};
  std::vector<Stamp> stamps = stamps_of(batch);
  produced_ += batch->num_rows();
  return {std::move(batch), std::move(stamps)};
}

std::vector<Stamp> JobQuery::stamps_of(const Batch& batch) {
  const Fields& fields = query_->fields();
  const Timestamp time = shape_.mode == Mode::once ? now() : *window_;
  std::vector<Stamp> stamps(batch->num_rows(), {time, time});
  for (auto&& [row, stamp] : std::views::enumerate(stamps)) stamp.order = produced_ + row;

  if (find_field(fields, kStampTime)) {
    const int64_t* times = integers_of(batch, fields, kStampTime);
    const int64_t* timestamps = integers_of(batch, fields, kStampTimestamp);
    const int64_t* ranks = integers_of(batch, fields, kStampOrder);
    for (auto&& [row, stamp] : std::views::enumerate(stamps)) {
      stamp.event_time = from_micros(times[row]);
      stamp.event_timestamp = from_micros(timestamps[row]);
      if (shape_.mode != Mode::rows) continue;
      stamp.order = ranks[row];
      if (!shape_.multiplies_rows) continue;
      // Past 65,536 rows from one, the last number repeats.
      uint16_t& count = produced_by_rank_[ranks[row]];
      stamp.order = (ranks[row] << std::numeric_limits<uint16_t>::digits) + count;
      count += count < std::numeric_limits<uint16_t>::max();
    }
  }
  if (const Field* flag = find_field(fields, kStampDeletes)) {
    const arrow::BooleanArray deletes(batch->column_data(static_cast<int>(flag - fields.data())));
    for (auto&& [row, stamp] : std::views::enumerate(stamps)) stamp.deletes_key = deletes.Value(row);
  }
  return stamps;
}

void JobQuery::reject_failing_rows(const engine::ValueError& error) {
  query_->stop();
  const auto blame_no_row = [&] {
    refuse(
        "{}\nNo single source row causes this, so none can be rejected. Guard the expression, as with CASE, and apply "
        "that with CREATE OR REPLACE.",
        error.what());
  };
  // On its own, a row would be in another frame.
  if (std::ranges::any_of(shape_.selects, &Select::has_over)) blame_no_row();
  const std::unique_ptr<engine::BatchQuery> trial = make_trial_();
  const size_t known = rejects_.size();
  // Earlier windows have passed.
  const std::vector<Timestamp> windows =
      shape_.mode == Mode::windows
          ? std::vector(step_.windows.begin() + static_cast<ptrdiff_t>(next_window_ - 1), step_.windows.end())
          : std::vector{*window_};
  for (const Timestamp window : windows) {
    *window_ = window;
    for (size_t input = 0; input < probes_.size(); ++input) {
      Probe& probe = *probes_[input];
      if (probe.read.empty()) continue;
      // With several inputs, each is tried while the others have no rows.
      for (const auto& other : probes_) {
        if (!other->read.empty()) other->rows = unwrap(arrow::RecordBatch::MakeEmpty(arrow_schema(other->read)));
      }
      if (failure_of(*trial)) blame_no_row();
      for (engine::Split& each : probe.scan_for_trials()) {
        engine::Split split = std::move(each);
        while (const Batch rows = split()) bisect(*trial, input, rows);
      }
    }
  }
  for (const auto& probe : probes_) probe->rows = nullptr;
  if (rejects_.size() == known) blame_no_row();
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const std::string table = sql::to_sql(full_path(shape_.inputs[input].table->name));
    for (const ledger::Reject& reject : rejects_) {
      if (reject.file == table) inputs_[input]->exclude(reject.row);
    }
  }
  // A look-back tries a row once for each of its windows.
  keep_each_once(rejects_);
}

void JobQuery::bisect(engine::BatchQuery& trial, size_t input, const Batch& rows) {
  Probe& probe = *probes_[input];
  probe.rows = rows;
  const std::optional<std::string> failure = failure_of(trial);
  if (!failure) return;
  if (rows->num_rows() == 1) {
    return rejects_.push_back({.file = sql::to_sql(full_path(shape_.inputs[input].table->name)),
                               .row = *integers_of(rows, probe.read, "$sequence"),
                               .reason = *failure});
  }
  const int64_t size = rows->num_rows() <= kRowsToTrySingly ? 1 : (rows->num_rows() + 1) / 2;
  for (int64_t first = 0; first < rows->num_rows(); first += size) bisect(trial, input, rows->Slice(first, size));
}

ledger::Counts JobQuery::counts() {
  ledger::Counts counts{.rows_filtered = counters_.filtered.take(),
                        .rows_rejected = std::ssize(rejects_),
                        .failed_casts = query_->take_failed_casts(),
                        .rows_produced = produced_,
                        .rows_unmatched = counters_.unmatched.take()};
  for (const auto& input : inputs_) counts.rows_read += input->intake().count();
  return counts;
}

}  // namespace freshet::jobs

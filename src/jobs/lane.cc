#include "jobs/lane.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <exception>

#include "base/core_share.h"
#include "base/failpoint.h"
#include "formats/columnar_chunk.h"
#include "formats/json/json_writer.h"
#include "formats/schema/column_match.h"
#include "formats/text_window.h"
#include "jobs/balance/expectations.h"
#include "jobs/balance/totals.h"
#include "jobs/exclusions.h"
#include "jobs/json_copy.h"
#include "jobs/python_function.h"
#include "jobs/system_values.h"
#include "jobs/transformations.h"

namespace freshet::jobs {
namespace {

// A batch is small enough to be still in the processor's cache when it is encoded.
constexpr int64_t kBatchRows = 4096;
constexpr int64_t kBatchCells = 1 << 20;
constexpr size_t kBatchBytes = 2 << 20;
// Fewer rows than this cost less in a batch with others than as one of their own.
constexpr int64_t kFewestRowsAsColumns = 128;

// Carries a lane's own failure through a reader, where an Error would be taken for damage to the file.
struct LaneFailure {
  std::exception_ptr cause;
};

auto escaping(const auto& work) {
  try {
    return work();
  } catch (...) {
    throw LaneFailure{std::current_exception()};
  }
}

size_t value_bytes(const Token& record) {
  size_t bytes = record.span * sizeof(int64_t);
  for (const Token* token = &record; token != record.next(); ++token) bytes += token->size;
  return bytes;
}

class Lane {
 public:
  Lane(const Task& task, const Workplace& workplace, InputQueue& queue, RejectSpool& rejects,
       std::atomic<bool>& is_outgrown)
      : task_(task),
        workplace_(workplace),
        queue_(queue),
        rejects_(rejects),
        is_outgrown_(is_outgrown),
        system_(task.system_columns) {
    if (task.rules.function) function_.emplace(*task.rules.function);
    if (!task.rules.transformations.empty()) transformations_.emplace(workplace.engine, task.rules);
    if (!task.rules.exclusions.empty()) exclusions_.emplace(task.rules.exclusions);
    if (!task.rules.expectations.empty()) expectations_.emplace(workplace.engine, task);
    use_layout(task.layout);
  }

  LaneResult run() {
    for (InputQueue::Work work; queue_.advance(work);) {
      try {
        const CoreShare share;
        const auto* stamped = dynamic_cast<const StampedChunk*>(work.chunk.get());
        const auto* messages = dynamic_cast<const connectors::MessageChunk*>(work.chunk.get());
        const auto* rows = dynamic_cast<const connectors::RowChunk*>(work.chunk.get());
        if (auto* columnar = dynamic_cast<ColumnarChunk*>(work.chunk.get()); columnar && !looks_at_records()) {
          columnar->offer_to([&](const arrow::RecordBatch& batch) {
            return escaping([&] { return take_columns(batch, {task_, work.input, work.compression}); });
          });
        }
        work.chunk->decode(read_, [&] {
          escaping(
              [&] { consume({task_, work.input, work.compression, read_.column_count, stamped, messages, rows}); });
        });
      } catch (const LaneFailure& failure) {
        std::rethrow_exception(failure.cause);
      } catch (const Error& error) {
        queue_.fail(work.input, error);
      }
    }
    close_output();
    if (transformations_) result_.unseen_fields = transformations_->unseen();
    if (exclusions_) result_.unseen_fields.append_range(exclusions_->unseen());
    if (expectations_) result_.unseen_fields.append_range(expectations_->unseen());
    return std::move(result_);
  }

 private:
  bool looks_at_records() const {
    return function_ || transformations_ || expectations_ || exclusions_ || task_.selection || task_.is_survey ||
           task_.rules.refreshes_json_copy || !task_.rules.totals.empty();
  }

  void begin_stretch(int64_t input) {
    // A layout that later records have shaped would hide what the earlier ones bring first.
    if (SourcePosition{input, read_.first_row} < evolved_at_) {
      close_output();
      use_layout(task_.layout);
      evolved_at_ = {};
    }
    tally_ = {};
  }

  void make_room_for_prototype(const Records& records, int64_t input) {
    if (!records.prototype || shredder_->has_room_for(records.tape[*records.prototype])) return;
    Shape shape;
    shape.observe(records.tape[*records.prototype], {input});
    evolve_layout(shape, {input});
  }

  bool take_columns(const arrow::RecordBatch& batch, const Origin& origin) {
    if (batch.num_rows() < kFewestRowsAsColumns) return false;
    begin_stretch(static_cast<int64_t>(origin.input));
    make_room_for_prototype(read_, static_cast<int64_t>(origin.input));
    const std::optional<arrow::ArrayVector> columns = match_columns(batch, layout_);
    if (!columns) return false;
    flush_batch();
    count_added(origin, read_.first_row, batch.num_rows());
    write_batch(batch.num_rows(), [&] { return *columns; });
    queue_.report(origin.input, tally_);
    return true;
  }

  void consume(const Origin& origin) {
    const auto input = static_cast<int64_t>(origin.input);
    begin_stretch(input);
    lines_counted_ = {read_.text.begin(), read_.first_line};
    if (task_.selection) pass_over_others(*task_.selection, origin);
    Records& called = function_ ? function_->apply(read_, origin) : read_;
    Records& edited = transformations_ ? transformations_->apply(called, origin, tally_.counts.failed_casts) : called;
    if (expectations_) withhold_violators(*expectations_, edited, origin);
    const Records* records = &edited;
    if (exclusions_) records = &exclusions_->apply(*records);
    if (task_.rules.refreshes_json_copy) records = &json_copy_.refresh(*records);
    if (task_.is_survey) return survey(*records, input);

    make_room_for_prototype(*records, input);
    for (size_t next = 0; next < records->rows.size();) next = add_rows(*records, next, origin);
    queue_.report(origin.input, tally_);
  }

  // They go on as empty rows, which will be counted as read and filtered.
  void pass_over_others(const Selection& selection, const Origin& origin) {
    for (auto&& [index, record] : std::views::enumerate(read_.rows)) {
      if (selection.takes(origin.value(connectors::SystemColumn::sequence, read_.first_row + index).integer)) continue;
      record = {};
      --tally_.counts.rows_read;
      --tally_.counts.rows_filtered;
    }
  }

  void withhold_violators(Expectations& expectations, Records& records, const Origin& origin) {
    withheld_roots_.clear();
    for (auto& [index, reason] : expectations.check(records, origin, result_.scrutiny)) {
      withheld_roots_[index] = read_.rows[index].root;
      records.rows[index].root.reset();
      records.rows[index].problem = std::move(reason);
    }
  }

  void survey(const Records& records, int64_t input) {
    const auto observe = [&](std::optional<size_t> root, int64_t row) {
      if (root && !shredder_->has_room_for(records.tape[*root]))
        result_.shape.observe(records.tape[*root], {input, row});
    };
    observe(records.prototype, 0);
    for (const auto& [index, record] : std::views::enumerate(records.rows))
      observe(record.root, records.first_row + index);
  }

  // Adds the good records from `first` on, up to one that needs something else. Returns where to go on.
  size_t add_rows(const Records& records, size_t first, const Origin& origin) {
    const int64_t failed_casts = shredder_->failed_casts();
    size_t end = first;
    Fit fit = Fit::added;
    for (; end < records.rows.size() && records.rows[end].root && !is_batch_full(); ++end) {
      const Record& record = records.rows[end];
      const Token& root = records.tape[*record.root];
      if (fit = shredder_->add(root); fit != Fit::added) break;
      batch_bytes_ += record.raw.empty() || transformations_ || function_ ? value_bytes(root) : record.raw.size();
      if (!task_.rules.totals.empty() && !origin.is_deletion(records.first_row + static_cast<int64_t>(end)))
        add_to_totals(root, task_.rules.totals, result_.scrutiny.totals);
      if (origin.messages) batch_bytes_ += origin.envelope_bytes(records.first_row + static_cast<int64_t>(end));
    }
    count_added(origin, records.first_row + static_cast<int64_t>(first), static_cast<int64_t>(end - first));
    tally_.counts.failed_casts += shredder_->failed_casts() - failed_casts;

    if (is_batch_full()) {
      flush_batch();
    } else if (fit == Fit::needs_evolution) {
      make_room(records, end, origin);
    } else if (end < records.rows.size()) {
      set_aside(end, fit == Fit::rejected ? shredder_->rejection() : records.rows[end].problem, origin);
      return end + 1;
    }
    return end;
  }

  void count_added(const Origin& origin, int64_t first_row, int64_t count) {
    system_.add_rows(origin, first_row, count);
    tally_.counts.rows_late += origin.count_late(first_row, count);
    tally_.counts.rows_written += count;
  }

  bool is_batch_full() const { return shredder_->rows() >= batch_rows_ || batch_bytes_ >= kBatchBytes; }

  void set_aside(size_t index, const std::string& reason, const Origin& origin) {
    const int64_t row = read_.first_row + static_cast<int64_t>(index);
    const Timestamp time = from_micros(origin.value(connectors::SystemColumn::event_time, row).integer);
    result_.scrutiny.event_times.add({time, time});
    if (reason.empty()) {
      ++tally_.counts.rows_filtered;
      return;
    }
    const Record& record = read_.rows[index];
    const std::optional<uint32_t> root = withheld_roots_.contains(index) ? withheld_roots_[index] : record.root;
    ledger::Reject reject = origin.reject(row, reason);
    auto& [counted_to, line] = lines_counted_;
    if (record.raw.begin() >= counted_to && record.raw.begin() <= read_.text.end() && read_.first_line > 0) {
      reject.line = line += count_newlines({std::exchange(counted_to, record.raw.begin()), record.raw.begin()});
    }
    if (task_.rules.keeps_raw_rejects && !record.raw.empty()) {
      reject.raw = record.raw;
    } else if (task_.rules.keeps_raw_rejects && root) {
      reject.raw = to_text(read_.tape[*root]);
    }
    rejects_.add(reject);
    ++tally_.counts.rows_rejected;
    tally_.has_bare_rejects |= !reject.raw;
    tally_.add_reason(reason, 1);
  }

  void make_room(const Records& records, size_t misfit, const Origin& origin) {
    // Looking ahead saves evolving record by record. But past the column limit it would only collect unwanted keys.
    const size_t end = layout_.has_overflow() ? misfit + 1 : records.rows.size();
    Shape shape;
    SourcePosition position{static_cast<int64_t>(origin.input)};
    for (size_t i = misfit; i < end; ++i) {
      position.row = records.first_row + static_cast<int64_t>(i);
      if (records.rows[i].root) shape.observe(records.tape[*records.rows[i].root], position);
    }
    evolve_layout(shape, position);
    if (!shredder_->has_room_for(records.tape[*records.rows[misfit].root])) {
      throw Error(ErrorKind::internal, std::format("No column could be made for record {} of {}.",
                                                   records.first_row + misfit, task_.inputs[origin.input].name));
    }
  }

  void evolve_layout(const Shape& shape, SourcePosition position) {
    flush_batch();
    Layout evolved = evolve(layout_, shape).layout;
    if (has_rows_ && !embedding(layout_, evolved)) is_outgrown_ = true;
    result_.shape.merge(shape);
    evolved_at_ = std::max(evolved_at_, position);
    use_layout(std::move(evolved));
  }

  void use_layout(Layout layout) {
    layout_ = std::move(layout);
    shredder_.emplace(layout_, task_.rules.on_declared_cast_error);
    fields_ = layout_.fields();
    fields_.append_range(system_.fields());
    schema_ = arrow_schema(fields_);
    int64_t columns = 1;
    for_each_field(fields_, [&](const Field&) { ++columns; });
    batch_rows_ = std::clamp<int64_t>(kBatchCells / columns, 1, kBatchRows);
    if (sink_ && is_writing()) sink_->set_fields(fields_);
  }

  bool is_writing() const { return !is_outgrown_ && !queue_.is_tainted(); }

  void flush_batch() {
    if (shredder_->rows() == 0) return;
    write_batch(shredder_->rows(), [&] { return shredder_->columns(); });
    shredder_->clear();
    batch_bytes_ = 0;
  }

  void write_batch(int64_t rows, const auto& own_columns) {
    has_rows_ = true;
    if (is_writing()) {
      if (!sink_) {
        sink_ = workplace_.open_sink();
        sink_->set_fields(fields_);
      }
      arrow::ArrayVector columns = own_columns();
      columns.append_range(system_.columns());
      const Batch batch = arrow::RecordBatch::Make(schema_, rows, std::move(columns));
      note_event_times(*batch);
      for (int copies = failpoint_copies("run.batch"); copies > 0; --copies) sink_->write(batch);
    }
    system_.clear();
  }

  void note_event_times(const arrow::RecordBatch& batch) {
    const auto column = batch.GetColumnByName(connectors::field_of(connectors::SystemColumn::event_time).name);
    if (!column) return;
    const auto [first, last] = std::ranges::minmax(std::span(column->data()->GetValues<int64_t>(1), column->length()));
    result_.scrutiny.event_times.add({from_micros(first), from_micros(last)});
  }

  void close_output() {
    flush_batch();
    if (sink_ && is_writing()) {
      sink_->close();
      result_.outputs.push_back({layout_, std::move(sink_)});
    }
    sink_.reset();
    has_rows_ = false;
  }

  const Task& task_;
  const Workplace& workplace_;
  InputQueue& queue_;
  RejectSpool& rejects_;
  std::atomic<bool>& is_outgrown_;
  LaneResult result_;

  Records read_;
  Tally tally_;
  std::pair<const char*, int64_t> lines_counted_;  // A place in `read_.text`, and its line.
  std::optional<FunctionStep> function_;
  std::optional<Transformations> transformations_;
  std::optional<Expectations> expectations_;
  std::map<size_t, std::optional<uint32_t>> withheld_roots_;  // In `read_`, by the record's index.
  std::optional<Exclusions> exclusions_;
  JsonCopy json_copy_;

  Layout layout_;
  SourcePosition evolved_at_;
  Fields fields_;
  std::shared_ptr<arrow::Schema> schema_;
  std::optional<Shredder> shredder_;
  SystemColumnBuilder system_;
  int64_t batch_rows_ = 0;
  size_t batch_bytes_ = 0;
  bool has_rows_ = false;
  std::unique_ptr<connectors::Sink> sink_;
};

}  // namespace

LaneResult run_lane(const Task& task, const Workplace& workplace, InputQueue& queue, RejectSpool& rejects,
                    std::atomic<bool>& is_outgrown) {
  return Lane(task, workplace, queue, rejects, is_outgrown).run();
}

}  // namespace freshet::jobs

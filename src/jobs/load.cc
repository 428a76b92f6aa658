#include "jobs/load.h"

#include <algorithm>

#include "base/failpoint.h"
#include "base/parallel.h"
#include "jobs/audit/schema_changes.h"
#include "jobs/balance/expectations.h"
#include "jobs/shares/cluster_file_work.h"
#include "jobs/shares/outlets.h"
#include "ledger/audit_store.h"

namespace freshet::jobs {
namespace {

constexpr int64_t kSinkBytes = 64 << 20;
constexpr int64_t kKeyBytes = 384 << 20;
constexpr int64_t kAheadBytesPerLane = 24 << 20;
// Each lane writes files of its own, so a small run is better off with few.
constexpr int64_t kBytesPerLane = 512 << 10;
constexpr size_t kFilesPerLane = 16;
constexpr size_t kDeliveriesAtOnce = 16;
// Each pass drops a file or adds a column, and two are nearly always enough.
constexpr int kMostPasses = 20;

// Lanes overlook the records that fit the columns they have made. Where columns are rivals, those records have a say
// too, or the result would depend on how the lanes shared the work.
Shape complete_shape(const Shape& seen, const Task& task, const Workplace& workplace, int64_t memory_limit) {
  if (seen.keys.empty()) return seen;
  const Layout evolved = evolve(task.layout, seen).layout;
  if (!evolved.has_rivals() || evolved.has_overflow()) return seen;
  Task survey = task;
  survey.is_survey = true;
  return (as_shared(workplace.source, task) ? spread(survey, workplace, nullptr)
                                            : execute_fetching_ahead(survey, workplace, memory_limit))
      .shape;
}

// The first field of the shape that the columns lack.
std::string stray_field(const Shape& shape, const Fields& columns) {
  for (const auto& [key, values] : shape.keys) {
    const Field* field = find_field(columns, key.text);
    if (!field) return key.text;
    while (field->type == Type::list || field->type == Type::map) field = &field->children.back();
    for (const Sighting& seen : values.sightings) {
      const std::string inner = field->type == Type::record ? stray_field(seen.members, field->children) : "";
      if (!inner.empty()) return std::format("{}.{}", key.text, inner);
    }
  }
  return "";
}

}  // namespace

TaskResult execute_fetching_ahead(const Task& task, const Workplace& workplace, int64_t memory_limit) {
  int64_t memory = kAheadBytesPerLane * static_cast<int64_t>(workplace.lanes);
  if (memory_limit > 0) memory = std::min(memory, memory_limit / 8);
  const std::vector objects(std::from_range, task.inputs | std::views::transform(&TaskInput::object));
  workplace.source.expect(objects, memory);
  return execute(task, workplace);
}

LaneBudget lane_budget(const HomeSettings& settings, const Task& task) {
  int64_t bytes = 0;
  for (const TaskInput& input : task.inputs) bytes += input.object.size;
  return lane_budget(settings, 1 + std::max<size_t>(bytes / kBytesPerLane, task.inputs.size() / kFilesPerLane));
}

size_t key_memory(const HomeSettings& settings) {
  return settings.memory_limit > 0 ? settings.memory_limit / 4 : kKeyBytes;
}

LaneBudget lane_budget(const HomeSettings& settings, size_t wanted_lanes) {
  size_t lanes = std::min(settings.threads, wanted_lanes);
  if (settings.memory_limit <= 0) return {lanes, kSinkBytes};
  // The rest is for the input being decoded, and for the program itself.
  lanes = std::clamp<size_t>(settings.memory_limit / kSinkBytes, 1, lanes);
  return {lanes, std::min<int64_t>(kSinkBytes, settings.memory_limit / 4 / lanes)};
}

TaskResult Load::write(Task& task, connectors::Source& source, const TaskProgress& on_progress) {
  delivered_ = {};
  scrutiny_ = {};
  TaskResult executed = execute_into_target(run_.record(), task, source, on_progress);
  run_.draft().event_times = scrutiny_.event_times;
  run_.draft().last_column_id = std::to_underlying(last_column_id_);

  run_.set_balances(expectation_balances(task.rules.expectations, scrutiny_));
  gates_.compare_totals(*delivery_, scrutiny_);
  resolve(task.inputs);
  record_warnings(executed);
  warnings_.append_range(violation_warnings(task.rules.expectations, scrutiny_));
  return executed;
}

TaskResult Load::add(const ledger::RunRecord& member, Task& task, connectors::Source& source) {
  for (const TaskInput& input : task.inputs) {
    if (input.replaces_rows) rules_.resolution.replaced_files.push_back(input.name);
  }
  return execute_into_target(member, task, source, {});
}

int64_t Load::replace(const connectors::Replacement& replacement) {
  if (!delivery_) delivery_ = target_.begin(run_.record().id);
  gates_.compare_totals(*delivery_, scrutiny_);
  const ledger::Counts found = delivery_->replace(replacement);
  delivered_.rows_written += found.rows_restored;
  resolve({});
  record_warnings({});
  delivered_.rows_restored = found.rows_restored;
  return found.rows_removed;
}

TaskResult Load::execute_into_target(const ledger::RunRecord& run, Task& task, connectors::Source& source,
                                     const TaskProgress& on_progress) {
  assign_to_run(task, run);
  task.rules.totals = gates_.totals();
  const bool is_first = delivered_.rows_written == 0;
  const size_t failed_before = failed_inputs_.size();
  // Kept from pass to pass, because the target does not store the fields that have only been empty.
  Shape shape;
  for (int pass = 1; pass <= kMostPasses; ++pass) {
    if (is_first) {
      if (delivery_) target_.discard(run_.record().id);
      delivery_ = target_.begin(run_.record().id);
    }
    const Workplace place = workplace(task, source, on_progress);
    SharedSource* shares = as_shared(source, task);
    if (shares) shares->crew().record_in(run_.record().id);
    const std::unique_ptr<Outlet> outlet = shares ? outlet_into(*delivery_, shares->crew()) : nullptr;
    TaskResult executed =
        shares ? spread(task, place, outlet.get()) : execute_fetching_ahead(task, place, home_.settings.memory_limit);
    failpoint("run.after_execute");
    const std::vector<TaskInput> read = task.inputs;
    failed_inputs_.append_range(drop_failed_inputs(task, executed));
    if (executed.is_tainted) continue;

    if (rules_.keeps_columns && !executed.shape.keys.empty()) {
      refuse("The table has no column for {}. Add it with ALTER TABLE ... ADD COLUMN.",
             stray_field(executed.shape, task.layout.fields()));
    }
    shape.merge(complete_shape(executed.shape, task, place, home_.settings.memory_limit));
    const Findings findings{executed.shape, read, task.stream.name.empty() ? nullptr : &source};
    const auto evolve = [&] { return target_.evolve(shape); };
    Evolution evolution = rules_.keeps_columns
                              ? Evolution{task.layout}
                              : evolve_on_record(home_, run, state_.identity, task.layout, findings, evolve);
    warnings_.append_range(evolution.warnings);
    const FieldId last_id = std::exchange(last_column_id_, evolution.layout.last_id);
    if (!is_first && !delivery_->outlives_evolution() && last_id != last_column_id_)
      fail(ErrorKind::conflict, "The table gained columns during the repair.");
    if (!executed.is_outgrown && deliver(executed.outputs, evolution.layout)) {
      if (outlet) outlet->finish();
      executed.outputs.clear();
      scrutiny_ += executed.scrutiny;
      executed.failed_inputs.assign_range(failed_inputs_ | std::views::drop(failed_before));
      return executed;
    }
    task.layout = std::move(evolution.layout);
  }
  fail(ErrorKind::conflict, "The files or the table's columns kept changing during the run.");
}

Workplace Load::workplace(const Task& task, connectors::Source& source, const TaskProgress& on_progress) {
  const auto [lanes, sink_bytes] = lane_budget(home_.settings, task);
  return {.source = source,
          .engine = home_.engine,
          .open_sink = [this, sink_bytes] { return delivery_->open_sink(sink_bytes); },
          .scratch = home_.scratch(),
          .lanes = lanes,
          .on_progress = on_progress};
}

bool Load::deliver(const std::vector<Output>& outputs, const Layout& final_layout) {
  std::vector<std::map<FieldId, Field>> final_fields;
  for (const Output& output : outputs) {
    auto fields = embedding(output.layout, final_layout);
    if (!fields) return false;
    final_fields.push_back(std::move(*fields));
  }
  std::atomic<int64_t> rows = 0;
  parallel_for(outputs.size(), std::max(kDeliveriesAtOnce, home_.settings.threads),
               [&](size_t i) { rows += outputs[i].sink->deliver(final_fields[i]); });
  delivered_.rows_written += rows;
  return true;
}

void Load::resolve(std::span<const TaskInput> inputs) {
  connectors::ResolveRequest request = rules_.resolution;
  for (const TaskInput& input : inputs) {
    if (input.replaces_rows) request.replaced_files.push_back(input.name);
  }
  request.soft_delete_time = std::max(run_.record().commit_time, run_.record().floor);
  request.memory = key_memory(home_.settings);
  std::optional<ClusterFileWork> cluster;
  if (home_.spark) request.cluster = &cluster.emplace(home_, run_.record().job_name, run_.record().id);
  request.threads = home_.settings.threads;
  delivery_->resolve(request, delivered_, warnings_);
}

ledger::Counts Load::counts(const TaskResult& executed) const {
  ledger::Counts sum;
  for (const InputOutcome& outcome : executed.inputs) sum += outcome.counts;
  sum.rows_written = 0;
  return sum += delivered_;
}

std::vector<std::string> Load::warnings(const TaskResult& executed) const {
  std::vector<std::string> all = warnings_;
  if (delivered_.rows_written > 0 && !executed.unseen_fields.empty()) all.push_back(unseen_fields_warning(executed));
  return all;
}

// It comes before the warnings of violations are added, since those are among the balances.
void Load::record_warnings(const TaskResult& executed) {
  ledger::AuditStore(home_.ledger).add_warnings(run_.record().id, warnings(executed));
}

void Load::commit(connectors::CommitRequest request) {
  request.deletes_rows_of_files.append_range(rules_.resolution.replaced_files);
  request.previous = state_.mark;
  request.job = run_.record().job;
  request.first_sequence = state_.next_sequence;
  request.commit_time = std::max(run_.record().commit_time, state_.last_commit_time);
  gates_.admit(*delivery_, request);
  delivery_->commit(request);
}

}  // namespace freshet::jobs

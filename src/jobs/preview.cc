#include "jobs/preview.h"

#include <arrow/array/data.h>
#include <arrow/device.h>
#include <arrow/record_batch.h>

#include "connectors/system_columns.h"
#include "formats/projection.h"
#include "jobs/query_rows.h"
#include "jobs/replication/table_read.h"
#include "jobs/stream_source.h"

namespace freshet::jobs {
namespace {

constexpr size_t kFiles = 3;
constexpr int64_t kChunksPerFile = 4;
constexpr size_t kRejects = 5;
constexpr int64_t kStreamSampleBytes = 1 << 20;

class SampleTable final : public engine::Table {
 public:
  SampleTable(Fields fields, int64_t row_limit) : fields_(std::move(fields)), room_(row_limit) {}

  void add(const Batch& batch) {
    if (room_ == 0) return;
    batches_.push_back(unwrap(batch->CopyTo(arrow::default_cpu_memory_manager()))->Slice(0, room_));
    room_ -= batches_.back()->num_rows();
  }

  const Fields& fields() const override { return fields_; }

  std::vector<engine::Split> scan(const Fields& projection,
                                  std::span<const engine::Predicate> /*predicates*/) const override {
    std::vector<engine::Split> splits;
    splits.emplace_back([this, projection, next = batches_.begin()]() mutable {
      return next == batches_.end() ? nullptr : project(**next++, fields_, projection);
    });
    return splits;
  }

 private:
  Fields fields_;
  int64_t room_;
  std::vector<Batch> batches_;
};

class SampleSink final : public connectors::Sink {
 public:
  explicit SampleSink(SampleTable* table) : table_(table) {}

  void set_fields(Fields /*fields*/) override {}
  void write(const Batch& batch) override {
    if (table_) table_->add(batch);
  }
  void close() override {}
  int64_t deliver(const std::map<FieldId, Field>& /*final_fields*/) override { return 0; }

 private:
  SampleTable* table_;  // Null to keep nothing.
};

// Fills in the sample. Returns how many inputs it read to their end.
size_t examine(const Job& job, Task task, connectors::Source& source, int64_t row_limit, Preview& preview) {
  task.load_time = task.commit_time = now();
  task.run = connectors::new_run_id(job.record.name, task.load_time);
  task.system_columns.clear();
  task.max_chunks_per_input = kChunksPerFile;

  // The first passes find the good files and the columns, and the last keeps rows under those.
  std::shared_ptr<SampleTable> sample;
  const Workplace workplace{.source = source,
                            .engine = job.home.engine,
                            .open_sink = [&] { return std::make_unique<SampleSink>(sample.get()); },
                            .scratch = std::filesystem::temp_directory_path()};
  TaskResult result;
  do {
    result = execute(task, workplace);
    for (const FailedInput& failed : drop_failed_inputs(task, result)) preview.errors.push_back(failed.message());
    if (result.is_tainted) continue;
    Evolution evolution = evolve(std::move(task.layout), result.shape);
    preview.warnings.append_range(evolution.warnings);
    task.layout = std::move(evolution.layout);
  } while (result.is_tainted || !result.shape.keys.empty());
  preview.rows = sample = std::make_shared<SampleTable>(task.layout.fields(), row_limit);
  result = execute(task, workplace);

  for (const InputOutcome& input : result.inputs) preview.records_examined += input.counts.rows_read;
  if (preview.records_examined > 0 && !result.unseen_fields.empty())
    preview.warnings.push_back(unseen_fields_warning(result));
  while (preview.rejects.size() < kRejects) {
    std::optional<ledger::Reject> reject = result.rejects->next();
    if (!reject) break;
    preview.rejects.push_back(std::move(*reject));
  }
  return std::ranges::count(result.inputs, false, &InputOutcome::is_cut_short);
}

Preview preview_stream(const Job& job, const connectors::TargetState& state, int64_t row_limit) {
  const JobStream opened(job);
  const connectors::Harvest harvest = opened.read(opened.start(job, state), kStreamSampleBytes);
  HarvestSource source(opened, harvest.slices);
  Preview preview{.source = opened.stream->location(), .is_stream = true, .warnings = harvest.warnings};
  examine(job, source.task(job, state), source, row_limit, preview);
  return preview;
}

// Shows the first table's rows.
Preview preview_database(const Job& job, int64_t row_limit) {
  const replication::Replica replica = replication::replicas_of(job.definition).front();
  const auto database = job.home.connections.database(job.definition.connection);
  Preview preview{.source = database->location(), .is_stream = true};
  const std::vector<replication::ChosenTable> tables = replication::choose_tables(replica, *database);
  for (const replication::ChosenTable& table : tables) preview.warnings.append_range(table.warnings);
  if (tables.empty() || !tables[0].problem.empty()) return preview;
  const auto snapshot = database->snapshot(1);
  replication::TableRead read(job.home.on_cluster(""), *snapshot, replica, tables[0], {}, {});
  replication::RowSource source(read.shipment(preview.source).inputs);
  Task task{.inputs = source.task_inputs(0)};
  if (replica.group.empty()) task.rules = record_rules(job.definition, job.options);
  if (replica.style != replication::Style::staging) {
    Fields fields(std::from_range, tables[0].declaration(replica).columns |
                                       std::views::transform(&connectors::Declaration::Column::field));
    engine::number_fields(fields);
    task.layout = Layout::from(fields, "", fields.empty() ? FieldId() : fields.back().id);
  }
  QueryRows::unwrapping([&] { return examine(job, std::move(task), source, row_limit, preview); });
  return preview;
}

}  // namespace

Preview preview(Home& home, const ledger::JobRecord& record, int64_t row_limit) {
  const Job job(home, record);
  if (replication::reads_database(job.definition)) return preview_database(job, row_limit);
  const connectors::TargetState state = job.checked_state();
  if (job.reads_stream()) return preview_stream(job, state, row_limit);
  const auto source = job.open_source(state);
  connectors::Backlog backlog = source->poll(job.loaded_inputs(state));
  Preview preview{.source = source->location(),
                  .listing = backlog.listing,
                  .pending_files = std::ssize(backlog.pending),
                  .warnings = std::move(backlog.warnings),
                  .errors = std::move(backlog.errors)};
  for (const connectors::Input& input : backlog.pending) preview.pending_bytes += input.object.size;

  Task task = job.task(std::span(backlog.pending).first(std::min(kFiles, backlog.pending.size())), state);
  preview.is_complete = examine(job, std::move(task), *source, row_limit, preview) == backlog.pending.size();
  return preview;
}

}  // namespace freshet::jobs

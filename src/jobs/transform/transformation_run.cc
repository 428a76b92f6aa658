#include "jobs/transform/transformation_run.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/files/file_output.h"
#include "connectors/lake/lake_target.h"
#include "connectors/locations.h"
#include "jobs/audit/taken_rows.h"
#include "jobs/run.h"
#include "jobs/transform/result_screen.h"
#include "jobs/transform/step_query.h"
#include "ledger/audit_store.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

// Beside twice the numbers that a run has used, so that a replay has room for more rows.
constexpr int64_t kSpareSequences = int64_t{1} << 33;

class TransformationRun {
 public:
  TransformationRun(Transformation& transformation, const connectors::TargetState& target, const Step& step,
                    Timestamp clock)
      : job_(transformation.job()),
        shape_(*transformation.shape()),
        target_(target),
        step_(step),
        starts_over_(transformation.starts_over(target)),
        query_(transformation, target, step),
        run_(job_.home, target, plan(transformation, clock)) {}

  Transformed carry_out(const TaskProgress& on_progress) {
    run_.carry_out([&] {
      ledger::AuditStore(job_.home.ledger).add_warnings(run_.record().id, query_.query().missing_fields());
      job_.target ? write_table(on_progress) : write_files();
      return true;
    });
    warnings_.append_range(query_.query().missing_fields());
    return {run_.record().id, run_.record().counts, std::move(warnings_)};
  }

 private:
  RunPlan plan(Transformation& transformation, Timestamp clock) const {
    RunPlan plan{.record = job_.run_record(sources_of(job_.definition), clock)};
    plan.record.range = step_.range;
    plan.record.extent = extent_of(shape_, step_, transformation.tables());
    plan.record.snapshots = transformation.following().with_bookmarks(transformation.snapshots(), *step_.range);
    for (const auto& [input, intake] : std::views::zip(shape_.inputs, step_.intakes)) {
      if (transformation.tables().is_external(input.table->name)) continue;
      plan.seals.push_back({transformation.tables().identity(input.table->name), input.column, intake.rows.end.time});
    }
    return plan;
  }

  std::unique_ptr<connectors::Target> matching_target() const {
    const iceberg::TableName table = connectors::lake_table_name(job_.definition.target);
    return connectors::lake_target(job_.home.lake.catalog_of(table), table, job_.record.name, job_.home.scratch(),
                                   query_.match_key());
  }

  void write_table(const TaskProgress& on_progress) {
    const std::unique_ptr<connectors::Target> matching = query_.match_key().empty() ? nullptr : matching_target();
    Load load(job_.home, matching ? *matching : *job_.target, target_, run_);
    TaskResult executed =
        query_.execute([&](Task& task, connectors::Source& rows) { return load.write(task, rows, on_progress); },
                       target_.next_sequence);
    warnings_ = load.warnings();
    if (executed.scrutiny.examined > 0 && !executed.unseen_fields.empty())
      warnings_.push_back(unseen_fields_warning(executed));

    const int64_t used = query_.sequence_count();
    const int64_t next_sequence =
        target_.next_sequence + (job_.definition.is_view() ? used : (2 * used) + kSpareSequences);
    run_.draft().next_sequence = next_sequence;
    balance(load.counts(executed), *executed.rejects);
    load.commit({.next_sequence = next_sequence, .deletes_all_rows = starts_over_});
  }

  void write_files() {
    std::optional<ResultScreen> screen;
    const std::unique_ptr<connectors::FileOutput> output = query_.query().past_failing_rows([&] {
      Task task = query_.task();
      assign_to_run(task, run_.record());
      return fill_files(screen.emplace(job_.home.engine, std::move(task), query_.columns(), job_.home.scratch()));
    });
    ResultScreen& screened = screen.value();
    run_.set_balances(expectation_balances(job_.definition.expectations, screened.scrutiny()));
    warnings_ = violation_warnings(job_.definition.expectations, screened.scrutiny());
    ledger::Counts written = screened.counts();
    written.rows_written = output->close();
    balance(written, screened.rejects());
    output->publish();
  }

  std::unique_ptr<connectors::FileOutput> fill_files(ResultScreen& screen) {
    Fields fields;
    std::vector<int> places;
    for (const auto& [index, name] : query_.columns()) {
      fields.emplace_back(query_.query().fields()[index]).name = name;
      places.push_back(index);
    }
    auto output = std::make_unique<connectors::FileOutput>(
        job_.options, job_.home.connections.store(job_.definition.connection, connectors::url_of(job_.target_name)),
        job_.home.scratch(), file_name(), std::move(fields));
    const QueryRows::Next next = query_.query().start();
    for (StampedBatch batch = next(); batch.rows; batch = next()) {
      batch = screen.apply(std::move(batch));
      const Batch rows = unwrap(batch.rows->SelectColumns(places));
      const auto same_window = [](const Stamp& a, const Stamp& b) { return a.event_timestamp == b.event_timestamp; };
      for (const auto stamps : batch.stamps | std::views::chunk_by(same_window)) {
        output->write(stamps.front().event_timestamp + shape_.interval,
                      rows->Slice(stamps.begin() - batch.stamps.begin(), std::ssize(stamps)));
      }
    }
    return output;
  }

  // It depends only on where the run starts, so a retry replaces what an interrupted run had published.
  std::string file_name() const {
    std::string job = job_.record.name;
    std::ranges::replace_if(job, [](unsigned char c) { return !std::isalnum(c); }, '_');
    const ledger::Position start = step_.range->start;
    return std::format("{}-{}-{:014x}-{:x}", job, job_.record.id.text.substr(0, 8),
                       std::max<int64_t>(0, to_micros(start.time)), start.sequence);
  }

  void balance(const ledger::Counts& written, RejectSpool& rejects) {
    const auto [counts, offered] = query_.account(written, rejects);
    run_.balance(counts, offered, {}, rejects);
  }

  const Job& job_;
  const QueryShape& shape_;
  const connectors::TargetState& target_;
  const Step& step_;
  bool starts_over_;
  StepQuery query_;
  Run run_;
  std::vector<std::string> warnings_;
};

}  // namespace

Transformed transform(Transformation& transformation, const connectors::TargetState& target, const Step& step,
                      Timestamp clock, const TaskProgress& on_progress) {
  return TransformationRun(transformation, target, step, clock).carry_out(on_progress);
}

std::string sources_of(const sql::JobDefinition& job) {
  std::vector<std::string> names;
  for (const sql::Path& table : tables_read_by(job)) names.push_back(sql::to_sql(table));
  return join(names, ", ");
}

}  // namespace freshet::jobs

#include "jobs/verify/comparison.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "connectors/lake/row_filter.h"
#include "connectors/system_columns.h"
#include "jobs/load.h"
#include "jobs/verify/cluster_comparison.h"

namespace freshet::jobs {
namespace {

// Each pass drops a file or adds a column.
constexpr int kMostReadings = 20;

std::shared_ptr<arrow::StringArray> texts_in(const Batch& batch, connectors::SystemColumn column) {
  return std::dynamic_pointer_cast<arrow::StringArray>(batch->GetColumnByName(field_of(column).name));
}

// Nothing may stop or thin out the reading, but what the job does on purpose.
void relax(RecordRules& rules) {
  using enum sql::Expectation::Action;
  rules.max_reject_percent = 100;
  rules.keeps_raw_rejects = false;
  std::erase_if(rules.expectations,
                [](const sql::Expectation& one) { return one.on_violation == warn || one.on_violation == fail; });
}

}  // namespace

class Comparison::PrintSink final : public connectors::Sink {
 public:
  PrintSink(Comparison& comparison, const std::string& run, uint32_t reading, const RowHasher::SlotSet& ignored)
      : comparison_(comparison), run_(run), reading_(reading), ignored_(ignored), seen_(ignored.size()) {}

  void set_fields(Fields fields) override {
    const std::lock_guard lock(comparison_.mutex_);
    for (const Field& field : fields) {
      if (!connectors::is_system_name(field.name) && !comparison_.fingerprinter_.hasher().has_column(field.name))
        comparison_.unplaced_.insert(field.name);
    }
    fields_ = std::move(fields);
  }
  void write(const Batch& batch) override {
    comparison_.fingerprinter_.print(batch, fields_, run_, reading_, ignored_, seen_,
                                     std::bind_front(&Comparison::take, &comparison_, true));
  }
  void close() override {}
  int64_t deliver(const std::map<FieldId, Field>& /*final_fields*/) override { return 0; }

 private:
  Comparison& comparison_;
  const std::string& run_;
  uint32_t reading_;
  const RowHasher::SlotSet& ignored_;
  RowHasher::SlotSet seen_;
  Fields fields_;
};

Comparison::Comparison(Home& home, const TargetRows& target, const MatchRules& rules)
    : home_(home),
      target_(target),
      rules_(rules),
      fingerprinter_(target, rules),
      spool_(home.settings),
      cluster_(home.spark ? std::make_unique<ClusterComparison>(home, target, rules) : nullptr) {}

Comparison::~Comparison() = default;

void Comparison::take(bool is_source, const Batch& rows, const RowHasher::SlotSet& ignored,
                      std::span<const Print> prints) {
  if (!described_) return spool_.add(prints);
  for (const auto& [row, print] : std::views::enumerate(prints)) {
    for (Verdict::Example& example : *described_) {
      const Print& wanted = is_source ? example.difference.source : example.difference.target;
      if (wanted.content != print.content || wanted.identity != print.identity ||
          std::abs(wanted.number - print.number) > RowHasher::kRoundingTolerance)
        continue;
      const std::lock_guard lock(mutex_);
      std::optional<RowNote>& note = is_source ? example.source : example.target;
      if (!note || wanted.sequence == print.sequence) note = fingerprinter_.describe(rows->Slice(row, 1), ignored);
    }
  }
}

void Comparison::read_target(std::span<const RunId> runs, Portion portion) {
  // A Hudi table may change from task to task, and another system's has no files.
  if (cluster_ && target_.lake && !target_.lake->foreign)
    return cluster_->print_table(runs, described_, std::bind_front(&Comparison::take_notes, this));
  const auto read = [&](Batch batch) {
    if (const auto tables =
            rules_.only_table.empty() ? nullptr : texts_in(batch, connectors::SystemColumn::full_table_name))
      batch = connectors::rows_where(
          batch, [&](int64_t row) { return tables->IsValid(row) && tables->GetView(row) == rules_.only_table; });
    const auto ids = rules_.is_by_run ? texts_in(batch, connectors::SystemColumn::run_id) : nullptr;
    const auto id_of = [&](int64_t row) { return ids && ids->IsValid(row) ? ids->GetView(row) : std::string_view(); };
    for (int64_t first = 0, end = 0; first < batch->num_rows(); first = end) {
      while (end < batch->num_rows() && id_of(end) == id_of(first)) ++end;
      read_target_run(batch->Slice(first, end - first), id_of(first));
    }
  };
  target_.read(runs, read, portion);
}

Comparison::RunRows& Comparison::rows_of(std::string_view run) {
  const auto [entry, is_new] = target_runs_.try_emplace(std::string(run), static_cast<uint32_t>(readings_.size()),
                                                        RowHasher::SlotSet(fingerprinter_.ignored().size()));
  if (is_new) readings_.push_back({std::string(run)});
  return entry->second;
}

void Comparison::read_target_run(const Batch& rows, std::string_view run) {
  RowHasher::SlotSet seen(fingerprinter_.ignored().size());
  std::unique_lock lock(mutex_);
  RunRows& of_run = rows_of(run);
  lock.unlock();
  fingerprinter_.print(rows, target_.fields(), run, of_run.reading, fingerprinter_.ignored(), seen,
                       std::bind_front(&Comparison::take, this, false));
  lock.lock();
  for (auto&& [known, found] : std::views::zip(of_run.seen, seen)) known = known || found;
}

// A column that came after the run has none of its values: the field had been dropped, or had only been empty. One
// that has some is a widened copy.
RowHasher::SlotSet Comparison::ignored_in(const ledger::RunRecord& run) const {
  RowHasher::SlotSet ignored = fingerprinter_.ignored();
  if (run.last_column_id == 0) return ignored;
  const auto rows = target_runs_.find(rules_.is_by_run ? run.id.text : "");
  for (const auto& [number, slot] : std::views::enumerate(fingerprinter_.hasher().slots())) {
    const bool is_newer = std::to_underlying(std::ranges::min(slot.ids)) > run.last_column_id;
    if (is_newer && (rows == target_runs_.end() || !rows->second.seen[number])) ignored[number] = true;
  }
  return ignored;
}

Execute Comparison::reader_of(const ledger::RunRecord& run) {
  return [this, &run](Task& task, connectors::Source& source) { return read_source(run, task, source); };
}

TaskResult Comparison::read_source(const ledger::RunRecord& run, Task& task, connectors::Source& source) {
  assign_to_run(task, run);
  relax(task.rules);
  // The selection leaves out what was rejected then. A column that has been declared since must reject no more.
  if (task.selection) task.rules.on_declared_cast_error = OnCastError::null;
  const RowHasher::SlotSet ignored = ignored_in(run);
  std::vector<FailedInput> failed;
  for (int pass = 1; pass <= kMostReadings; ++pass) {
    const auto reading = static_cast<uint32_t>(readings_.size());
    readings_.push_back({run.id.text, /*is_source=*/true, /*is_void=*/true});
    const Workplace workplace{.source = source,
                              .engine = home_.engine,
                              .open_sink = [&] { return source_sink(run.id.text, reading, ignored); },
                              .scratch = home_.settings.folder / "tmp",
                              .lanes = lane_budget(home_.settings, task).lanes};
    const auto take_source_notes = [&](const ReadingNotes& notes) { return take_notes(notes), std::vector{reading}; };
    TaskResult executed = cluster_ && as_shared(source, task)
                              ? cluster_->print_source(task, workplace, ignored, described_, take_source_notes)
                              : execute_fetching_ahead(task, workplace, home_.settings.memory_limit);
    executed.outputs.clear();
    failed.append_range(drop_failed_inputs(task, executed));
    if (executed.is_tainted) continue;
    if (!executed.is_outgrown) {
      readings_[reading].is_void = false;
      executed.failed_inputs = std::move(failed);
      return executed;
    }
    task.layout = evolve(std::move(task.layout), executed.shape).layout;
  }
  fail(ErrorKind::conflict, "The source kept changing while it was read.");
}

void Comparison::abandon(const RunId& run) {
  for (Reading& reading : readings_ | std::views::reverse) {
    if (!reading.is_source || reading.run != run.text) break;
    reading.is_void = true;
  }
}

Verdict Comparison::judge(const std::function<Ownership(const std::string& run)>& ownership_of) {
  for (Reading& reading : readings_) {
    if (!reading.is_source) reading.ownership = ownership_of(reading.run);
  }
  Verdict verdict =
      cluster_ ? cluster_->judge(spool_, readings_) : judge_prints(spool_, readings_, rules_, target_.threads);
  pair_changes(verdict);
  return verdict;
}

std::unique_ptr<connectors::Sink> Comparison::source_sink(const std::string& run, uint32_t reading,
                                                          const RowHasher::SlotSet& ignored) {
  return std::make_unique<PrintSink>(*this, run, reading, ignored);
}

ReadingNotes Comparison::notes() const {
  ReadingNotes notes{.unplaced = unplaced_,
                     .described = {std::from_range, described_.value_or(std::span<Verdict::Example>())}};
  for (const Reading& reading : readings_)
    notes.target_runs.emplace_back(reading.run, target_runs_.at(reading.run).seen);
  return notes;
}

std::vector<uint32_t> Comparison::take_notes(const ReadingNotes& notes) {
  unplaced_.insert_range(notes.unplaced);
  for (auto&& [own, other] : std::views::zip(described_.value_or(std::span<Verdict::Example>()), notes.described)) {
    if (!own.source) own.source = other.source;
    if (!own.target) own.target = other.target;
  }
  std::vector<uint32_t> readings;
  for (const auto& [run, seen] : notes.target_runs) {
    RunRows& rows = rows_of(run);
    for (auto&& [known, found] : std::views::zip(rows.seen, seen)) known = known || found;
    readings.push_back(rows.reading);
  }
  return readings;
}

}  // namespace freshet::jobs

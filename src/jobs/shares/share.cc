#include "jobs/shares/share.h"

#include "base/log.h"
#include "base/text.h"
#include "jobs/cluster/wire.h"
#include "jobs/load.h"
#include "jobs/query_rows.h"
#include "jobs/shares/file_shares.h"
#include "jobs/shares/group_shuffle.h"
#include "jobs/shares/lake_outlet.h"
#include "jobs/shares/message_shares.h"
#include "jobs/shares/outlets.h"
#include "jobs/shares/query_shares.h"
#include "jobs/shares/table_shares.h"
#include "jobs/verify/cluster_comparison.h"

namespace freshet::jobs {
namespace {

constexpr size_t kRejectBytesPerBlob = 4 << 20;

struct ShareTerms {
  Task task;  // Without inputs.
  ShareReader reader{};
  std::string reader_terms;
  ShareWriter writer{};
  std::string writer_terms;
};

struct ShareOrder {
  std::vector<TaskInput> inputs;
  std::string order;
};

struct ShareReport {
  std::vector<InputOutcome> inputs;
  Shape shape;
  bool is_outgrown = false;
  std::vector<std::pair<std::string, std::string>>
      parcels;  // After each one's layout, which is empty if it is the task's.
  std::vector<Blob> rejects;
  std::vector<std::string> unseen_fields;
  Scrutiny scrutiny;
  std::string findings;
};

// All the parcels that have one layout.
class ParcelSink final : public connectors::Sink {
 public:
  ParcelSink(Outlet& outlet, std::vector<std::string> parcels) : outlet_(outlet), parcels_(std::move(parcels)) {}

  void set_fields(Fields /*fields*/) override {}
  void write(const Batch& /*batch*/) override {}
  void close() override {}
  int64_t deliver(const std::map<FieldId, Field>& final_fields) override {
    return outlet_.deliver(parcels_, final_fields);
  }

 private:
  Outlet& outlet_;
  std::vector<std::string> parcels_;
};

void move_positions(Shape& shape, int64_t inputs, int64_t rows) {
  for (KeyShape& key : shape.keys | std::views::values) {
    for (Sighting& seen : key.sightings) {
      seen.first.input += inputs;
      if (seen.first.row > 0) seen.first.row += rows;
      move_positions(seen.members, inputs, rows);
    }
  }
}

// Adds up the reports of a task's shares, in their order.
class Gatherer {
 public:
  Gatherer(const Task& task, const Workplace& workplace, Crew& crew)
      : task_(task),
        workplace_(workplace),
        crew_(crew),
        result_{.inputs = std::vector<InputOutcome>(task.inputs.size()),
                .rejects = std::make_unique<RejectSpool>(workplace.scratch)} {}

  void add(const Bundle& inputs, ShareReport& report) {
    const int64_t rows_before = result_.inputs[inputs.first].counts.rows_read;
    for (auto&& [index, outcome] : std::views::zip(std::views::iota(inputs.first), report.inputs))
      add_outcome(index, outcome);
    move_positions(report.shape, static_cast<int64_t>(inputs.first), rows_before);
    result_.shape.merge(report.shape);
    result_.is_outgrown |= report.is_outgrown;
    result_.scrutiny += report.scrutiny;
    for (auto& [layout, parcel] : report.parcels) parcels_[layout].push_back(std::move(parcel));
    add_rejects(report.rejects, rows_before);
    if (std::exchange(is_first_, false)) result_.unseen_fields = report.unseen_fields;
    std::erase_if(result_.unseen_fields,
                  [&](const std::string& name) { return !std::ranges::contains(report.unseen_fields, name); });
    if (workplace_.on_progress) workplace_.on_progress(bytes_, rows_);
  }

  TaskResult finish(Outlet* outlet) && {
    for (auto& [layout, parcels] : parcels_) {
      result_.outputs.push_back({layout.empty() ? task_.layout : from_wire<Layout>(layout),
                                 std::make_unique<ParcelSink>(*outlet, std::move(parcels))});
    }
    return std::move(result_);
  }

 private:
  void add_outcome(size_t input, InputOutcome& outcome) {
    InputOutcome& sum = result_.inputs[input];
    sum.counts += outcome.counts;
    sum.has_bare_rejects |= outcome.has_bare_rejects;
    if (sum.problem.empty()) sum.problem = std::move(outcome.problem);
    bytes_ += task_.inputs[input].object.size;
    rows_ += outcome.counts.rows_written;
  }

  void add_rejects(std::span<const Blob> blobs, int64_t rows_before) {
    if (blobs.empty()) return;
    BlobReader reader = crew_.blob_reader();
    for (const Blob& blob : blobs) {
      for (ledger::Reject& reject : from_wire<std::vector<ledger::Reject>>(reader.read(blob))) {
        reject.row += rows_before;
        result_.rejects->add(reject);
      }
    }
  }

  const Task& task_;
  const Workplace& workplace_;
  Crew& crew_;
  TaskResult result_;
  std::map<std::string, std::vector<std::string>> parcels_;  // By layout.
  bool is_first_ = true;
  int64_t bytes_ = 0;
  int64_t rows_ = 0;
};

// Inputs that have failed once fail at once, and so leave no rows.
class WithoutFailed final : public connectors::TaskSource {
 public:
  explicit WithoutFailed(connectors::Source& source) : source_(source) {}

  std::map<std::string, std::string> problems;  // By URL.

  void expect(std::span<const storage::ObjectInfo> objects, int64_t memory) override {
    source_.expect(objects, memory);
  }

  OpenedFile open(const connectors::Input& input, std::function<void(int64_t)> on_read) override {
    if (const auto known = problems.find(input.object.url); known != problems.end()) refuse("{}", known->second);
    return source_.open(input, std::move(on_read));
  }

 private:
  connectors::Source& source_;
};

std::unique_ptr<ParcelWriter> open_writer(const Post& post, ShareWriter writer, std::string_view terms) {
  switch (writer) {
    case ShareWriter::none:
      return nullptr;
    case ShareWriter::lake:
      return lake_writer(post, terms);
    case ShareWriter::staged:
      return staged_writer(post, terms);
    case ShareWriter::spool:
      return spool_writer(post);
    case ShareWriter::prints:
      return print_writer(post, terms);
  }
  std::unreachable();
}

std::string read_share(ShareReader reader, const ShareReading& reading) {
  switch (reader) {
    case ShareReader::files:
      return read_files(reading);
    case ShareReader::messages:
      return read_messages(reading);
    case ShareReader::table:
      return read_table(reading);
    case ShareReader::query:
      return read_query(reading);
    case ShareReader::groups:
      return read_groups(reading);
  }
  std::unreachable();
}

class ShareRun {
 public:
  explicit ShareRun(const Post& post) : post_(post), terms_(from_wire<ShareTerms>(post.terms)) {}

  ShareReport run() {
    auto [inputs, order] = from_wire<ShareOrder>(post_.order);
    terms_.task.inputs = std::move(inputs);
    const ShareReading reading{post_, terms_.reader_terms, order, terms_.task,
                               [this](connectors::Source& source) { execute(source); }};
    ShareReport report{.findings = read_share(terms_.reader, reading)};

    const bool has_own_ids = !result_.shape.keys.empty();
    for (Output& output : result_.outputs) {
      if (result_.is_outgrown) break;
      report.parcels.emplace_back(has_own_ids ? to_wire(output.layout) : "", writer_->pack(*output.sink, has_own_ids));
    }
    if (writer_) writer_->close();
    report.rejects = store_rejects();
    log_counts();
    report.inputs = std::move(result_.inputs);
    report.shape = std::move(result_.shape);
    report.is_outgrown = result_.is_outgrown;
    report.unseen_fields = std::move(result_.unseen_fields);
    report.scrutiny = std::move(result_.scrutiny);
    return report;
  }

 private:
  // A damaged file costs only its own share a second reading.
  void execute(connectors::Source& source) {
    const Task& task = terms_.task;
    const HomeSettings& settings = post_.home.settings;
    const LaneBudget budget = lane_budget(settings, task);
    WithoutFailed readable(source);
    do {
      for (const auto& [input, outcome] : std::views::zip(task.inputs, result_.inputs)) {
        if (!outcome.problem.empty()) readable.problems[input.object.url] = outcome.problem;
      }
      result_ = {};
      writer_.reset();
      writer_ = open_writer(post_, terms_.writer, terms_.writer_terms);
      const Workplace workplace{.source = readable,
                                .engine = post_.home.engine,
                                .open_sink = [&] { return writer_->open_sink(budget.sink_bytes); },
                                .scratch = post_.home.scratch(),
                                .lanes = budget.lanes};
      result_ = QueryRows::unwrapping([&] { return execute_fetching_ahead(task, workplace, settings.memory_limit); });
    } while (result_.is_tainted);
  }

  std::vector<Blob> store_rejects() const {
    BlobWriter writer = post_.blob_writer("rejects");
    std::vector<Blob> blobs;
    std::vector<ledger::Reject> held;
    size_t bytes = 0;
    while (std::optional<ledger::Reject> reject = result_.rejects->next()) {
      bytes += sizeof *reject + reject->reason.size() + (reject->raw ? reject->raw->size() : 0);
      held.push_back(*std::move(reject));
      if (bytes < kRejectBytesPerBlob) continue;
      blobs.push_back(writer.add(to_wire(std::exchange(held, {}))));
      bytes = 0;
    }
    if (!held.empty()) blobs.push_back(writer.add(to_wire(held)));
    writer.close();
    return blobs;
  }

  void log_counts() const {
    ledger::Counts counts;
    for (const auto& [input, outcome] : std::views::zip(terms_.task.inputs, result_.inputs)) {
      counts += outcome.counts;
      if (!outcome.problem.empty()) log_warning(FailedInput{input, outcome.problem}.message());
    }
    const size_t others = terms_.task.inputs.size() - 1;
    log_info(std::format("Read {} of {}{}, and rejected {}.", count_of(counts.rows_read, "record"),
                         terms_.task.inputs[0].name, others > 0 ? std::format(" and {} more", others) : "",
                         format_count(counts.rows_rejected)));
  }

  const Post& post_;
  ShareTerms terms_;
  std::unique_ptr<ParcelWriter> writer_;
  TaskResult result_;
};

}  // namespace

OpenedFile SharedSource::open(const connectors::Input& input, std::function<void(int64_t)> /*on_read*/) {
  fail(ErrorKind::internal, "Only executors read {}.", input.name);
}

SharedSource* as_shared(connectors::Source& source, const Task& task) {
  return task.inputs.empty() ? nullptr : dynamic_cast<SharedSource*>(&source);
}

TaskResult spread(const Task& task, const Workplace& workplace, Outlet* outlet) {
  SharedSource& source = *as_shared(workplace.source, task);
  Division division = source.divide(task);
  std::vector<std::string> orders;
  orders.reserve(division.shares.size());
  for (Share& share : division.shares) {
    const auto inputs = std::span(task.inputs).subspan(share.inputs.first, share.inputs.count);
    orders.push_back(to_wire(ShareOrder{{std::from_range, inputs}, std::move(share.order)}));
  }
  ShareTerms terms{task, division.reader, std::move(division.terms)};
  terms.task.inputs.clear();
  if (outlet) std::tie(terms.writer, terms.writer_terms) = outlet->terms();

  Gatherer gatherer(task, workplace, source.crew());
  source.crew().run(Work::execute_share,
                    task.is_survey                        ? "survey"
                    : terms.writer == ShareWriter::prints ? "hash source"
                                                          : "load",
                    to_wire(terms), std::move(orders), [&](size_t share, const std::string& bytes) {
                      auto report = from_wire<ShareReport>(bytes);
                      gatherer.add(division.shares[share].inputs, report);
                      source.note(share, report.findings);
                    });
  return std::move(gatherer).finish(outlet);
}

std::string execute_share(const Post& post) { return to_wire(ShareRun(post).run()); }

}  // namespace freshet::jobs

#include "jobs/verify/cluster_comparison.h"

#include "jobs/cluster/wire.h"

namespace freshet::jobs {
namespace {

constexpr size_t kPrintsPerBlob = 1 << 19;

using DealtPrints = std::vector<std::pair<size_t, Blob>>;  // By bucket.

struct PrintTerms {
  connectors::TargetState state;
  std::optional<connectors::LentTable> lake;
  // As in SqlTableRows.
  Fields fields;
  std::vector<FieldId> json;
  std::vector<FieldId> numbers;
  std::vector<FieldId> own;

  MatchRules rules;
  std::optional<std::vector<Verdict::Example>> described;
  SharedFolder folder;
  size_t buckets = 0;
};

struct SourceTerms {
  std::string printing;
  std::string run;
  RowHasher::SlotSet ignored;
};

struct Printed {
  ReadingNotes notes;
  DealtPrints prints;
};

struct JudgeTerms {
  MatchRules rules;
  std::vector<Reading> readings;
  std::vector<std::vector<uint32_t>> numberings;
};

DealtPrints deal_prints(PrintSpool& spool, size_t buckets, BlobWriter& writer) {
  DealtPrints dealt;
  std::vector<Print> held;
  const auto bucket_of = [&](size_t fine) { return fine * buckets / PrintSpool::kBuckets; };
  spool.for_each_bucket([&](size_t fine, const std::vector<Print>& prints) {
    held.append_range(prints);
    if (!held.empty() && (held.size() >= kPrintsPerBlob || bucket_of(fine + 1) != bucket_of(fine)))
      dealt.emplace_back(bucket_of(fine), writer.add(to_wire(std::exchange(held, {}))));
  });
  writer.close();
  return dealt;
}

// A comparison of an executor's own.
class Printer {
 public:
  Printer(const Post& post, std::string_view terms)
      : post_(post),
        terms_(from_wire<PrintTerms>(terms)),
        target_(borrow_target()),
        comparison_(post.home, target_, terms_.rules) {
    if (terms_.described) comparison_.describe(*terms_.described);
  }

  Comparison& comparison() { return comparison_; }

  std::string hand_over() {
    BlobWriter writer(post_.home.connections, terms_.folder, post_.attempt + ".prints", post_.home.scratch());
    return to_wire(Printed{comparison_.notes(), deal_prints(comparison_.prints(), terms_.buckets, writer)});
  }

 private:
  TargetRows borrow_target() const {
    TargetRows target;
    target.state = terms_.state;
    if (terms_.lake) target.lake = post_.home.lake.borrow(*terms_.lake);
    target.sql = {terms_.fields, terms_.json, terms_.numbers, terms_.own};
    target.threads = post_.home.settings.threads;
    return target;
  }

  const Post& post_;
  PrintTerms terms_;
  TargetRows target_;
  Comparison comparison_;
};

class PrintWriter final : public ParcelWriter {
 public:
  PrintWriter(const Post& post, SourceTerms terms) : terms_(std::move(terms)), printer_(post, terms_.printing) {}

  std::unique_ptr<connectors::Sink> open_sink(size_t /*memory*/) override {
    return printer_.comparison().source_sink(terms_.run, 0, terms_.ignored);
  }
  // The first parcel has the prints of all sinks.
  std::string pack(connectors::Sink& /*sink*/, bool /*has_own_ids*/) override { return printer_.hand_over(); }

 private:
  SourceTerms terms_;
  Printer printer_;
};

}  // namespace

class ClusterComparison::PrintOutlet final : public Outlet {
 public:
  PrintOutlet(ClusterComparison& comparison, std::string terms, const TakeNotes& take_notes)
      : comparison_(comparison), terms_(std::move(terms)), take_notes_(take_notes) {}

  std::pair<ShareWriter, std::string> terms() override { return {ShareWriter::prints, terms_}; }

  // Called from one thread.
  int64_t deliver(std::span<const std::string> parcels, const std::map<FieldId, Field>& /*final_fields*/) override {
    for (const std::string& parcel : parcels) comparison_.keep(parcel, take_notes_);
    return 0;
  }

 private:
  ClusterComparison& comparison_;
  std::string terms_;
  const TakeNotes& take_notes_;
};

ClusterComparison::ClusterComparison(Home& home, const TargetRows& target, const MatchRules& rules)
    : crew_(home, "VERIFY"), target_(target), rules_(rules) {
  const iceberg::Snapshot* snapshot = target.lake ? target.lake->metadata.current_snapshot() : nullptr;
  const std::optional<int64_t> rows = snapshot && snapshot->summary ? snapshot->count("total-records") : std::nullopt;
  table_tasks_ = rows ? crew_.tasks_for_rows(*rows) : crew_.slots();
  buckets_.resize(std::min(table_tasks_, PrintSpool::kBuckets));
}

std::string ClusterComparison::terms(Crew& crew, Described described) {
  const connectors::SqlTableRows& sql = target_.sql;
  PrintTerms terms{target_.state, {},     sql.fields, sql.json,       sql.numbers,
                   sql.own,       rules_, {},         crew_.folder(), buckets_.size()};
  if (target_.lake) terms.lake = crew.lend(*target_.lake);
  if (described) terms.described.emplace(std::from_range, *described);
  return to_wire(terms);
}

void ClusterComparison::keep(std::string_view report, const TakeNotes& take_notes) {
  auto [notes, prints] = from_wire<Printed>(report);
  for (auto& [bucket, blob] : prints) buckets_[bucket].emplace_back(numberings_.size(), std::move(blob));
  numberings_.push_back(take_notes(notes));
}

void ClusterComparison::print_table(std::span<const RunId> runs, Described described, const TakeNotes& take_notes) {
  std::vector<std::string> orders;
  orders.reserve(table_tasks_);
  for (size_t i = 0; i < table_tasks_; ++i) orders.push_back(to_wire(Portion{i, table_tasks_}));
  crew_.run(Work::print_table, "hash table",
            to_wire(std::pair(terms(crew_, described), std::vector(std::from_range, runs))), std::move(orders),
            [&](size_t /*task*/, const std::string& report) { keep(report, take_notes); });
}

TaskResult ClusterComparison::print_source(const Task& task, const Workplace& workplace,
                                           const RowHasher::SlotSet& ignored, Described described,
                                           const TakeNotes& take_notes) {
  Crew& readers = as_shared(workplace.source, task)->crew();
  PrintOutlet outlet(*this, to_wire(SourceTerms{terms(readers, described), task.run.text, ignored}), take_notes);
  TaskResult executed = spread(task, workplace, &outlet);
  for (const Output& output : std::exchange(executed.outputs, {})) output.sink->deliver({});
  return executed;
}

Verdict ClusterComparison::judge(PrintSpool& own, const std::vector<Reading>& readings) {
  Home& home = crew_.home();
  BlobWriter writer(home.connections, crew_.folder(), std::format("{}.prints", crew_.next_stage()),
                    home.settings.folder / "tmp");
  keep(to_wire(Printed{{}, deal_prints(own, buckets_.size(), writer)}), [&](const ReadingNotes& /*none*/) {
    return std::vector(std::from_range, std::views::iota(uint32_t{0}, static_cast<uint32_t>(readings.size())));
  });

  Verdict verdict;
  crew_.run(Work::judge_prints, "compare", to_wire(JudgeTerms{rules_, readings, numberings_}),
            {std::from_range, buckets_ | std::views::transform(to_wire<DealtPrints>)},
            [&](size_t /*task*/, const std::string& report) { verdict.add(from_wire<Verdict>(report)); });
  return verdict;
}

std::unique_ptr<ParcelWriter> print_writer(const Post& post, std::string_view terms) {
  return std::make_unique<PrintWriter>(post, from_wire<SourceTerms>(terms));
}

std::string print_table(const Post& post) {
  const auto [terms, runs] = from_wire<std::pair<std::string, std::vector<RunId>>>(post.terms);
  Printer printer(post, terms);
  printer.comparison().read_target(runs, from_wire<Portion>(post.order));
  return printer.hand_over();
}

std::string judge_prints(const Post& post) {
  const auto terms = from_wire<JudgeTerms>(post.terms);
  PrintSpool spool(post.home.settings);
  BlobReader reader = post.blob_reader();
  for (const auto& [numbering, blob] : from_wire<DealtPrints>(post.order)) {
    auto prints = from_wire<std::vector<Print>>(reader.read(blob));
    for (Print& print : prints) print.reading = terms.numberings[numbering].at(print.reading);
    spool.add(prints);
  }
  return to_wire(judge_prints(spool, terms.readings, terms.rules, /*threads=*/1));
}

}  // namespace freshet::jobs

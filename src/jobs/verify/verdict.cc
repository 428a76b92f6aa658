#include "jobs/verify/verdict.h"

#include "base/parallel.h"

namespace freshet::jobs {
namespace {

constexpr size_t kMostExamples = 10'000;

void add_example(Verdict& verdict, Verdict::Example example) {
  verdict.has_all_examples &= verdict.examples.size() < kMostExamples;
  if (verdict.examples.size() < kMostExamples) verdict.examples.push_back(std::move(example));
}

Verdict judge_portion(PrintSpool& prints, Portion portion, std::span<const Reading> readings, const MatchRules& rules) {
  Verdict verdict;
  const std::function<void(const Difference&)> report = [&](const Difference& difference) {
    const std::string& run =
        readings[(difference.kind == Difference::Kind::extra ? difference.target : difference.source).reading].run;
    ++verdict.differing[{run, difference.kind}];
    add_example(verdict, {difference, run});
  };
  Candidates rows;
  prints.for_each_group(portion, [&](std::span<const Print> group) {
    for (auto* some : {&rows.source, &rows.target, &rows.foreign, &rows.expired}) some->clear();
    for (const Print& print : group) {
      const Reading& reading = readings[print.reading];
      if (reading.is_void) continue;
      const Owner owner = reading.ownership.of(print.sequence);
      if (owner == Owner::nobody) {
        report({Difference::Kind::extra, {}, print});
      } else if (owner == Owner::other) {
        rows.foreign.push_back(print);
        ++verdict.foreign[reading.run];
      } else if (print.is_expired) {
        rows.expired.push_back(print);
        verdict.expired += reading.is_source;
      } else {
        (reading.is_source ? rows.source : rows.target).push_back(print);
      }
    }
    verdict.agreeing += judge(rows, rules, report);
  });
  return verdict;
}

}  // namespace

Owner Ownership::of(int64_t sequence) const {
  const auto after = unread.upper_bound(sequence);
  return owner == Owner::job && after != unread.begin() && sequence < std::prev(after)->second ? Owner::other : owner;
}

void Verdict::add(Verdict other) {
  agreeing += other.agreeing;
  expired += other.expired;
  for (const auto& [run, count] : other.foreign) foreign[run] += count;
  for (const auto& [which, count] : other.differing) differing[which] += count;
  for (Example& example : other.examples) add_example(*this, std::move(example));
  has_all_examples &= other.has_all_examples;
}

Verdict judge_prints(PrintSpool& prints, std::span<const Reading> readings, const MatchRules& rules, size_t threads) {
  std::vector<Verdict> parts(threads);
  parallel_for(threads, threads, [&](size_t i) { parts[i] = judge_portion(prints, {i, threads}, readings, rules); });
  Verdict verdict;
  for (Verdict& part : parts) verdict.add(std::move(part));
  return verdict;
}

void pair_changes(Verdict& verdict) {
  using enum Difference::Kind;
  const auto place = [](const Verdict::Example& example) {
    const Difference& difference = example.difference;
    return std::tuple((difference.kind == extra ? difference.target : difference.source).sequence, difference.kind);
  };
  std::ranges::sort(verdict.examples, {}, place);
  std::vector<Verdict::Example> paired;
  for (Verdict::Example& example : verdict.examples) {
    const Print& row = example.difference.target;
    Verdict::Example* last = paired.empty() ? nullptr : &paired.back();
    if (example.difference.kind != extra || example.run.empty() || !last || last->difference.kind != missing ||
        last->run != example.run || last->difference.source.sequence != row.sequence) {
      paired.push_back(std::move(example));
      continue;
    }
    last->difference = {changed, last->difference.source, row};
    --verdict.differing[{example.run, missing}];
    --verdict.differing[{example.run, extra}];
    ++verdict.differing[{example.run, changed}];
  }
  verdict.examples = std::move(paired);
  std::erase_if(verdict.differing, [](const auto& entry) { return entry.second == 0; });
}

}  // namespace freshet::jobs

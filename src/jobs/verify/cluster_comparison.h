// A comparison's work on a Spark cluster. Tasks hash the rows of either side and deal the prints into buckets by their
// identities, and one task judges each bucket.
#pragma once

#include "jobs/shares/share.h"
#include "jobs/verify/comparison.h"

namespace freshet::jobs {

class ClusterComparison {
 public:
  // Gets what a task has learnt, and gives the number of each of that task's readings.
  using TakeNotes = std::function<std::vector<uint32_t>(const ReadingNotes&)>;
  // As for `Comparison::describe`.
  using Described = std::optional<std::span<Verdict::Example>>;

  // The last two must outlive it.
  ClusterComparison(Home& home, const TargetRows& target, const MatchRules& rules);

  void print_table(std::span<const RunId> runs, Described described, const TakeNotes& take_notes);
  // The workplace's source is a shared one.
  TaskResult print_source(const Task& task, const Workplace& workplace, const RowHasher::SlotSet& ignored,
                          Described described, const TakeNotes& take_notes);
  // Together with the prints that this process has made.
  Verdict judge(PrintSpool& own, const std::vector<Reading>& readings);

 private:
  class PrintOutlet;

  std::string terms(Crew& crew, Described described);
  void keep(std::string_view report, const TakeNotes& take_notes);

  Crew crew_;
  const TargetRows& target_;
  const MatchRules& rules_;
  size_t table_tasks_ = 0;
  std::vector<std::vector<uint32_t>> numberings_;
  std::vector<std::vector<std::pair<size_t, Blob>>> buckets_;  // With the numbering of each blob's readings.
};

std::unique_ptr<ParcelWriter> print_writer(const Post& post, std::string_view terms);
std::string print_table(const Post& post);
std::string judge_prints(const Post& post);

}  // namespace freshet::jobs

// Compares one table with the rows that its source gives.
//
// The table is read first, then the source, and the two are judged. To say what a few differing rows are, both are
// then read a second time.
#pragma once

#include "jobs/task.h"
#include "jobs/verify/judge.h"
#include "jobs/verify/verdict.h"

namespace freshet::jobs {

class ClusterComparison;

// What one process has learnt of the rows that it read, beside their prints.
struct ReadingNotes {
  std::vector<std::pair<std::string, RowHasher::SlotSet>> target_runs;  // By reading, with the slots that had a value.
  std::set<std::string> unplaced;
  std::vector<Verdict::Example> described;
};

class Comparison {
 public:
  // Both must outlive it.
  Comparison(Home& home, const TargetRows& target, const MatchRules& rules);
  ~Comparison();

  // With `runs`, rows of others may be left out.
  void read_target(std::span<const RunId> runs = {}, Portion portion = {});
  // For the tasks that give this run's rows again. The run must outlive the result.
  Execute reader_of(const ledger::RunRecord& run);
  // Forgets what they gave.
  void abandon(const RunId& run);

  Verdict judge(const std::function<Ownership(const std::string& run)>& ownership_of);
  // From now on, reading only fills in the notes of these, which must stay where they are.
  void describe(std::span<Verdict::Example> examples) { described_ = examples; }

  // Top-level fields of the source that the table has no column for.
  const std::set<std::string>& unplaced() const { return unplaced_; }

  // The rest is for an executor, which reads a part of one side and leaves the judging to others.

  // The arguments must outlive the sink.
  std::unique_ptr<connectors::Sink> source_sink(const std::string& run, uint32_t reading,
                                                const RowHasher::SlotSet& ignored);
  PrintSpool& prints() { return spool_; }
  ReadingNotes notes() const;

 private:
  struct RunRows {
    uint32_t reading = 0;
    RowHasher::SlotSet seen;
  };
  class PrintSink;

  void read_target_run(const Batch& rows, std::string_view run);
  TaskResult read_source(const ledger::RunRecord& run, Task& task, connectors::Source& source);
  RowHasher::SlotSet ignored_in(const ledger::RunRecord& run) const;
  void take(bool is_source, const Batch& rows, const RowHasher::SlotSet& ignored, std::span<const Print> prints);
  RunRows& rows_of(std::string_view run);
  // Gives the number that each of its readings has here.
  std::vector<uint32_t> take_notes(const ReadingNotes& notes);

  Home& home_;
  const TargetRows& target_;
  const MatchRules& rules_;
  Fingerprinter fingerprinter_;
  PrintSpool spool_;

  std::mutex mutex_;
  std::vector<Reading> readings_;
  std::map<std::string, RunRows, std::less<>> target_runs_;
  std::set<std::string> unplaced_;
  std::optional<std::span<Verdict::Example>> described_;
  std::unique_ptr<ClusterComparison> cluster_;  // Null unless the home is that of a Spark cluster.
};

}  // namespace freshet::jobs

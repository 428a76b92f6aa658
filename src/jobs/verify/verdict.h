// What a comparison finds, and how that follows from the prints of both sides.
#pragma once

#include <map>
#include <optional>

#include "jobs/verify/fingerprinter.h"
#include "jobs/verify/judge.h"
#include "jobs/verify/print_spool.h"

namespace freshet::jobs {

// Whose a row of the table is.
enum class Owner : uint8_t {
  job,
  other,   // Another writer's, or of a run whose source was not read.
  nobody,  // No run accounts for it, so it should not be there.
};

// Of the table's rows that one run wrote.
struct Ownership {
  Owner owner = Owner::job;
  std::map<int64_t, int64_t> unread;  // Where the numbers start and end of its files that were not read.

  Owner of(int64_t sequence) const;
};

// Rows of one run from one side. Those of a task that must be done again are void.
struct Reading {
  std::string run;
  bool is_source = false;
  bool is_void = false;
  Ownership ownership;
};

struct Verdict {
  struct Example {
    Difference difference;
    std::string run;  // Empty for a row without one.
    std::optional<RowNote> source;
    std::optional<RowNote> target;
  };

  int64_t agreeing = 0;
  int64_t expired = 0;                                                    // Records of the source.
  std::map<std::string, int64_t> foreign;                                 // Rows, by run.
  std::map<std::pair<std::string, Difference::Kind>, int64_t> differing;  // By run.
  std::vector<Example> examples;                                          // In the order of the rows, and only so many.
  bool has_all_examples = true;

  // That of other identities.
  void add(Verdict other);
};

// A print's `reading` is a place among the readings.
Verdict judge_prints(PrintSpool& prints, std::span<const Reading> readings, const MatchRules& rules, size_t threads);
// Once all have been judged: a row that has no key, and that differs in a value, is first found as one that is missing
// and one that is extra.
void pair_changes(Verdict& verdict);

}  // namespace freshet::jobs

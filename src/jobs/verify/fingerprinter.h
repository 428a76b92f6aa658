// Turns the rows of either side into fingerprints, and says of a row what it is. Thread-safe.
#pragma once

#include <set>

#include "jobs/repair/expiry.h"
#include "jobs/verify/print_spool.h"
#include "jobs/verify/row_hasher.h"

namespace freshet::jobs {

// How the table's rows follow from the records that its job has read.
struct MatchRules {
  enum class Way : uint8_t {
    appended,
    deduplicated,  // A record is left out if a row has its key within the window.
    upserted,      // The last record of each key has a row, unless it deletes.
    any_version,   // Both, so that which record of a key has the row depends on how they fell into runs.
    logged,        // The table has a row for each change, and the last of each key counts.
  };

  Way way = Way::appended;
  std::vector<sql::Path> key;
  std::chrono::seconds window{};
  bool is_by_partition = false;                   // The key is unique only within a partition.
  bool is_by_run = false;                         // Each row must have the id of the run that read its record.
  bool is_loose = false;                          // As in RowHasher.
  std::set<std::string> ignored;                  // By key or by name.
  std::optional<std::set<std::string>> compared;  // If given, only these keys count, and all within them.
  std::string deletion_column;                    // A boolean that marks a row of the table as that of a deleted key.
  std::string only_table;                         // If not empty, only the rows with this `$full_table_name` count.
  Expiry expiry;

  bool ignores(const RowHasher::Slot& slot) const;
};

struct RowNote {
  std::string place;  // In the source, or else its key. May be empty.
  std::string values;
  std::map<std::string, std::pair<uint64_t, double>> hashes;  // Of the columns that have a value.
};

class Fingerprinter {
 public:
  using SlotSet = RowHasher::SlotSet;
  // Gets some rows, the slots that were left out of them, and a print for each.
  using Take = std::function<void(const Batch&, const SlotSet&, std::span<const Print>)>;

  // Both must outlive it.
  Fingerprinter(const TargetRows& target, const MatchRules& rules);

  const RowHasher& hasher() const { return hasher_; }
  // The slots that never count.
  const SlotSet& ignored() const { return ignored_; }

  // The rows are all of `run`. Marks in `seen` the slots that had a value.
  void print(const Batch& batch, const Fields& fields, std::string_view run, uint32_t reading, const SlotSet& ignored,
             SlotSet& seen, const Take& take) const;
  RowNote describe(const Batch& row, const SlotSet& ignored) const;

 private:
  std::vector<Print> prints_of(const arrow::RecordBatch& batch, uint64_t run_hash, uint64_t partition_hash,
                               const SlotSet& ignored, SlotSet& seen) const;
  void add_keys(const arrow::RecordBatch& batch, uint64_t partition_hash, std::span<Print> prints) const;
  std::string place_of(const arrow::RecordBatch& row) const;

  const TargetRows& target_;
  const MatchRules& rules_;
  RowHasher hasher_;
  SlotSet ignored_;
  std::vector<Timestamp> age_limits_;  // Sorted. Rows between two of them have lost the same to retention.
};

}  // namespace freshet::jobs

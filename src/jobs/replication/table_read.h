// One reading of a table's rows from a snapshot, with their digest.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "jobs/replication/chosen_table.h"
#include "jobs/replication/destination.h"
#include "jobs/replication/table_part.h"

namespace freshet::jobs::replication {

// All that it is given outlives it, and it outlives its shipment.
class TableRead {
 public:
  struct Scope {
    std::string condition;  // Empty for all rows, which are then read in parallel.
    // Which of those the next poll will read again. Empty for all.
    std::string window;
    // Sorted hashes of rows that are in the target as they are, and so are left out.
    std::span<const uint64_t> loaded;
    bool keeps_hashes = false;
  };

  // On a Spark cluster, a read of all rows goes to executors, unless a log needs a snapshot that they cannot share.
  TableRead(Home& home, connectors::Snapshot& snapshot, const Replica& replica, const ChosenTable& table,
            const Scope& scope, const std::stop_token& stop);

  // Reads the rows and loads nothing. It stops once they cannot have this digest.
  bool has_digest(const Digest& digest);
  // For the caller to give an `advance`, and to say whether it replaces.
  Shipment shipment(const std::string& location);

  // Of the last reading.
  int64_t bytes() const;
  Digest window_digest() const;
  // Sorted, and only so many. Empty unless the scope asks for them.
  std::vector<uint64_t> window_hashes() const;

 private:
  const Replica& replica_;
  const ChosenTable& table_;
  bool takes_all_rows_;
  PartRules rules_;
  std::vector<TablePart> parts_;
  std::deque<PartReader> readers_;
  std::shared_ptr<TableShares> shares_;  // Null unless executors read.
};

size_t copy_readers(const Home& home, const Replica& replica);

}  // namespace freshet::jobs::replication

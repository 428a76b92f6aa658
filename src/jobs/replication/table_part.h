// The reading of one range of a table's rows, in whichever process.
#pragma once

#include <stop_token>

#include "connectors/databases/database.h"
#include "connectors/databases/row_chunk.h"
#include "jobs/replication/row_source.h"
#include "jobs/replication/standing.h"

namespace freshet::jobs::replication {

// The same for all parts.
struct PartRules {
  // With a window, a last column says whether a row is in it.
  connectors::SourceTable selection;
  bool has_window = false;
  connectors::RowFormat format;
  bool takes_digest = false;
  bool keeps_hashes = false;
  std::vector<uint64_t> loaded;  // Sorted hashes of rows to leave out.
};

// A range, and what its last reading found.
struct TablePart {
  std::string condition;
  Digest all;
  Digest window;
  std::vector<uint64_t> hashes;
  int64_t bytes = 0;
};

// All that it is given outlives it, and it outlives its input.
class PartReader {
 public:
  PartReader(connectors::Snapshot& snapshot, size_t reader, const PartRules& rules, TablePart& part,
             std::stop_token stop)
      : snapshot_(snapshot), reader_(reader), rules_(rules), part_(part), stop_(std::move(stop)) {}

  // Loads nothing, and stops once it has seen more than so many rows.
  void skim(int64_t most_rows);
  RowInput input(std::string name, int64_t bytes);

 private:
  std::unique_ptr<connectors::RowReader> begin();
  // Null at the end.
  std::shared_ptr<connectors::RowBlock> next_block(connectors::RowReader& reader);

  connectors::Snapshot& snapshot_;
  size_t reader_;
  const PartRules& rules_;
  TablePart& part_;
  std::stop_token stop_;
  std::shared_ptr<const connectors::SourceTable> selection_ =
      std::make_shared<connectors::SourceTable>(rules_.selection);
};

}  // namespace freshet::jobs::replication

// The Iceberg table that has the rolled records of one book. It knows nothing of which of them count.
#pragma once

#include <optional>
#include <set>

#include "jobs/home.h"
#include "ledger/audit_snapshot.h"

namespace freshet::jobs {

// Beside the book's own columns: the roll that wrote a row, and for a run, the id of its withheld definition.
constexpr std::string_view kRollColumn = "roll";
constexpr std::string_view kWithheldColumn = "withheld_definition";

bool is_archive(const iceberg::Table& table);

class ArchiveTable {
 public:
  // `place` is `catalog.database`.
  ArchiveTable(Home& home, const std::string& place, const ledger::BookLayout& layout);

  // Entries for `append` have these.
  const std::vector<ledger::BookColumn>& columns() const { return columns_; }

  // The rows that meet the conditions, in parts that can be read at once. A column that the table lacks is null, and a
  // table that has been dropped has no rows.
  std::vector<ledger::NextEntry> read(std::span<const std::string> columns,
                                      std::span<const ledger::Condition> conditions) const;

  // In one commit. Creates the table at need. Gives the number of entries.
  int64_t append(ledger::NextEntry next);
  // Deletes the rows of these rolls, in one commit.
  void purge(std::span<const ledger::Roll> rolls);

 private:
  iceberg::Table provide();

  Home& home_;
  iceberg::TableName name_;
  std::vector<ledger::BookColumn> columns_;
};

}  // namespace freshet::jobs

// A one-off statement, planned against one version of its table: the rows that it writes and those that it deletes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/hudi/hudi_edits.h"
#include "connectors/lake/addressed_table.h"
#include "engine/batch_query.h"
#include "jobs/query_rows.h"

namespace freshet::jobs {

struct RowTally {
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
};

class RowChanges {
 public:
  // Both refuse a statement that cannot be planned, and read no rows. The statement must outlive this.
  RowChanges(engine::Engine& engine, const sql::Insert& statement, const iceberg::Table& table,
             const engine::TableResolver& resolver);
  RowChanges(engine::Engine& engine, const sql::ChangeRows& statement, iceberg::Table table,
             const engine::TableResolver& resolver);

  const std::vector<MappedColumn>& columns() const { return columns_; }

  // Runs the query, once, and gives the next rows to write. `time` is their `$event_time`.
  StampedBatch next(Timestamp time, const std::stop_token& stop);

  // These grow with each call of `next`.
  const RowTally& tally() const { return tally_; }
  const connectors::TableRows& deleted() const { return deleted_; }

  // Null for an INSERT, which does not depend on the table's rows.
  const iceberg::Table* basis() const { return table_ ? &table_->table() : nullptr; }

  // Null unless the table is a Hudi table. These too grow with each call of `next`.
  connectors::HudiEdits* hudi_edits() { return hudi_ ? &*hudi_ : nullptr; }
  bool overwrites() const { return overwrites_; }
  // INSERT OVERWRITE is to replace only the partitions that get rows.
  void overwrite_dynamically();

 private:
  // False if the row has been matched before.
  bool match(int64_t address);
  void remove(int64_t address);
  StampedBatch apply_clauses(const Batch& batch, Timestamp time);

  const sql::ChangeRows* change_ = nullptr;
  std::shared_ptr<const connectors::AddressedTable> table_;

  std::unique_ptr<engine::BatchQuery> query_;
  std::vector<MappedColumn> columns_;
  bool is_started_ = false;
  int64_t order_ = 0;
  RowTally tally_;
  connectors::TableRows matched_;
  connectors::TableRows deleted_;
  std::string table_name_;
  bool overwrites_ = false;
  std::optional<connectors::HudiEdits> hudi_;
  connectors::HudiRowSet hudi_matched_;
};

}  // namespace freshet::jobs

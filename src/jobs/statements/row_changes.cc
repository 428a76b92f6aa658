#include "jobs/statements/row_changes.h"

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "connectors/lake/lake.h"
#include "jobs/statements/change_query.h"
#include "jobs/statements/fixed_partition.h"
#include "jobs/statements/target_columns.h"

namespace freshet::jobs {
namespace {

Fields settable_fields(const iceberg::Table& table) {
  Fields fields = table.metadata.schema;
  if (table.foreign) fields.erase(fields.begin(), fields.begin() + hudi::kMetaColumns.size());
  return fields;
}

}  // namespace

RowChanges::RowChanges(engine::Engine& engine, const sql::Insert& statement, const iceberg::Table& table,
                       const engine::TableResolver& resolver)
    : query_(std::make_unique<engine::BatchQuery>(engine, engine::QueryText(statement.query), resolver)),
      overwrites_(statement.overwrites) {
  if (const auto hudi = connectors::as_hudi(table)) hudi_.emplace(hudi);
  const FixedPartition fixed = fixed_partition(engine, statement, table);
  if (hudi_ && overwrites_) hudi_->overwrite = {fixed.texts};

  Fields columns = own_columns(settable_fields(table));
  std::erase_if(columns, [&](const Field& column) { return fixed.texts.contains(to_lower(column.name)); });
  columns_ = map_result(statement.mapping, names_of(query_->fields()), columns);
  if (fixed.texts.empty()) return;
  for (int index = static_cast<int>(query_->fields().size()); const std::string& name : fixed.names)
    columns_.push_back({index++, name});
  query_ = std::make_unique<engine::BatchQuery>(engine, fixed.query.text(), resolver);
}

RowChanges::RowChanges(engine::Engine& engine, const sql::ChangeRows& statement, iceberg::Table table,
                       const engine::TableResolver& resolver)
    : change_(&statement), table_name_(table.name.text()) {
  const iceberg::TableName name = table.name;
  const Fields schema = settable_fields(table);
  std::shared_ptr<const engine::Table> target;
  if (const auto hudi = connectors::as_hudi(table)) {
    target = hudi_.emplace(hudi, std::make_shared<connectors::AddressedHudiTable>(hudi)).addressed;
  } else {
    target = table_ = std::make_shared<connectors::AddressedTable>(std::move(table));
  }
  const auto with_target = [&](const sql::Path& read) {
    return read.size() > 1 && connectors::lake_table_name(read) == name ? target : resolver(read);
  };
  const ChangeQuery query = change_query(statement, schema, [&](const engine::QueryText& text) {
    return names_of(engine::BatchQuery(engine, text, with_target).fields());
  });
  query_ = std::make_unique<engine::BatchQuery>(engine, query.text, with_target);
  for (int i = 0; i < std::ssize(query_->fields()); ++i) {
    if (const auto found = query.targets.find(query_->fields()[i].name); found != query.targets.end())
      columns_.push_back({i, found->second});
  }
}

void RowChanges::overwrite_dynamically() {
  if (hudi_ && hudi_->overwrite) hudi_->overwrite->is_dynamic = true;
  if (!hudi_ && overwrites_)
    refuse("INSERT OVERWRITE replaces all of an Iceberg table. Set the overwrite mode to static.");
}

bool RowChanges::match(int64_t address) {
  return hudi_ ? hudi_matched_.add(connectors::AddressedHudiTable::locate(address))
               : table_->add_row(address, matched_);
}

void RowChanges::remove(int64_t address) {
  hudi_ ? hudi_->removed.add(connectors::AddressedHudiTable::locate(address)) : table_->add_row(address, deleted_);
}

StampedBatch RowChanges::next(Timestamp time, const std::stop_token& stop) {
  if (!std::exchange(is_started_, true)) query_->start(stop);
  while (const Batch batch = query_->next()) {
    StampedBatch stamped{batch};
    if (change_) {
      stamped = apply_clauses(batch, time);
    } else {
      for (int64_t row = 0; row < batch->num_rows(); ++row) stamped.stamps.push_back({time, time, order_++});
      tally_.inserted += batch->num_rows();
    }
    if (!stamped.stamps.empty()) return stamped;
  }
  return {};
}

// An updated row keeps its own time, and with that its day, as a late row does.
StampedBatch RowChanges::apply_clauses(const Batch& batch, Timestamp time) {
  using Action = sql::ChangeRows::Clause::Action;
  const arrow::Int64Array clauses(batch->column_data(ChangeQuery::clause));
  const arrow::Int64Array addresses(batch->column_data(ChangeQuery::address));
  const arrow::TimestampArray timestamps(batch->column_data(ChangeQuery::event_timestamp));
  StampedBatch result{batch};
  std::vector<int64_t> written;
  for (int64_t row = 0; row < batch->num_rows(); ++row) {
    const bool is_old = addresses.IsValid(row);
    if (is_old && !match(addresses.Value(row))) {
      if (change_->verb == sql::ChangeRows::Verb::remove) continue;
      refuse(
          "A row of {} matches several rows of the source, so nothing was changed. Keep one source row for each, as "
          "with QUALIFY row_number() OVER (PARTITION BY ... ORDER BY ...) = 1.",
          table_name_);
    }
    const Action action = clauses.IsNull(row) ? Action::nothing : change_->clauses[clauses.Value(row)].action;
    if (action == Action::nothing) continue;
    if (is_old) remove(addresses.Value(row));
    ++(action == Action::remove ? tally_.deleted : is_old ? tally_.updated : tally_.inserted);
    if (action == Action::remove) continue;
    written.push_back(row);
    if (hudi_)
      hudi_->origins.push_back(is_old ? connectors::AddressedHudiTable::locate(addresses.Value(row))
                                      : hudi::RowAddress());
    result.stamps.push_back({time, timestamps.IsNull(row) ? time : from_micros(timestamps.Value(row)), order_++});
  }
  if (const int64_t count = std::ssize(written); count > 0 && count < batch->num_rows()) {
    const auto indices = std::make_shared<arrow::Int64Array>(count, arrow::Buffer::FromVector(std::move(written)));
    result.rows = unwrap(arrow::compute::Take(batch, indices)).record_batch();
  }
  return result;
}

}  // namespace freshet::jobs

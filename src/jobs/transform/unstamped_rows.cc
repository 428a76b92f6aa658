#include "jobs/transform/unstamped_rows.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "connectors/lake/query_table.h"
#include "connectors/system_columns.h"
#include "iceberg/history.h"
#include "jobs/archive/audit_trail.h"
#include "jobs/transform/survey.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

bool may_have_gained_others_rows(const iceberg::TableMetadata& table, std::optional<iceberg::SnapshotId> checked) {
  const std::vector<const iceberg::Snapshot*> line = iceberg::ancestors_of(table);
  for (const iceberg::Snapshot* snapshot : line | std::views::reverse) {
    if (snapshot->id == checked) return false;
    if (!snapshot->summary->contains("freshet.run-id") && iceberg::operation_of(*snapshot) != "replace") return true;
  }
  return !line.empty() && line.front()->sequence_number != 1;
}

bool has_nulls_in(const engine::Table& table, std::string_view column) {
  const Field& field = system_field(table, column);
  const engine::Predicate is_null{field.id, engine::Predicate::Test::is_null};
  const Fields projection = {field};
  for (engine::Split& each : table.scan(projection, {&is_null, 1})) {
    engine::Split split = std::move(each);
    while (const Batch batch = split()) {
      if (batch->column(0)->null_count() > 0) return true;
    }
  }
  return false;
}

std::vector<std::string> runs_of_other_homes(const iceberg::TableMetadata& table, iceberg::SnapshotId checked,
                                             Home& home) {
  std::vector<std::string> runs;
  const std::vector<const iceberg::Snapshot*> line = iceberg::ancestors_of(table);
  for (const iceberg::Snapshot* snapshot : line | std::views::reverse) {
    if (snapshot->id == checked) break;
    RunId run{snapshot->summary->value("freshet.run-id", "")};
    if (!run.text.empty() && !has_ever_committed(home, run) &&
        !std::ranges::contains(home.ledger.open_runs(), run, &ledger::RunRecord::id))
      runs.push_back(std::move(run.text));
  }
  return runs;
}

// The first of these runs that has a row in the range.
std::optional<std::string> run_within(const engine::Table& table, const std::string& column,
                                      const std::vector<std::string>& runs, const ledger::Range& range) {
  const Fields projection = {system_field(table, column), system_field(table, "$sequence"),
                             system_field(table, "$run_id")};
  const engine::Predicate of_runs{projection[2].id, engine::Predicate::Test::in, {runs.begin(), runs.end()}};
  for (engine::Split& each : table.scan(projection, {&of_runs, 1})) {
    engine::Split split = std::move(each);
    while (const Batch batch = split()) {
      const auto* times = batch->column_data(0)->GetValues<int64_t>(1);
      const auto* sequences = batch->column_data(1)->GetValues<int64_t>(1);
      const arrow::StringArray ids(batch->column_data(2));
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        const ledger::Position position{from_micros(times[row]), sequences[row]};
        if (position >= range.start && position < range.end && std::ranges::contains(runs, ids.GetView(row)))
          return ids.GetString(row);
      }
    }
  }
  return std::nullopt;
}

// The start of a statement that gives rows new system columns and changes nothing else.
std::string restamping(const iceberg::Table& table) {
  const Fields& schema = table.metadata.schema;
  const auto own = std::ranges::find_if_not(schema, connectors::is_system_name, &Field::name);
  return std::format("UPDATE {0} SET {1} = {1}", table.name.text(),
                     own == schema.end() ? "..." : sql::quote_name(own->name));
}

}  // namespace

void require_stamped_rows(const iceberg::Table& table, const std::string& column,
                          std::optional<iceberg::SnapshotId> checked) {
  if (!may_have_gained_others_rows(table.metadata, checked)) return;
  const std::shared_ptr<const engine::Table> rows = connectors::query_table(table);
  if (!has_nulls_in(*rows, "$sequence") && !has_nulls_in(*rows, column)) return;
  refuse(
      "Another engine has written rows without {0} or $sequence to {1}, so the job cannot tell where they belong. To "
      "have it take them as new rows, write them again: {2} WHERE $sequence IS NULL OR {0} IS NULL",
      column, table.name.text(), restamping(table));
}

void require_no_rows_behind(const iceberg::Table& table, const std::string& column, iceberg::SnapshotId checked,
                            const ledger::Range& taken, Home& home) {
  const std::vector<std::string> runs = runs_of_other_homes(table.metadata, checked, home);
  if (runs.empty()) return;
  if (const auto run = run_within(*connectors::query_table(table), column, runs, taken)) {
    refuse(
        "Another Freshet home has written rows to {} with a {} that the job has already passed. To have it take them "
        "as new rows, write them again: {} WHERE $run_id = {}",
        table.name.text(), column, restamping(table), sql::to_sql(sql::Value{*run}));
  }
}

}  // namespace freshet::jobs

#include "connectors/lake/job_rows.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <map>
#include <set>

#include "connectors/lake/external_tables.h"
#include "connectors/lake/rewrite.h"
#include "connectors/locations.h"
#include "connectors/system_columns.h"
#include "iceberg/file_scan.h"
#include "iceberg/scan_ahead.h"

namespace freshet::connectors {
namespace {

const Field& needed(const iceberg::Table& table, SystemColumn column) {
  const Field* field = find_field(table.metadata.schema, field_of(column).name);
  if (!field) {
    refuse("The table {} has no {} column, so Freshet cannot tell which rows a job wrote, or from which file. {}",
           table.name.text(), field_of(column).name, how_to_add(table.name, column));
  }
  return *field;
}

template <class Array>
const Array& column_in(const arrow::RecordBatch& batch, SystemColumn column) {
  return static_cast<const Array&>(*batch.GetColumnByName(field_of(column).name));
}

// A job's run ids lie between its name followed by `-` and by the next character.
iceberg::Predicate runs_of(const iceberg::Table& table, const std::string& job_name) {
  const FieldId run_id = needed(table, SystemColumn::run_id).id;
  return {{run_id, iceberg::Comparison::greater, {job_name + "-"}},
          {run_id, iceberg::Comparison::less, {job_name + "."}}};
}

// What to scan for a job's rows: those of the named files, or else all.
struct JobScan {
  JobScan(const iceberg::Table& table, const std::string& job_name,
          const std::optional<std::vector<std::string>>& file_names)
      : projection{needed(table, SystemColumn::run_id)}, predicate(runs_of(table, job_name)) {
    if (!file_names) return;
    projection.push_back(needed(table, SystemColumn::file_name));
    predicate.push_back({projection[1].id, iceberg::Comparison::in, {file_names->begin(), file_names->end()}});
  }

  Fields projection;
  iceberg::Predicate predicate;
};

// Tells which rows of a batch are the job's, and from one of the files if any are named.
class RowPicker {
 public:
  RowPicker(const std::string& job_name, const std::optional<std::vector<std::string>>& file_names)
      : job_name_(job_name), picks_files_(file_names.has_value()) {
    if (file_names) file_names_.insert(file_names->begin(), file_names->end());
  }

  std::vector<bool> pick(const arrow::RecordBatch& batch) const {
    const auto& runs = column_in<arrow::StringArray>(batch, SystemColumn::run_id);
    const auto* files = picks_files_ ? &column_in<arrow::StringArray>(batch, SystemColumn::file_name) : nullptr;
    std::vector<bool> picked(batch.num_rows());
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      picked[row] = runs.IsValid(row) && job_name_in(runs.GetView(row)) == job_name_ &&
                    (!files || (files->IsValid(row) && file_names_.contains(files->GetView(row))));
    }
    return picked;
  }

 private:
  std::string_view job_name_;
  bool picks_files_;
  std::set<std::string_view> file_names_;
};

void find_picked_rows(const iceberg::Table& table, const iceberg::Predicate& predicate, Fields projection,
                      TableRows& rows, const std::function<std::vector<bool>(const arrow::RecordBatch&)>& pick) {
  projection.insert(projection.begin(), iceberg::row_position_field());
  const std::vector<iceberg::PlannedFile> files = iceberg::plan_scan(table, predicate).files;
  const iceberg::Table scanned = iceberg::scanning_ahead(table, files, projection);
  for (const iceberg::PlannedFile& planned : files) {
    RowSet& found = rows.of(planned);
    const iceberg::NextBatch next = iceberg::FileScan(scanned, planned, projection).read_all();
    while (const Batch batch = next()) {
      const std::vector<bool> picked = pick(*batch);
      const arrow::Int64Array positions(batch->column_data(0));
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        if (picked[row]) found.add(positions.Value(row));
      }
    }
  }
}

}  // namespace

std::vector<ledger::InputRecord> files_with_rows(const iceberg::Table& table, const std::string& job_name) {
  using enum SystemColumn;
  const Fields projection = {needed(table, run_id), needed(table, file_name), needed(table, file_size),
                             needed(table, file_last_modified)};
  const RowPicker picker(job_name, std::nullopt);
  std::map<std::string, ledger::InputRecord, std::less<>> by_name;
  const std::vector<iceberg::PlannedFile> files = iceberg::plan_scan(table, runs_of(table, job_name)).files;
  const iceberg::Table scanned = iceberg::scanning_ahead(table, files, projection);
  for (const iceberg::PlannedFile& planned : files) {
    const iceberg::NextBatch next = iceberg::FileScan(scanned, planned, projection).read_all();
    while (const Batch batch = next()) {
      const std::vector<bool> picked = picker.pick(*batch);
      const auto& names = column_in<arrow::StringArray>(*batch, file_name);
      const auto& sizes = column_in<arrow::Int64Array>(*batch, file_size);
      const auto& times = column_in<arrow::Int64Array>(*batch, file_last_modified);
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        if (!picked[row] || names.IsNull(row)) continue;
        auto known = by_name.find(names.GetView(row));
        if (known == by_name.end()) {
          known = by_name
                      .emplace(names.GetView(row),
                               ledger::InputRecord{.url = url_of(names.GetView(row)), .modified = Timestamp::min()})
                      .first;
        }
        ledger::InputRecord& input = known->second;
        ++input.rows;
        if (const Timestamp modified = from_micros(times.Value(row) * 1000); modified > input.modified) {
          input.modified = modified;
          input.size = sizes.Value(row);
        }
      }
    }
  }
  return {std::from_range, by_name | std::views::values};
}

void find_job_rows(const iceberg::Table& table, const std::string& job_name,
                   const std::optional<std::vector<std::string>>& file_names, TableRows& rows) {
  const auto [projection, predicate] = JobScan(table, job_name, file_names);
  const RowPicker picker(job_name, file_names);
  find_picked_rows(table, predicate, projection, rows, [&](const auto& batch) { return picker.pick(batch); });
}

void find_run_rows(const iceberg::Table& table, std::span<const RunId> runs, TableRows& rows) {
  const Field& column = needed(table, SystemColumn::run_id);
  if (runs.empty()) return;
  const std::set<std::string, std::less<>> ids(std::from_range, runs | std::views::transform(&RunId::text));
  find_picked_rows(table, {{column.id, iceberg::Comparison::in, {ids.begin(), ids.end()}}}, {column}, rows,
                   [&](const arrow::RecordBatch& batch) {
                     const auto& values = column_in<arrow::StringArray>(batch, SystemColumn::run_id);
                     std::vector<bool> picked(batch.num_rows());
                     for (int64_t row = 0; row < batch.num_rows(); ++row)
                       picked[row] = values.IsValid(row) && ids.contains(values.GetView(row));
                     return picked;
                   });
}

std::map<std::string, int64_t> count_by_run(const iceberg::Table& table, const TableRows& rows) {
  std::map<std::string, int64_t> counts;
  const Field* column = find_field(table.metadata.schema, field_of(SystemColumn::run_id).name);
  for (const auto& [planned, positions] : rows.files() | std::views::values) {
    if (!column || positions.size() == 0) continue;
    const iceberg::NextBatch next =
        iceberg::FileScan(table, planned, {*column, iceberg::row_position_field()}).read_all();
    while (const Batch batch = next()) {
      const auto& runs = column_in<arrow::StringArray>(*batch, SystemColumn::run_id);
      const auto* places = batch->column_data(1)->GetValues<int64_t>(1);
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        if (runs.IsValid(row) && positions.contains(places[row])) ++counts[runs.GetString(row)];
      }
    }
  }
  return counts;
}

void delete_job_rows(FileFamily& family, const std::string& job_name,
                     const std::optional<std::vector<std::string>>& file_names, iceberg::Change& change) {
  const iceberg::Table& table = family.table();
  const auto [projection, predicate] = JobScan(table, job_name, file_names);

  const RowPicker picker(job_name, file_names);
  std::vector<iceberg::PlannedFile> partly_deleted;
  const std::vector<iceberg::PlannedFile> files = iceberg::plan_scan(table, predicate).files;
  const iceberg::Table scanned = iceberg::scanning_ahead(table, files, projection);
  for (const iceberg::PlannedFile& planned : files) {
    bool loses_rows = false;
    bool keeps_rows = false;
    const iceberg::NextBatch next = iceberg::FileScan(scanned, planned, projection).read_all();
    while (const Batch batch = next()) {
      for (const bool picked : picker.pick(*batch)) (picked ? loses_rows : keeps_rows) = true;
    }
    if (loses_rows) change.removed.push_back(planned);
    if (loses_rows && keeps_rows) partly_deleted.push_back(planned);
  }

  const Fields& schema = table.metadata.schema;
  change.added.append_range(
      rewrite(family, partly_deleted, schema, schema, [&](const Batch& batch, DataWriter& writer) {
        const std::vector<bool> picked = picker.pick(*batch);
        for (auto kept = std::ranges::find(picked, false); kept != picked.end();) {
          const auto end = std::find(kept, picked.end(), true);
          writer.write(batch->Slice(kept - picked.begin(), end - kept));
          kept = std::find(end, picked.end(), false);
        }
      }));
  if (!change.removed.empty())
    change.operation = change.added.empty() ? iceberg::Operation::remove : iceberg::Operation::overwrite;
}

}  // namespace freshet::connectors

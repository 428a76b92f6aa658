#include "hudi/slice_scan.h"

#include <arrow/array/util.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <deque>

#include "formats/projection.h"
#include "hudi/columns.h"
#include "hudi/log_records.h"
#include "hudi/partition_path.h"
#include "iceberg/file_scan.h"

namespace freshet::hudi {
namespace {

NextBatch scan_base(const Table& table, const Slice& slice, const Fields& projection) {
  if (!slice.base) return [] { return Batch(); };
  const auto explained = [name = table.name](const auto& work) {
    try {
      return work();
    } catch (const Error& error) {
      fail(error.kind(), "In the Hudi table {}: {}", name, error.what());
    }
  };
  return [explained,
          next = explained([&] {
            return iceberg::FileScan(*table.store, slice.base->object, projection, {.ignores_ids = true}).read_all();
          })] { return explained(next); };
}

// Gives the rows of the base file that no log record beats, then those updated in part, and then the log records. Jobs
// number rows in this order, so it must not depend on the size of batches.
class Merge {
 public:
  Merge(const Table& table, const Schema& schema, const Slice& slice, Fields projection)
      : projection_(std::move(projection)),
        columns_(table, schema, projection_),
        base_ordering_(table.config.orders_only_logs ? std::vector<FieldId>() : columns_.ordering),
        logs_(table, schema, slice, columns_),
        base_(scan_base(table, slice, columns_.fields)),
        winners_(logs_.parts.size()) {}

  Batch next() {
    while (base_ || !completed_.empty() || next_part_ < winners_.size()) {
      Batch batch = base_ ? next_of_base() : completed_.empty() ? next_of_logs() : next_completed();
      if (batch && batch->num_rows() > 0) return batch;
    }
    return nullptr;
  }

 private:
  using Version = LogRecords::Version;

  // A partial update, and the row of the base file under it, if any.
  struct Overlay {
    Version top;
    int64_t base_row = -1;
  };

  Batch projected(const Batch& batch) const { return project(*batch, columns_.fields, projection_); }

  void choose(const Version& version, int64_t base_row, std::vector<Overlay>& overlays) {
    if (version.is_delete()) return;
    if (logs_.parts[version.part].has_column.empty()) return winners_[version.part].push_back(version.row);
    overlays.push_back({version, base_row});
  }

  Batch next_of_base() {
    const Batch batch = base_();
    if (!batch) return end_base(), nullptr;
    const std::shared_ptr<arrow::StringArray> keys = columns_.keys.keys(*batch, columns_.fields);
    const OrderingColumns ordering(*batch, columns_.fields, base_ordering_);
    std::vector<int64_t> kept;
    kept.reserve(batch->num_rows());
    std::vector<Overlay> overlays;
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto found = logs_.entries.find(keys->GetView(row));
      if (found != logs_.entries.end()) found->second.is_in_base = true;
      if (found == logs_.entries.end() || outranks(ordering.at(row), found->second.ordering)) {
        kept.push_back(row);
      } else {
        choose(found->second.version, row, overlays);
      }
    }
    complete(overlays, batch);
    return take_rows(projected(batch), std::move(kept));
  }

  void end_base() {
    base_ = nullptr;
    std::vector<Overlay> overlays;
    for (const auto& [key, entry] : logs_.entries) {
      if (!entry.is_in_base) choose(entry.version, -1, overlays);
    }
    std::ranges::sort(overlays, {},
                      [](const Overlay& overlay) { return std::pair(overlay.top.part, overlay.top.row); });
    complete(overlays, nullptr);
  }

  Batch next_completed() {
    Batch batch = std::move(completed_.front());
    completed_.pop_front();
    return batch;
  }

  Batch next_of_logs() {
    std::vector<int64_t>& rows = winners_[next_part_];
    std::ranges::sort(rows);
    return take_rows(projected(logs_.parts[next_part_++].rows), std::move(rows));
  }

  // Each column comes from the first version that has it.
  void complete(const std::vector<Overlay>& overlays, const Batch& base) {
    if (overlays.empty()) return;
    arrow::ArrayVector columns;
    for (int column = 0; column < std::ssize(columns_.fields); ++column) {
      const auto builder = unwrap(arrow::MakeBuilder(arrow_type(columns_.fields[column])));
      const auto lacks_column = [&](const Version* version) {
        const std::vector<bool>& present = logs_.parts[version->part].has_column;
        return !present.empty() && !present[column];
      };
      for (const Overlay& overlay : overlays) {
        const Version* version = &overlay.top;
        while (version && lacks_column(version)) version = version->next < 0 ? nullptr : &logs_.earlier[version->next];
        const Batch& from = version ? logs_.parts[version->part].rows : base;
        check(from ? builder->AppendArraySlice(arrow::ArraySpan(*from->column_data(column)),
                                               version ? version->row : overlay.base_row, 1)
                   : builder->AppendNull());
      }
      columns.push_back(unwrap(builder->Finish()));
    }
    completed_.push_back(
        projected(arrow::RecordBatch::Make(arrow_schema(columns_.fields), std::ssize(overlays), std::move(columns))));
  }

  Fields projection_;
  MergeColumns columns_;
  std::vector<FieldId> base_ordering_;
  LogRecords logs_;
  NextBatch base_;
  std::deque<Batch> completed_;
  std::vector<std::vector<int64_t>> winners_;  // The rows to give from each part of the logs.
  size_t next_part_ = 0;
};

// For a table whose writers leave the partition columns out of its files.
NextBatch with_partition_values(NextBatch next, const Fields& projection, std::map<FieldId, iceberg::Value> values) {
  return [next = std::move(next), projection, values = std::move(values)] {
    Batch batch = next();
    for (int i = 0; batch && i < batch->num_columns(); ++i) {
      const auto value = values.find(projection[i].id);
      if (value == values.end()) continue;
      const auto* text = std::get_if<std::string>(&value->second);
      const auto column =
          text ? repeated_text(*text, batch->num_rows())
               : unwrap(arrow::MakeArrayFromScalar(
                     *unwrap(arrow::MakeScalar(arrow_type(projection[i]), std::get<int64_t>(value->second))),
                     batch->num_rows()));
      batch = unwrap(batch->SetColumn(i, batch->schema()->field(i), column));
    }
    return batch;
  };
}

}  // namespace

NextBatch scan_slice(const Table& table, const Schema& schema, const Slice& slice, const Fields& projection,
                     View view) {
  const bool merges = view == View::real_time && (!slice.logs.empty() || !slice.lost_log.empty());
  NextBatch next = merges
                       ? [merge = std::make_shared<Merge>(table, schema, slice, projection)] { return merge->next(); }
                       : scan_base(table, slice, projection);
  if (!table.config.drops_partition_columns) return next;
  std::map<FieldId, iceberg::Value> values = partition_values(table.config, schema, slice.group.partition);
  const auto nulls = std::ranges::count_if(slice.group.partition | std::views::split('/'), [](const auto folder) {
    return std::string_view(folder).ends_with(kDefaultPartition);
  });
  if (std::ssize(values) + nulls < std::ssize(table.config.partition_fields))
    table.refuse_file(table.url(slice.group.partition),
                      "its writers drop the partition columns, and this path does not give their values exactly.");
  return with_partition_values(std::move(next), projection, std::move(values));
}

}  // namespace freshet::hudi

#include "connectors/lake/position_deletes.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/failpoint.h"
#include "base/parallel.h"
#include "connectors/lake/properties.h"
#include "iceberg/delete_index.h"
#include "iceberg/file_scan.h"

namespace freshet::connectors {
namespace {

// Every reader of a data file opens all its delete files.
constexpr size_t kMostDeleteFiles = 3;
constexpr int64_t kPositionsPerBatch = 4096;

iceberg::DataFile write_delete_file(FileFamily& family, const iceberg::DataFile& data,
                                    std::span<const int64_t> positions) {
  const Fields fields = {{.id = iceberg::kDeletedFileId, .name = "file_path", .required = true},
                         {.id = iceberg::kDeletedPositionId, .name = "pos", .type = Type::int64, .required = true}};
  arrow::StringBuilder builder;
  for (int64_t i = 0; i < std::min(kPositionsPerBatch, std::ssize(positions)); ++i) check(builder.Append(data.url));
  const std::shared_ptr<arrow::Array> paths = unwrap(builder.Finish());

  const auto [url, path] = family.next_file();
  ParquetWriter writer(path, fields, codec_of(family.table().metadata));
  for (int64_t first = 0; first < std::ssize(positions); first += kPositionsPerBatch) {
    const int64_t count = std::min(kPositionsPerBatch, std::ssize(positions) - first);
    const auto some = std::make_shared<arrow::Int64Array>(count, arrow::Buffer::Wrap(&positions[first], count));
    writer.write(*arrow::RecordBatch::Make(arrow_schema(fields), count, {paths->Slice(0, count), some}));
  }
  iceberg::DataFile file{.url = url,
                         .spec_id = data.spec_id,
                         .partition = data.partition,
                         .metrics = seal(writer.finish(), fields),
                         .content = iceberg::Content::position_deletes};
  file.referenced_data_file = data.url;
  // Whole, so that readers see that the file is about this data file alone.
  ColumnMetrics& bounds = *std::ranges::find(file.metrics.columns, iceberg::kDeletedFileId, &ColumnMetrics::id);
  bounds.lower = bounds.upper = data.url;

  failpoint("data.before_publish");
  family.table().store->publish(path, url);
  failpoint("data.after_publish");
  return file;
}

}  // namespace

std::vector<int64_t> dead_positions(const iceberg::Table& table, const iceberg::PlannedFile& planned) {
  std::vector<int64_t> positions = iceberg::deleted_positions(table, planned);
  std::erase_if(positions, [&](int64_t position) { return position < 0 || position >= planned.file.metrics.rows; });
  return positions;
}

void delete_rows(FileFamily& family, const TableRows& rows, size_t threads, iceberg::Change& change) {
  std::vector<const TableRows::File*> files;
  files.reserve(rows.files().size());
  for (const auto& [url, file] : rows.files()) files.push_back(&file);
  std::mutex mutex;
  parallel_for(files.size(), threads, [&](size_t i) {
    const iceberg::PlannedFile& planned = files[i]->planned;
    std::vector<int64_t> positions = files[i]->rows.positions();
    if (positions.empty()) return;

    int64_t at_most_deleted = std::ssize(positions);
    std::vector<std::string> replaced;
    for (const iceberg::DeleteFile& earlier : planned.deletes) {
      at_most_deleted += earlier.rows;
      if (!earlier.is_shared) replaced.push_back(earlier.url);
    }
    if (replaced.size() >= kMostDeleteFiles || at_most_deleted >= planned.file.metrics.rows) {
      const std::vector<int64_t> added = std::exchange(positions, {});
      std::ranges::set_union(added, dead_positions(family.table(), planned), std::back_inserter(positions));
    } else {
      replaced.clear();
    }
    if (std::ssize(positions) == planned.file.metrics.rows) {
      const std::lock_guard lock(mutex);
      change.removed.push_back(planned);
      return;
    }
    iceberg::DataFile written = write_delete_file(family, planned.file, positions);
    const std::lock_guard lock(mutex);
    change.added.push_back(std::move(written));
    change.removed_deletes.append_range(replaced);
    if (planned.sequence_number != kUncommitted) change.referenced.push_back(planned.file.url);
  });
}

}  // namespace freshet::connectors

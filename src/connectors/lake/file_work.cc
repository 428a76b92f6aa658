#include "connectors/lake/file_work.h"

#include "base/parallel.h"
#include "connectors/lake/position_deletes.h"
#include "connectors/lake/rewrite.h"
#include "connectors/lake/row_filter.h"
#include "iceberg/file_scan.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

constexpr size_t kRemoteDeleteReads = 16;

std::vector<iceberg::DataFile> copy_without(FileFamily& family, const CopyOrder& order, size_t memory) {
  const iceberg::Table& table = family.table();
  RowSet left_out(order.files[0].file.metrics.rows);
  for (const int64_t position : order.left_out) left_out.add(position);
  DataWriter writer(family, memory);
  writer.set_fields(table.metadata.schema);
  const iceberg::NextBatch next = iceberg::FileScan(table, order.files[0], table.metadata.schema).read_all();
  for (int64_t first = 0; const Batch batch = next(); first += batch->num_rows())
    writer.write(rows_where(batch, [&](int64_t row) { return !left_out.contains(first + row); }));
  return writer.publish();
}

std::vector<int64_t> count_live_rows(const iceberg::Table& table, std::span<const iceberg::PlannedFile> files) {
  std::vector<int64_t> rows(files.size());
  parallel_for(files.size(), storage::is_s3_url(files[0].file.url) ? kRemoteDeleteReads : 1,
               [&](size_t i) { rows[i] = files[i].file.metrics.rows - std::ssize(dead_positions(table, files[i])); });
  return rows;
}

}  // namespace

std::vector<Copy> OwnFileWork::copy(FileFamily& family, std::span<const CopyOrder> orders) {
  std::vector<Copy> copies(orders.size());
  const size_t lanes = std::clamp<size_t>(orders.size(), 1, threads_);
  parallel_for(orders.size(), lanes, [&](size_t i) {
    const CopyOrder& order = orders[i];
    copies[i].outputs = order.left_out.empty() ? copy_rows(family, order.files, family.table().metadata.schema,
                                                           (threads_ + lanes - 1) / lanes)
                                               : copy_without(family, order, memory_ / threads_);
    copies[i].live_rows = count_live_rows(family.table(), order.files);
  });
  return copies;
}

}  // namespace freshet::connectors

#include "connectors/lake/lake_sink.h"

#include <arrow/array.h>

#include "connectors/lake/row_filter.h"
#include "connectors/system_columns.h"

namespace freshet::connectors {

int64_t SinkFiles::rows() const {
  int64_t count = 0;
  for (const auto* files : {&stored, &deleting}) {
    for (const iceberg::DataFile& file : *files) count += file.metrics.rows;
  }
  return count;
}

void SinkFiles::add(SinkFiles other) {
  stored.append_range(other.stored | std::views::as_rvalue);
  deleting.append_range(other.deleting | std::views::as_rvalue);
  is_staged |= other.is_staged;
}

void LakeSink::set_fields(Fields fields) {
  const auto flag = std::ranges::find(fields, delete_flag());
  flag_column_ = flag == fields.end() ? -1 : static_cast<int>(flag - fields.begin());
  std::erase(fields, delete_flag());
  is_staged_ |= std::ranges::contains(fields, staging_sequence());
  deleting_.set_fields(fields);
  stored_.set_fields(std::move(fields));
}

void LakeSink::write(const Batch& batch) {
  if (flag_column_ < 0) return stored_.write(batch);
  const arrow::BooleanArray flags(batch->column_data(flag_column_));
  const Batch rows = unwrap(batch->RemoveColumn(flag_column_));
  stored_.write(rows_where(rows, [&](int64_t row) { return !flags.Value(row); }));
  deleting_.write(rows_where(rows, [&](int64_t row) { return flags.Value(row); }));
}

void LakeSink::close() {
  stored_.close();
  deleting_.close();
}

int64_t LakeSink::deliver(const std::map<FieldId, Field>& final_fields) {
  SinkFiles files = publish(final_fields);
  const int64_t rows = files.rows();
  on_delivery_(std::move(files));
  return rows;
}

SinkFiles LakeSink::publish(const std::map<FieldId, Field>& final_fields, std::vector<UnsealedParquet>* bodies) {
  return {stored_.publish(final_fields, bodies), deleting_.publish(final_fields, bodies), is_staged_};
}

}  // namespace freshet::connectors

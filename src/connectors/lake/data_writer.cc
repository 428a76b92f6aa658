#include "connectors/lake/data_writer.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/failpoint.h"
#include "base/parallel.h"
#include "connectors/lake/properties.h"
#include "iceberg/names.h"
#include "iceberg/splitter.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

constexpr int64_t kFileBytes = 512 << 20;
constexpr std::string_view kFileEnding = ".freshet.parquet";
// Syncs and uploads wait on devices, not on cores.
constexpr size_t kSyncThreads = 8;
constexpr size_t kUploadThreads = 32;
// An open column takes about a fifth of this before it has any values.
constexpr size_t kLeastColumnBytes = 4 << 10;
constexpr size_t kAlwaysOpenFiles = 16;
// Partitions whose hashes are equal never part.
constexpr size_t kMostWaits = 6;
// So many rows at once make a fair row group even if they are flushed alone.
constexpr size_t kFairRows = 256;

}  // namespace

Fields renumbered(Fields fields, const std::map<FieldId, Field>& final_fields) {
  for (Field& field : fields) {
    field.children = renumbered(std::move(field.children), final_fields);
    if (const auto found = final_fields.find(field.id); found != final_fields.end()) {
      field.id = found->second.id;
      field.name = found->second.name;
    }
  }
  return fields;
}

FileMetrics seal_and_publish(storage::ObjectStore& store, const UnsealedParquet& body, Fields fields,
                             const std::string& url) {
  FileMetrics metrics = seal(body, iceberg::sanitize_names(std::move(fields)));
  failpoint("data.before_publish");
  store.publish(body.path, url);
  failpoint("data.after_publish");
  return metrics;
}

FileFamily::FileFamily(iceberg::Table table, std::string_view name, std::filesystem::path scratch)
    : table_(std::move(table)),
      name_(name),
      prefix_(iceberg::data_file_url(table_.metadata, std::format("{}-", name))),
      scratch_(std::move(scratch)) {}

std::pair<std::string, std::filesystem::path> FileFamily::next_file() {
  const std::string url = std::format("{}{:05}{}", prefix_, count_++, kFileEnding);
  return {url, table_.store->staging_path(url, scratch_)};
}

void FileFamily::delete_all() {
  std::vector<std::string> urls;
  table_.store->list(prefix_, [&](storage::ObjectInfo object) {
    urls.push_back(std::move(object.url));
    return true;
  });
  failpoint("data.before_delete");
  table_.store->remove(urls);
  failpoint("data.after_delete");
}

bool is_own_file(const iceberg::DataFile& file) { return file.url.ends_with(kFileEnding); }

bool may_have_values(const iceberg::DataFile& file, const Field& column) {
  if (column.is_nested())
    return std::ranges::any_of(column.children, [&](const Field& child) { return may_have_values(file, child); });
  const auto metrics = std::ranges::find(file.metrics.columns, column.id, &ColumnMetrics::id);
  // Our own files list every column that they have. Those of other engines need not.
  if (metrics == file.metrics.columns.end()) return !is_own_file(file);
  return !metrics->values || metrics->values != metrics->nulls;
}

void DataWriter::set_fields(Fields fields) {
  fields_ = std::move(fields);
  if (waiting_) return waiting_->set_fields(fields_);
  for (auto file = open_.begin(); file != open_.end();) {
    ParquetWriter& writer = *file->second.writer;
    buffered_ -= writer.buffered_bytes();
    const bool goes_on = writer.add_fields(fields_);
    buffered_ += writer.buffered_bytes();
    file = goes_on ? std::next(file) : close_file(file);
  }
}

bool DataWriter::is_crowded_by(size_t partitions, int64_t rows) const {
  const size_t files = std::max(open_.size(), partitions);
  if (files <= kAlwaysOpenFiles || times_waited_ == kMostWaits || std::cmp_greater_equal(rows, partitions * kFairRows))
    return false;
  size_t columns = 0;
  for_each_field(fields_, [&](const Field& field) { columns += field.is_nested() ? 0 : 1; });
  return files * columns * kLeastColumnBytes > memory_;
}

void DataWriter::write(const Batch& batch) {
  const iceberg::PartitionSpec& spec = family_.table().metadata.default_spec();
  const iceberg::RowPartitions found = iceberg::find_partitions(batch, fields_, spec);
  if (!waiting_ && is_crowded_by(found.partitions.size(), batch->num_rows()))
    waiting_.emplace(family_.scratch(), times_waited_, fields_);
  if (waiting_) return waiting_->add(batch, found);
  const std::vector<Batch> parts = iceberg::split_rows(batch, found.of_row, found.partitions.size());
  for (const auto& [partition, rows] : std::views::zip(found.partitions, parts)) append(partition, *rows);
}

void DataWriter::append(const iceberg::Partition& partition, const arrow::RecordBatch& rows) {
  auto file = open_.find(partition);
  if (file == open_.end()) {
    auto [url, path] = family_.next_file();
    auto writer = std::make_unique<ParquetWriter>(std::move(path), fields_, codec_of(family_.table().metadata));
    file = open_.emplace(partition, OpenFile{std::move(url), std::move(writer)}).first;
  }
  ParquetWriter& writer = *file->second.writer;
  buffered_ -= writer.buffered_bytes();
  writer.write(rows);
  buffered_ += writer.buffered_bytes();
  if (writer.estimated_size() >= kFileBytes) close_file(file);
  if (buffered_ > memory_) free_memory();
}

// The largest go first, as they make the best row groups.
void DataWriter::free_memory() {
  std::vector<std::pair<size_t, ParquetWriter*>> writers;
  for (const auto& [partition, file] : open_) writers.emplace_back(file.writer->buffered_bytes(), file.writer.get());
  std::ranges::sort(writers, std::greater());
  for (const auto& [bytes, writer] : writers) {
    if (buffered_ <= memory_ / 2) return;
    writer->flush();
    buffered_ = buffered_ - bytes + writer->buffered_bytes();
  }
}

DataWriter::OpenFiles::iterator DataWriter::close_file(OpenFiles::iterator file) {
  buffered_ -= file->second.writer->buffered_bytes();
  closed_.push_back({file->second.url, file->first, file->second.writer->finish()});
  return open_.erase(file);
}

// Another writer takes the bucket's rows, with the files that were open for them.
void DataWriter::write_bucket(size_t bucket) {
  DataWriter writer(family_, std::max(memory_ - std::min(buffered_, memory_), memory_ / 2));
  writer.times_waited_ = times_waited_ + 1;
  for (auto next = open_.begin(); next != open_.end();) {
    const auto file = next++;
    if (waiting_->bucket_of(file->first) != bucket) continue;
    writer.buffered_ += file->second.writer->buffered_bytes();
    writer.open_.insert(open_.extract(file));
  }
  buffered_ -= writer.buffered_;
  waiting_->read(
      bucket, memory_ / 16, [&](const Fields& fields) { writer.set_fields(fields); },
      [&](const Batch& rows) { writer.write(rows); });
  writer.close();
  closed_.append_range(writer.closed_ | std::views::as_rvalue);
}

void DataWriter::close() {
  for (size_t bucket = 0; waiting_ && bucket < WaitingRows::kBuckets; ++bucket) write_bucket(bucket);
  waiting_.reset();
  while (!open_.empty()) close_file(open_.begin());
}

std::vector<iceberg::DataFile> DataWriter::publish(const std::map<FieldId, Field>& final_fields,
                                                   std::vector<UnsealedParquet>* bodies) {
  close();
  if (bodies) bodies->append_range(closed_ | std::views::transform(&ClosedFile::parquet));
  const iceberg::Table& table = family_.table();
  std::vector<iceberg::DataFile> files(closed_.size());
  const bool is_remote = !closed_.empty() && storage::is_s3_url(closed_[0].url);
  parallel_for(files.size(), is_remote ? kUploadThreads : kSyncThreads, [&](size_t i) {
    const ClosedFile file = std::move(closed_[i]);
    files[i] = {file.url, table.metadata.default_spec_id, file.partition,
                seal_and_publish(*table.store, file.parquet, renumbered(file.parquet.fields, final_fields), file.url)};
  });
  closed_.clear();
  return files;
}

}  // namespace freshet::connectors

#include "connectors/lake/waiting_rows.h"

#include <arrow/record_batch.h>
#include <snappy.h>
#include <xxhash.h>

#include <ranges>

#include "base/io_error.h"
#include "formats/arrow_stream.h"

namespace freshet::connectors {

WaitingRows::WaitingRows(std::filesystem::path scratch, size_t seed, Fields fields)
    : scratch_(std::move(scratch)), seed_(seed), layouts_{std::move(fields)} {
  std::error_code shown_below;
  std::filesystem::create_directories(scratch_, shown_below);
  file_ = make_unnamed_file(scratch_);
  require(file_ != nullptr);
}

void WaitingRows::require(bool succeeded) const {
  if (!succeeded) refuse_io("keep rows in", scratch_);
}

size_t WaitingRows::bucket_of(const iceberg::Partition& partition) const {
  const size_t hash = iceberg::PartitionHash()(partition);
  return XXH3_64bits_withSeed(&hash, sizeof hash, seed_) % kBuckets;
}

void WaitingRows::add(const Batch& batch, const iceberg::RowPartitions& found) {
  if (found.partitions.size() == 1) return store(bucket_of(found.partitions[0]), batch);
  std::vector<size_t> buckets;
  buckets.reserve(found.partitions.size());
  for (const iceberg::Partition& partition : found.partitions) buckets.push_back(bucket_of(partition));
  std::vector<size_t> bucket_of_row = found.of_row;
  for (size_t& group : bucket_of_row) group = buckets[group];
  const std::vector<Batch> parts = iceberg::split_rows(batch, bucket_of_row, kBuckets);
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) store(bucket, parts[bucket]);
}

void WaitingRows::store(size_t bucket, const Batch& batch) {
  if (batch->num_rows() == 0) return;
  // Arrow gives nulls as much room as values, so sparse rows would take many times the size of their input.
  const std::string bytes = to_arrow_stream(*batch);
  std::string stored;
  snappy::Compress(bytes.data(), bytes.size(), &stored);
  require(std::fwrite(stored.data(), 1, stored.size(), file_.get()) == stored.size());
  buckets_[bucket].push_back({layouts_.size() - 1, size_, stored.size()});
  size_ += std::ssize(stored);
}

std::string WaitingRows::load(const Piece& piece) {
  std::string stored(piece.bytes, '\0');
  require(std::fseek(file_.get(), piece.offset, SEEK_SET) == 0);
  require(std::fread(stored.data(), 1, stored.size(), file_.get()) == stored.size());
  std::string bytes;
  if (!snappy::Uncompress(stored.data(), stored.size(), &bytes)) refuse_io("read rows from", scratch_, EIO);
  return bytes;
}

void WaitingRows::read(size_t bucket, size_t batch_bytes, const std::function<void(const Fields&)>& on_fields,
                       const std::function<void(const Batch&)>& on_rows) {
  const auto have_one_layout = [](const Piece& a, const Piece& b) { return a.layout == b.layout; };
  for (const auto pieces : buckets_[bucket] | std::views::chunk_by(have_one_layout)) {
    on_fields(layouts_[pieces[0].layout]);
    for (auto piece = pieces.begin(); piece != pieces.end();) {
      std::vector<Batch> batches;
      for (size_t held = 0; held <= batch_bytes && piece != pieces.end(); ++piece) {
        std::string bytes = load(*piece);
        held += bytes.size();
        batches.append_range(from_arrow_stream(std::move(bytes)));
      }
      on_rows(unwrap(arrow::ConcatenateRecordBatches(batches)));
    }
  }
}

}  // namespace freshet::connectors

// Keeps rows in a scratch file, in buckets that each hold all the rows of some partitions. For one thread.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <vector>

#include "base/unnamed_file.h"
#include "formats/arrow_schema.h"
#include "iceberg/splitter.h"

namespace freshet::connectors {

class WaitingRows {
 public:
  static constexpr size_t kBuckets = 16;

  // Partitions that share a bucket under one `seed` are spread under another.
  WaitingRows(std::filesystem::path scratch, size_t seed, Fields fields);

  size_t bucket_of(const iceberg::Partition& partition) const;
  void set_fields(Fields fields) { layouts_.push_back(std::move(fields)); }
  void add(const Batch& batch, const iceberg::RowPartitions& found);

  // Gives a bucket's rows in the order in which they came, with their fields before the first and at each change.
  // Batches are joined up to about `batch_bytes`.
  void read(size_t bucket, size_t batch_bytes, const std::function<void(const Fields&)>& on_fields,
            const std::function<void(const Batch&)>& on_rows);

 private:
  struct Piece {
    size_t layout;
    int64_t offset;
    size_t bytes;
  };

  void store(size_t bucket, const Batch& batch);
  std::string load(const Piece& piece);
  void require(bool succeeded) const;

  std::filesystem::path scratch_;
  size_t seed_;
  UnnamedFile file_{nullptr, std::fclose};
  int64_t size_ = 0;
  std::vector<Fields> layouts_;
  std::array<std::vector<Piece>, kBuckets> buckets_;
};

}  // namespace freshet::connectors

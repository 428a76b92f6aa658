// Divides rows among partitions. Thread-safe.
#pragma once

#include <span>
#include <vector>

#include "formats/arrow_schema.h"
#include "iceberg/partition.h"

namespace freshet::iceberg {

struct PartitionRows {
  Partition partition;
  Batch rows;
};

// `batch` has the schema `arrow_schema(fields)`. Source columns are found by id, and one that `fields` lacks is null.
// Groups come in order of first appearance, and rows keep their order within a group. When each partition's rows are
// adjacent, as when there is only one, nothing is copied; otherwise the groups are slices of a single copy.
std::vector<PartitionRows> split_by_partition(const Batch& batch, std::span<const Field> fields,
                                              const PartitionSpec& spec);

// The two steps of that, for callers that group the partitions further.
struct RowPartitions {
  std::vector<Partition> partitions;
  std::vector<size_t> of_row;  // Indexes `partitions`. Empty if no partition field varies.
};
RowPartitions find_partitions(const Batch& batch, std::span<const Field> fields, const PartitionSpec& spec);
// A group without rows has an empty batch.
std::vector<Batch> split_rows(const Batch& batch, std::span<const size_t> group_of_row, size_t groups);

}  // namespace freshet::iceberg

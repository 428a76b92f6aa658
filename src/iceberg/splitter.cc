#include "iceberg/splitter.h"

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>
#include <unordered_map>

namespace freshet::iceberg {
namespace {

// The column behind one partition field.
class Source {
 public:
  Source(const arrow::RecordBatch& batch, std::span<const Field> fields, const PartitionField& field)
      : transform_(field.transform) {
    for (const Field* step : record_path(fields, field.source)) {
      const auto index = static_cast<int>(step - fields.data());
      array_ = array_ ? unwrap(static_cast<const arrow::StructArray&>(*array_).GetFlattenedField(index))
                      : batch.column(index);
      type_ = step->type;
      fields = step->children;
    }
  }

  // Compares the column with itself one row on, which is a memcmp for most types.
  bool is_constant() const {
    const auto exact = arrow::EqualOptions().signed_zeros_equal(false);
    return !array_ || array_->RangeEquals(*array_, 0, array_->length() - 1, 1, exact);
  }

  Value partition_value(int64_t row) const {
    Value value = array_ && array_->IsValid(row) ? value_at(row) : Value();
    return transform_.kind == TransformKind::identity ? std::move(value) : apply_transform(transform_, type_, value);
  }

 private:
  template <class T>
  T number_at(int64_t row) const {
    T number;
    std::memcpy(&number, array_->data()->buffers[1]->data() + (array_->offset() + row) * sizeof(T), sizeof(T));
    return number;
  }

  Value value_at(int64_t row) const {
    const auto real = [](double number) {
      return Real{std::isnan(number) ? std::numeric_limits<double>::quiet_NaN() : number};
    };
    switch (type_) {
      case Type::boolean:
        return int64_t{static_cast<const arrow::BooleanArray&>(*array_).Value(row)};
      case Type::int32:
      case Type::date:
        return int64_t{number_at<int32_t>(row)};
      case Type::float32:
        return real(number_at<float>(row));
      case Type::float64:
        return real(number_at<double>(row));
      case Type::decimal:
        return number_at<Int128>(row);
      case Type::string:
      case Type::binary:
        return static_cast<const arrow::BinaryArray&>(*array_).GetString(row);
      case Type::uuid:
      case Type::fixed:
        return static_cast<const arrow::FixedSizeBinaryArray&>(*array_).GetString(row);
      default:
        return number_at<int64_t>(row);
    }
  }

  Transform transform_;
  Type type_{};
  std::shared_ptr<arrow::Array> array_;
};

// A counting sort, so one copy serves any number of groups.
Batch sort_by_group(const Batch& batch, std::span<const size_t> group_of_row, std::vector<int64_t> next_place) {
  std::vector<int64_t> order(group_of_row.size());
  for (int64_t row = 0; row < batch->num_rows(); ++row) order[next_place[group_of_row[row]]++] = row;
  const auto indices =
      std::make_shared<arrow::Int64Array>(batch->num_rows(), arrow::Buffer::FromVector(std::move(order)));
  return unwrap(arrow::compute::Take(batch, indices, arrow::compute::TakeOptions::NoBoundsCheck())).record_batch();
}

}  // namespace

RowPartitions find_partitions(const Batch& batch, std::span<const Field> fields, const PartitionSpec& spec) {
  if (batch->num_rows() == 0) return {};
  Partition partition;
  std::vector<std::pair<size_t, Source>> varying;
  for (const PartitionField& field : spec.fields) {
    Source source(*batch, fields, field);
    partition.push_back(source.partition_value(0));
    if (!source.is_constant()) varying.emplace_back(partition.size() - 1, std::move(source));
  }
  RowPartitions found{{partition}};
  if (varying.empty()) return found;

  std::unordered_map<Partition, size_t, PartitionHash> group_of{{partition, 0}};
  found.of_row.resize(batch->num_rows());
  size_t group = 0;
  for (int64_t row = 0; row < batch->num_rows(); ++row) {
    for (const auto& [index, source] : varying) partition[index] = source.partition_value(row);
    if (partition != found.partitions[group]) {
      group = group_of.try_emplace(partition, found.partitions.size()).first->second;
      if (group == found.partitions.size()) found.partitions.push_back(partition);
    }
    found.of_row[row] = group;
  }
  return found;
}

std::vector<Batch> split_rows(const Batch& batch, std::span<const size_t> group_of_row, size_t groups) {
  if (groups == 1) return {batch};
  std::vector<int64_t> starts(groups + 1);
  for (const size_t group : group_of_row) ++starts[group + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Batch sorted = std::ranges::is_sorted(group_of_row) ? batch : sort_by_group(batch, group_of_row, starts);
  std::vector<Batch> parts;
  parts.reserve(groups);
  for (size_t i = 0; i < groups; ++i) parts.push_back(sorted->Slice(starts[i], starts[i + 1] - starts[i]));
  return parts;
}

std::vector<PartitionRows> split_by_partition(const Batch& batch, std::span<const Field> fields,
                                              const PartitionSpec& spec) {
  RowPartitions found = find_partitions(batch, fields, spec);
  const size_t count = found.partitions.size();
  const std::vector<Batch> parts = split_rows(batch, found.of_row, count);
  std::vector<PartitionRows> groups;
  groups.reserve(count);
  for (size_t i = 0; i < count; ++i) groups.push_back({std::move(found.partitions[i]), parts[i]});
  return groups;
}

}  // namespace freshet::iceberg

// Reads the keys of data files, on many threads, and says which files may hold given keys.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "connectors/keys/key_map.h"
#include "formats/arrow_schema.h"
#include "iceberg/scan.h"

namespace freshet::connectors {

// Some live rows of one file.
struct KeyBatch {
  size_t file = 0;  // Its index among those being read.
  std::span<const RowKey> keys;
  const int64_t* positions = nullptr;  // In the file, by `RowKey::row`.
  arrow::ArrayVector others;           // The other columns that were asked for.
  int64_t keyless_rows = 0;            // With a null in the key, whatever the range.
};

class KeyReader {
 public:
  // Up to so many keys, `narrow` leaves files out.
  static constexpr size_t kMostListedKeys = 2000;

  // `key` names primitive fields that are in no list or map. `sought` are the files whose keys are to be found in
  // others. With `by_partition`, a key includes the partition that its row has, or would have, under their spec.
  KeyReader(const iceberg::Table& table, std::vector<FieldId> key, std::span<const iceberg::PlannedFile> sought,
            bool by_partition, size_t threads);

  // What holds for each row that has a key of the sought files.
  const iceberg::Predicate& bounds() const { return bounds_; }
  // False if the file's partition rules out such a row.
  bool is_in_scope(const iceberg::DataFile& file) const;

  // Those of the files that may hold one of the map's keys.
  template <class Value>
  std::vector<iceberg::PlannedFile> narrow(std::vector<iceberg::PlannedFile> files, KeyMap<Value>& map) const {
    if (map.size() > kMostListedKeys) return files;
    std::vector<std::string_view> keys;
    map.for_each(1, [&](std::string_view key, const Value&) { keys.push_back(key); });
    return holding_any(std::move(files), keys);
  }

  // `consume` is called on several threads at once.
  void read(std::span<const iceberg::PlannedFile> files, std::span<const FieldId> others, HashRange range,
            const std::function<void(const KeyBatch&)>& consume) const;

 private:
  class FileKeys;

  std::vector<iceberg::PlannedFile> holding_any(std::vector<iceberg::PlannedFile> files,
                                                std::span<const std::string_view> keys) const;

  const iceberg::Table& table_;
  std::vector<FieldId> key_;
  size_t threads_;
  const iceberg::PartitionSpec* spec_ = nullptr;  // Null unless the key includes the partition.
  std::map<iceberg::Partition, uint32_t> partitions_;
  iceberg::Predicate bounds_;
};

}  // namespace freshet::connectors

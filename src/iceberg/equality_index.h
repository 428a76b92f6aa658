// Matches equality delete files to data files, by partition, sequence number and the bounds of their keys.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "iceberg/manifest.h"
#include "iceberg/scan.h"

namespace freshet::iceberg {

class KeyColumns;

class EqualityIndex {
 public:
  EqualityIndex() = default;
  EqualityIndex(const Table& table, std::vector<ManifestEntry> deletes);

  // Thread-safe.
  EqualityDeletes deletes_for(const ManifestEntry& data) const;
  // Adds the URLs of those that apply to the data file, unless an earlier call has.
  void collect_urls_for(const ManifestEntry& data, std::set<std::string>& urls);

 private:
  // What a file's metrics say of one key column. A null bound is unknown.
  struct ValueRange {
    Value lower;
    Value upper;
    bool may_have_null = true;
    bool only_null = false;
  };
  using KeyRange = std::vector<ValueRange>;

  struct Member {
    std::shared_ptr<const DataFile> file;
    int64_t sequence_number = 0;
    KeyRange range;
    bool is_collected = false;

    bool applies_to(const ManifestEntry& data, const KeyRange& data_range) const;
  };
  struct Set {
    std::shared_ptr<const DeletedKeys> keys;
    std::vector<Member> members;  // Newest first.
  };
  // The files of one scope that have the same key columns.
  struct Group {
    std::shared_ptr<const KeyColumns> columns;
    std::vector<Set> sets;
  };
  // A spec and a partition under it, or nothing for the whole table.
  using Scope = std::optional<std::pair<int32_t, Partition>>;

  static KeyRange range_of(const DataFile& file, const KeyColumns& columns);
  // Calls `visit(set, range of the data file's keys)` for each set in the data file's scopes.
  void for_each_set(this auto& self, const ManifestEntry& data, const auto& visit);

  std::map<Scope, std::vector<Group>> groups_;
};

}  // namespace freshet::iceberg

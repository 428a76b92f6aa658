// Which files hold a table's rows. Storage is listed: the metadata table is never needed to read.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "hudi/commit_metadata.h"

namespace freshet::hudi {

constexpr std::string_view kPartitionMarker = ".hoodie_partition_metadata";

// A listing throws this if the table lacks a base file of its recent commits.
class BaseFileLost : public Error {
 public:
  explicit BaseFileLost(const std::string& message) : Error(ErrorKind::user, message) {}
};

struct DataFile {
  storage::ObjectInfo object;
  std::string file_id;
  // Of its write; but for a log of version 6, the base instant of its slice.
  std::string instant;
  int log_version = 0;  // 0 for a base file.
  std::string token;

  std::string name() const { return object.url.substr(object.url.rfind('/') + 1); }
};

// Nothing if its name is not that of a base file or a log.
std::optional<DataFile> data_file_of(storage::ObjectInfo object);

std::string log_file_name(std::string_view file_id, std::string_view instant, int version, std::string_view token);

// All that makes up the rows of one file group now.
struct Slice {
  FileGroupId group;
  std::optional<DataFile> base;
  std::vector<DataFile> logs;  // In the order in which they apply. In version 6 their blocks may be uncommitted.

  // The slice that a new log joins. It is later than `base` while a compaction is pending.
  std::string base_instant;
  int last_log_version = 0;  // Among the logs that are named after that instant, committed or not.
  bool awaits_compaction = false;

  std::string lost_log;  // The URL of one that a commit wrote, and that is gone or shorter.
};

// Given a folder relative to the table, which need not be a partition itself, says whether it may hold wanted ones.
using FolderFilter = std::function<bool(const std::string& folder)>;

// Sorted by group.
std::vector<Slice> list_slices(const Table& table, const FolderFilter& may_match = {});

// The same for just these partitions, which need not exist.
std::vector<Slice> list_slices_in(const Table& table, const std::vector<std::string>& partitions);

}  // namespace freshet::hudi

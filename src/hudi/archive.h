// The writes that Hudi has moved out of the active timeline.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "hudi/commit_metadata.h"

namespace freshet::hudi {

// When each completed, by its requested time. Empty in version 6, which does not say.
std::map<std::string, std::string> archived_completion_times(const Table& table);

bool has_archive(const Table& table);

// The requested times of those from `first` on. Older archive files are not read.
std::set<std::string> archived_writes_from(const Table& table, const std::string& first);

struct ArchivedValue {
  std::string time;  // Of its write.
  std::string value;
};

// What the archived writes say under this key of their extra metadata: from each archive file that has any, the one
// value that `rank` puts highest. What a file gave is remembered. Thread-safe.
std::vector<ArchivedValue> archived_values(const Table& table, const std::string& key,
                                           const std::function<int64_t(const std::string&)>& rank);

}  // namespace freshet::hudi

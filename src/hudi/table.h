// One version of a Hudi table: its properties and timeline. Values are never changed in place, so threads may share
// them. docs/hudi.md says what is supported.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "hudi/config.h"
#include "hudi/timeline.h"
#include "storage/object_store.h"

namespace freshet::hudi {

struct Table {
  std::string name;  // For messages.
  std::string base;  // Its folder's URL, with no final slash.
  std::shared_ptr<storage::ObjectStore> store;
  Config config;
  Timeline timeline;

  // Joins the parts that are not empty, such as a partition and a file's name.
  std::string url(std::string_view folder, std::string_view file = "") const;
  std::string timeline_url(std::string_view file) const { return url(config.timeline_folder(), file); }

  // `Cannot read <file> of the Hudi table <name>: <cause>`
  std::string unreadable(std::string_view file_url, std::string_view cause) const;
  [[noreturn]] void refuse_file(std::string_view file_url, std::string_view cause) const;
};

bool is_table(storage::ObjectStore& store, const std::string& base);

// Reads the properties and lists the timeline. Nothing if no table is there.
std::optional<Table> open_table(std::shared_ptr<storage::ObjectStore> store, std::string base, std::string name);

// The same table as it is now. Refuses one that is gone.
Table reload(const Table& table);

}  // namespace freshet::hudi

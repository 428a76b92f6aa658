// Tables that a metadata sync keeps over the files of a Hudi table. Nothing else may change them.
#pragma once

#include <string_view>

#include "base/error.h"
#include "iceberg/table.h"

namespace freshet::iceberg {

// The Hudi table's folder.
constexpr std::string_view kSyncedFromProperty = "freshet.synced-from";
// Every commit of the sync sets it, and `commit` refuses any that does not.
constexpr std::string_view kSyncMarkProperty = "freshet.sync-mark";

inline void require_not_synced(const Table& table) {
  const std::optional<std::string> source = table.metadata.property(kSyncedFromProperty);
  if (!source) return;
  refuse(
      "{} is synced from the Hudi table at {}, for readers only. By the single-format rule, all writers of a table "
      "must use one format, so change the Hudi table instead.",
      table.name.text(), *source);
}

}  // namespace freshet::iceberg

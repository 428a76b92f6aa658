// How the Hudi tables of an observed lake or a Glue catalog are locked.
#pragma once

#include <string>
#include <vector>

#include "connectors/connections.h"
#include "hudi/locks/lock.h"
#include "hudi/table.h"

namespace freshet::connectors {

struct LockSetup {
  std::string catalog;  // For messages.
  sql::Options options;
  std::string storage_connection;  // Empty for local tables, and for S3's default credentials.
  Connections* connections = nullptr;
};

// Contacts nothing. Refuses, and says what to do, if there is no LOCK_PROVIDER or it cannot serve this table.
hudi::TakeLock table_lock(const LockSetup& setup, const hudi::Table& table);

// The `key=value` settings with which Hudi's own writers take the same lock. Empty if they cannot.
std::vector<std::string> lock_settings_for_writers(const LockSetup& setup, const hudi::Table& table);

}  // namespace freshet::connectors

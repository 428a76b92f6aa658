// The options by which a catalog names the lock of its Hudi tables.
#pragma once

#include <string>

#include "hudi/locks/zookeeper_lock.h"
#include "sql/options.h"

namespace freshet::connectors {

// LOCK_PROVIDER and the other LOCK_ options. All can be altered.
const sql::OptionTable& lock_options();

// Checks those that go together. Reads no secret and contacts nothing.
void check_lock_options(const sql::Options& options);

// Both refuse a malformed value.
hudi::ZooKeeperAddress zookeeper_address(const sql::Options& options);
std::string zookeeper_base_path(const sql::Options& options);

}  // namespace freshet::connectors

// Connections: their kinds and options, and the clients made from their stored definitions. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "connectors/connection_kind.h"
#include "ledger/ledger.h"
#include "sql/options.h"
#include "sql/statement.h"
#include "storage/object_store.h"
#include "storage/s3_store.h"

namespace freshet::connectors {

std::span<const ConnectionKind> connection_kinds();
// Refuses an unknown kind.
const ConnectionKind& connection_kind(const std::string& name);

// Checks each option, and those that go together. Reads no secret and contacts nothing.
sql::Options check_options(const sql::ConnectionDefinition& connection, const sql::Location& location = {});

class Connections {
 public:
  explicit Connections(const ledger::Ledger& ledger) : ledger_(ledger) {}

  // Refuses an unknown name, and suggests a near one.
  sql::ConnectionDefinition definition(const std::string& name) const;
  // Also refuses one of another kind.
  sql::ConnectionDefinition definition(const std::string& name, const std::string& kind) const;
  // The checked options of such a connection, from which secrets can be read.
  sql::Options options_of(const std::string& name, const std::string& kind) const;
  std::vector<sql::ConnectionDefinition> all() const;

  // The store for `url`, reached through this S3 connection. With no connection, S3 uses the default credentials.
  std::shared_ptr<storage::ObjectStore> store(const std::string& connection, const std::string& url);

  // The options of an S3 connection, or the defaults if none is named.
  storage::S3Options s3_options_of(const std::string& connection) const;

  // Refuses a connection of another sort. Contacts nothing.
  std::unique_ptr<Database> database(const std::string& connection) const;

 private:
  const ledger::Ledger& ledger_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<storage::ObjectStore>> stores_by_definition_;
};

}  // namespace freshet::connectors

// The catalogs of a home, and the tables in them. Thread-safe.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "connectors/connections.h"
#include "connectors/lake/table_definition.h"
#include "connectors/target.h"
#include "iceberg/catalog.h"
#include "ledger/ledger.h"
#include "sql/options.h"
#include "sql/statement.h"

namespace freshet::connectors {

// One version of a table, for a process that cannot reach the embedded catalog and must see no other version.
struct LentTable {
  iceberg::TableName name;
  std::string metadata_url;
  std::string metadata;  // Empty for a Hudi table, which is read as it stands.
  Fields schema;
  std::optional<iceberg::SnapshotId> snapshot;
  std::string storage_connection;
};

class Lake {
 public:
  // In a dry run nothing on disk or in S3 changes.
  Lake(const std::filesystem::path& home, ledger::Ledger& ledger, Connections& connections, bool dry_run);

  // `lake`, and then the connections that are catalogs.
  std::vector<std::string> catalog_names() const;
  std::vector<std::string> observed_lakes() const;

  // As its connection is defined now. It lives as long as this object. Refuses an unknown name.
  iceberg::Catalog& catalog(const std::string& name);
  iceberg::Catalog& catalog_of(const iceberg::TableName& table) { return catalog(table.catalog); }

  bool exists(const iceberg::TableName& name) { return borrowed_.contains(name) || catalog_of(name).exists(name); }
  std::optional<iceberg::Table> find(const iceberg::TableName& name);

  // A name of two parts that `lake` lacks gains the observed lake that has it, if there is one. Refuses if several do.
  sql::Path bind(const sql::Path& name);

  // Refuses a table that does not exist, and suggests a near name.
  iceberg::Table load(const iceberg::TableName& name);

  // What the table was created and altered with. Nothing if it does not exist, or another engine made it.
  std::optional<sql::TableDefinition> definition(const iceberg::TableName& name);

  // Whether this home created the table, under this name. The writers of any other do not respect this ledger's seals.
  bool is_own(const iceberg::Table& table) const;

  // The definitions in the ledger. A table may have been dropped by another engine since.
  std::vector<sql::TableDefinition> stored_definitions() const;

  // The name under which the ledger keeps that definition.
  static std::string ledger_key(const iceberg::TableName& name);

  // These take resolved definitions. `alter` applies the options alone.
  void create(const sql::TableDefinition& table, const iceberg::Properties& own_properties = {});
  void alter(const sql::TableDefinition& table);
  void drop(const iceberg::TableName& name, iceberg::DropFiles files);

  // Creates the table if it is missing, and gives it what it lacks. Only a table of ours gains system columns.
  void provide(const iceberg::TableName& name, const Declaration& declaration);

  // `scratch` is a folder for files on their way to S3. `match_key` is as for `lake_target`.
  std::unique_ptr<Target> target(const iceberg::TableName& name, const std::string& job_name,
                                 const std::filesystem::path& scratch, std::vector<std::string> match_key = {});

  LentTable lend(const iceberg::Table& table) const;
  // `exists`, `find` and `load` give it too, until all are returned. Call these two while no other thread uses the
  // lake.
  iceberg::Table borrow(const LentTable& lent);
  void return_borrowed() { borrowed_.clear(); }

 private:
  std::optional<sql::TableDefinition> stored_definition(const iceberg::TableName& name) const;
  std::string storage_connection_of(const iceberg::TableName& name) const;

  ledger::Ledger& ledger_;
  Connections& connections_;
  bool dry_run_;
  std::shared_ptr<iceberg::Catalog> embedded_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<iceberg::Catalog>> catalogs_by_definition_;
  std::map<iceberg::TableName, iceberg::Table> borrowed_;
  std::map<std::string, std::shared_ptr<storage::ObjectStore>> stores_by_uuid_;  // Of borrowed tables.
};

}  // namespace freshet::connectors

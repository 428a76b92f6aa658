#include "connectors/lake/lake.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "connectors/aws_options.h"
#include "connectors/hudi/hudi_definition.h"
#include "connectors/hudi/observed_lake.h"
#include "connectors/lake/declared_columns.h"
#include "connectors/lake/external_tables.h"
#include "connectors/lake/lake_target.h"
#include "connectors/option_values.h"
#include "connectors/system_columns.h"
#include "iceberg/case_blind_catalog.h"
#include "iceberg/commit.h"
#include "iceberg/dry_run_catalog.h"
#include "iceberg/sql_catalog.h"
#include "iceberg/synced.h"
#include "sql/parser.h"
#include "sql/printer.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

using ledger::ObjectKind;

// A synced table is reached as its Hudi table is. Empty for any other.
std::string storage_connection_of_synced(const ledger::Ledger& ledger, const Connections& connections,
                                         const iceberg::TableName& name) {
  for (const ledger::JobRecord& job : ledger.jobs()) {
    if (!job.sql.starts_with("CREATE METADATA SYNC ")) continue;
    const auto sync = sql::parse_definition<sql::JobDefinition>(job.sql);
    if (sync.target != full_name(name)) continue;
    const sql::Options options = check_options(connections.definition(sync.synced_table[0]));
    for (const char* option : {"STORAGE_CONNECTION", "DEFAULT_STORAGE_CONNECTION"}) {
      if (options.table().find(option) && options.has(option)) return options.identifier(option);
    }
  }
  return "";
}

void require_plain_rows(const iceberg::TableName& name, const Declaration& declaration) {
  for (const SystemColumn column :
       {SystemColumn::operation, SystemColumn::is_delete, SystemColumn::log_position, SystemColumn::raw_data}) {
    if (find_field(declaration.system_columns, field_of(column).name))
      refuse("The job needs the system column {}, and the Hudi table {} can have none.", field_of(column).name,
             name.text());
  }
}

}  // namespace

Lake::Lake(const std::filesystem::path& home, ledger::Ledger& ledger, Connections& connections, bool dry_run)
    : ledger_(ledger), connections_(connections), dry_run_(dry_run) {
  const auto stores = [this](const iceberg::TableName& name, const std::string& url) {
    return connections_.store(storage_connection_of(name), url);
  };
  embedded_ = iceberg::case_blind_catalog(iceberg::open_sql_catalog({.file = home / "catalog.db",
                                                                     .warehouse = storage::file_url(home / "warehouse"),
                                                                     .stores = stores,
                                                                     .dry_run = dry_run}));
}

std::vector<std::string> Lake::catalog_names() const {
  std::vector names{std::string(kLakeCatalog)};
  for (const sql::ConnectionDefinition& connection : connections_.all()) {
    if (connection_kind(connection.kind).open_catalog) names.push_back(connection.name);
  }
  return names;
}

std::vector<std::string> Lake::observed_lakes() const {
  std::vector<std::string> names;
  for (const sql::ConnectionDefinition& connection : connections_.all()) {
    if (connection.kind == sql::kObservedLake) names.push_back(connection.name);
  }
  return names;
}

sql::Path Lake::bind(const sql::Path& name) {
  if (name.size() != 2) return name;
  iceberg::TableName table = lake_table_name(name);
  std::vector<std::string> lakes = observed_lakes();
  if (lakes.empty() || exists(table) || exists({table.database, table.table + "__view"})) return name;
  std::erase_if(lakes, [&](const std::string& lake) { return !exists({table.database, table.table, lake}); });
  if (lakes.size() > 1) {
    refuse("The observed lakes {} each have a table {}. Say which, as in {}.{}.", join(lakes, " and "), table.text(),
           lakes[0], table.text());
  }
  return lakes.empty() ? name : sql::Path{lakes[0], table.database, table.table};
}

iceberg::Catalog& Lake::catalog(const std::string& name) {
  if (name == kLakeCatalog) return *embedded_;
  if (const std::vector<std::string> names = catalog_names(); !std::ranges::contains(names, name)) {
    const std::string suggestion = did_you_mean(name, names);
    refuse("There is no catalog named {}.{}", name,
           suggestion.empty() ? std::format(" The embedded one is {}.", kLakeCatalog) : suggestion);
  }
  const sql::ConnectionDefinition connection = connections_.definition(name);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<iceberg::Catalog>& catalog = catalogs_by_definition_[sql::to_sql(connection)];
  if (!catalog) {
    catalog = connection_kind(connection.kind)
                  .open_catalog({name, with_secrets(check_options(connection)), connections_,
                                 [this](const iceberg::TableName& table) { return storage_connection_of(table); }});
    if (dry_run_) catalog = iceberg::dry_run_catalog(catalog);
  }
  return *catalog;
}

LentTable Lake::lend(const iceberg::Table& table) const {
  return {table.name,
          table.metadata_url,
          table.foreign ? "" : iceberg::to_json_text(table.metadata),
          table.metadata.schema,
          table.metadata.current_snapshot_id,
          storage_connection_of(table.name)};
}

iceberg::Table Lake::borrow(const LentTable& lent) {
  if (lent.metadata.empty()) return load(lent.name);
  iceberg::Table table{lent.name, lent.metadata_url, iceberg::parse_metadata(lent.metadata, lent.metadata_url)};
  table.metadata.schema = lent.schema;
  table.metadata.current_snapshot_id = lent.snapshot;
  std::shared_ptr<storage::ObjectStore>& store = stores_by_uuid_[table.metadata.uuid];
  // Another catalog may hand out credentials of its own.
  if (!store) {
    store = lent.name.catalog == kLakeCatalog ? connections_.store(lent.storage_connection, lent.metadata_url)
                                              : catalog_of(lent.name).load(lent.name).store;
  }
  table.store = store;
  borrowed_.try_emplace(lent.name, table);
  return table;
}

std::optional<iceberg::Table> Lake::find(const iceberg::TableName& name) {
  const auto borrowed = borrowed_.find(name);
  return borrowed == borrowed_.end() ? catalog_of(name).find(name) : borrowed->second;
}

iceberg::Table Lake::load(const iceberg::TableName& name) {
  if (std::optional<iceberg::Table> table = find(name)) return std::move(*table);
  iceberg::Catalog& owner = catalog_of(name);
  std::vector<std::string> names;
  try {
    // A shared catalog can have thousands of databases.
    for (const std::string& database : name.catalog == kLakeCatalog ? owner.databases() : std::vector{name.database}) {
      for (const std::string& table : owner.tables(database))
        names.push_back(iceberg::TableName{database, table, name.catalog}.text());
    }
  } catch (const Error& error) {
    log_info(std::format("No table can be suggested. {}", error.what()));
  }
  refuse("There is no table named {}.{}", name.text(), did_you_mean(name.text(), names));
}

std::string Lake::storage_connection_of(const iceberg::TableName& name) const {
  const std::optional<sql::TableDefinition> stored = stored_definition(name);
  if (!stored && name.catalog == kLakeCatalog) return storage_connection_of_synced(ledger_, connections_, name);
  return identifier_option(options_of(stored.value_or(sql::TableDefinition{})), "STORAGE_CONNECTION");
}

std::vector<sql::TableDefinition> Lake::stored_definitions() const {
  const auto parse = [](const ledger::Definition& stored) {
    return sql::parse_definition<sql::TableDefinition>(stored.sql);
  };
  return {std::from_range, ledger_.list(ObjectKind::table) | std::views::transform(parse)};
}

std::optional<sql::TableDefinition> Lake::stored_definition(const iceberg::TableName& name) const {
  return ledger_.find(ObjectKind::table, ledger_key(name)).transform([](const ledger::Definition& stored) {
    return sql::parse_definition<sql::TableDefinition>(stored.sql);
  });
}

std::optional<sql::TableDefinition> Lake::definition(const iceberg::TableName& name) {
  std::optional<sql::TableDefinition> stored = stored_definition(name);
  return stored && exists(name) ? std::move(stored) : std::nullopt;
}

bool Lake::is_own(const iceberg::Table& table) const {
  return !is_external(table.metadata) && (table.name.catalog == kLakeCatalog || stored_definition(table.name));
}

std::string Lake::ledger_key(const iceberg::TableName& name) {
  return sql::to_sql(name.catalog == kLakeCatalog ? sql::Path{name.database, name.table} : full_name(name));
}

void Lake::create(const sql::TableDefinition& table, const iceberg::Properties& own_properties) {
  const iceberg::TableName name = lake_table_name(table.name);
  if (std::ranges::contains(observed_lakes(), name.catalog)) {
    if (!own_properties.empty())
      refuse("{} is an observed lake. Make the table with CREATE HUDI TABLE, and then INSERT into it.", name.catalog);
    const hudi::TableDefinition hudi = to_hudi(table);
    return dry_run_ ? void(catalog_of(name).create(name, stand_in_for(hudi)))
                    : create_hudi_table(catalog_of(name), hudi);
  }
  iceberg::TableDefinition definition = to_iceberg(table, own_properties);
  const sql::Options options = options_of(table);
  if (options.has("STORAGE_CONNECTION")) connections_.definition(options.identifier("STORAGE_CONNECTION"), "S3");

  // The definition goes first, since it names the credentials. One without a table is ignored, and replaced here.
  ledger_.put(ObjectKind::table, ledger_key(name), sql::to_sql(table));
  catalog_of(name).create(name, std::move(definition));
}

void Lake::alter(const sql::TableDefinition& table) {
  const iceberg::TableName name = lake_table_name(table.name);
  const std::optional<sql::TableDefinition> before = stored_definition(name);
  const iceberg::Properties old_properties = properties_of(options_of(before.value_or(sql::TableDefinition{})));
  const iceberg::Properties new_properties = properties_of(options_of(table));
  iceberg::Change change;
  for (const auto& [key, value] : old_properties) {
    if (!new_properties.contains(key)) change.remove_properties.push_back(key);
  }
  std::ranges::set_difference(new_properties, old_properties,
                              std::inserter(change.set_properties, change.set_properties.end()));
  iceberg::commit(catalog_of(name), name, [&](const iceberg::Attempt&) { return change; });
  ledger_.put(ObjectKind::table, ledger_key(name), sql::to_sql(table));
}

void Lake::drop(const iceberg::TableName& name, iceberg::DropFiles files) {
  if (const auto table = files == iceberg::DropFiles::yes ? find(name) : std::nullopt)
    iceberg::require_not_synced(*table);
  catalog_of(name).drop(name, files);
  ledger_.remove(ObjectKind::table, ledger_key(name));
}

void Lake::provide(const iceberg::TableName& name, const Declaration& declaration) {
  if (const bool is_observed = std::ranges::contains(observed_lakes(), name.catalog); !exists(name)) {
    sql::TableDefinition table{.name = full_name(name), .primary_key = declaration.key};
    if (is_observed) require_plain_rows(name, declaration);
    if (is_observed)
      table.columns.assign_range(declaration.columns | std::views::transform(&Declaration::Column::field));
    create(table);
  }
  iceberg::commit(catalog_of(name), name, [&](const iceberg::Attempt& attempt) {
    const iceberg::TableMetadata& metadata = attempt.table.metadata;
    Fields schema = metadata.schema;
    FieldId last_id = metadata.last_column_id;
    if (find_field(schema, field_of(SystemColumn::run_id).name)) {
      add_system_columns(schema, row_columns(), last_id);
      add_system_columns(schema, declaration.system_columns, last_id);
    }
    iceberg::Change change;
    if (attempt.table.foreign) require_plain_rows(name, declaration);
    declare_columns(attempt.table, declaration, schema, last_id, change.set_properties);
    if (schema != metadata.schema) change.schema = std::move(schema);
    return change;
  });
  if (std::optional<sql::TableDefinition> stored = declaration.is_rekeyed ? stored_definition(name) : std::nullopt) {
    stored->primary_key = declaration.key;
    ledger_.put(ObjectKind::table, ledger_key(name), sql::to_sql(*stored));
  }
}

std::unique_ptr<Target> Lake::target(const iceberg::TableName& name, const std::string& job_name,
                                     const std::filesystem::path& scratch, std::vector<std::string> match_key) {
  return lake_target(catalog_of(name), name, job_name, scratch, std::move(match_key));
}

}  // namespace freshet::connectors

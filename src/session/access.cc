#include "session/access.h"

#include <utility>

#include "aws/roles.h"
#include "base/text.h"
#include "connectors/aws_options.h"
#include "connectors/files/file_output.h"
#include "connectors/files/watchers.h"
#include "connectors/hudi/writer_advice.h"
#include "connectors/snowflake/snowflake_connection.h"
#include "connectors/source.h"
#include "connectors/sql_targets/sql_target.h"
#include "hudi/writing/writable.h"
#include "iceberg/pointer_catalog.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/cluster/probe.h"
#include "jobs/definition.h"
#include "jobs/graph.h"
#include "jobs/replication/replica.h"
#include "jobs/transform/tables.h"
#include "session/objects.h"
#include "session/statements.h"
#include "session/tables.h"
#include "storage/url.h"

namespace freshet::session {
namespace {

// Of a job that has been stored, and so has checked options.
std::vector<std::string> missing_for_staging(jobs::Home& home, const sql::JobDefinition& job) {
  if (job.writes_sql_table())
    return connectors::missing_staging_permissions(connectors::with_secrets(jobs::check_options(job)),
                                                   home.connections);
  std::vector<std::string> missing;
  if (job.groups.empty()) return missing;
  for (const jobs::replication::Replica& replica : jobs::replication::replicas_of(job))
    missing.append_range(connectors::missing_staging_permissions(replica.group_options, home.connections));
  return missing;
}

}  // namespace

using iceberg::CatalogUse;
using storage::StoreUse;

void AccessCheck::note_needs(const sql::Statement& statement) {
  needs_.clear();
  const auto note = [this]<class Body>(const Body& body) {
    if constexpr (requires { body.query; }) need_query(body.query);
    if constexpr (std::same_as<Body, sql::ChangeRows>) need_query({"SELECT 1 FROM " + body.source.text});
    if constexpr (std::same_as<Body, sql::Query>) {
      need_query(body);
    } else if constexpr (std::same_as<Body, sql::CreateConnection>) {
      need_connection(body.definition.name);
    } else if constexpr (std::same_as<Body, sql::AlterConnection>) {
      need_connection(body.name);
    } else if constexpr (std::same_as<Body, sql::CreateCluster>) {
      need_cluster(body.definition.name);
    } else if constexpr (std::same_as<Body, sql::AlterCluster>) {
      need_cluster(body.name);
    } else if constexpr (std::same_as<Body, sql::CreateTable>) {
      need_table_to_exist(body.definition.name, body.definition.options);
      need_executors_for_table(body.definition.name);
    } else if constexpr (std::same_as<Body, sql::CreateTableAs>) {
      need_table_to_exist(body.create.definition.name, body.create.definition.options);
      need_table(body.create.definition.name, CatalogUse::write);
    } else if constexpr (std::same_as<Body, sql::CreateHudiTable>) {
      if (body.create.definition.name.size() == 3) need_table(body.create.definition.name, CatalogUse::write);
    } else if constexpr (std::same_as<Body, sql::AlterTable>) {
      need_table(body.name, CatalogUse::write);
      need_executors_for_table(body.name);
    } else if constexpr (std::same_as<Body, sql::DropTable>) {
      need_drop(body);
    } else if constexpr (std::same_as<Body, sql::DropView>) {
      need_drop({.name = jobs::state_table_of(body.name)});
    } else if constexpr (std::same_as<Body, sql::CreateJob>) {
      need_job(body.definition);
      need_executors_for_job(body.definition.is_view() ? jobs::view_job_name(body.definition.target)
                                                       : body.definition.name);
    } else if constexpr (std::same_as<Body, sql::AlterJob>) {
      if (const auto job = home_.ledger.find_job(body.name)) need_job(definition_of(*job));
      need_executors_for_job(body.name);
    } else if constexpr (std::same_as<Body, sql::AlterView>) {
      need_executors_for_job(jobs::view_job_name(body.name));
    } else if constexpr (std::same_as<Body, sql::Insert> || std::same_as<Body, sql::ChangeRows> ||
                         std::same_as<Body, sql::AlterColumns> || std::same_as<Body, sql::Optimize>) {
      need_table(body.table, CatalogUse::write);
    } else if constexpr (std::same_as<Body, sql::Vacuum>) {
      need_table(body.table, body.dry_run ? CatalogUse::read : CatalogUse::write);
    }
  };
  try {
    std::visit(note, statement.body);
  } catch (const Error&) {
    needs_.clear();  // Carrying the statement out will say what is wrong with it, and where.
  }
}

AccessCheck::Findings AccessCheck::test() {
  Findings& findings = findings_ = {};
  for (const auto& need : std::exchange(needs_, {})) {
    Missing missing;
    try {
      missing = need();
    } catch (const Error& error) {
      missing = {error.what()};
    }
    findings.is_lacking |= !missing.empty();
    for (const std::string& problem : missing) {
      if (reported_.insert(problem).second) findings.problems.push_back(problem);
    }
  }
  return findings;
}

// A connection names no bucket, so its server is tried by the tables and jobs that use it.
void AccessCheck::need_connection(const std::string& name) {
  needs_.emplace_back([this, name] {
    if (!home_.ledger.find(ledger::ObjectKind::connection, name)) return Missing();
    const sql::ConnectionDefinition connection = home_.connections.definition(name);
    // Opening it reads its references.
    if (connection.kind == "S3") home_.connections.store(name, "s3://");
    if (connectors::connection_kind(connection.kind).open_catalog) home_.lake.catalog(name);
    const sql::Options options = connectors::with_secrets(connectors::check_options(connection));
    if (options.table().find("AWS_ROLE")) aws::try_role(connectors::aws_settings(name, options));
    if (connection.kind == sql::kObservedLake) {
      for (const iceberg::TableName& table : table_names(home_, name)) advise_on(table);
    }
    if (connection.kind == "SNOWFLAKE") connectors::try_snowflake(name, options);
    return Missing();
  });
}

// A cluster that has failed to start is not tried again for each job.
AccessCheck::Missing AccessCheck::try_on(jobs::Home& cluster, const std::function<Missing()>& probe) {
  if (!cluster.spark) return {};
  const auto [known, is_new] = clusters_.try_emplace(&cluster);
  Missing& own = known->second;
  try {
    if (is_new) own = jobs::probe_cluster(cluster);
  } catch (const Error& error) {
    return own = {error.what()};
  }
  return own.empty() && probe ? probe() : own;
}

void AccessCheck::need_cluster(const std::string& name) {
  needs_.emplace_back([this, name] { return try_on(home_.on_cluster(name), {}); });
  for (const ledger::JobRecord& job : home_.ledger.jobs()) {
    if (jobs::cluster_named_in(definition_of(job).options) == name) need_executors_for_job(job.name);
  }
}

void AccessCheck::need_executors_for_job(const std::string& name) {
  needs_.emplace_back([this, name] {
    const std::optional<ledger::JobRecord> job = home_.ledger.find_job(name);
    if (!job) return Missing();
    jobs::Home& cluster = jobs::home_of(home_, *job);
    return try_on(cluster, [&] { return jobs::probe_job({cluster, *job}); });
  });
}

void AccessCheck::need_executors_for_table(const sql::Path& table) {
  needs_.emplace_back([this, name = connectors::lake_table_name(table)] {
    if (home_.ledger.list(ledger::ObjectKind::cluster).empty()) return Missing();
    jobs::Home& cluster = home_.on_cluster(home_.lake.definition(name).value_or(sql::TableDefinition()).options);
    return try_on(cluster, [&] { return jobs::probe_table(cluster, name); });
  });
}

void AccessCheck::need_query(const sql::Query& query) {
  try {
    for (const sql::Path& table : jobs::tables_read_by({.transformation = sql::Transformation{.query = query}}))
      need_table(jobs::stored_table_of(home_, table), CatalogUse::read);
  } catch (const Error&) {
    return;  // Checking the query itself will say what is wrong with its names.
  }
}

void AccessCheck::advise_on(const iceberg::TableName& name) {
  if (name.catalog == connectors::kLakeCatalog || !advised_.insert(name).second) return;
  try {
    const std::optional<iceberg::Table> table = home_.lake.find(name);
    if (!table || !table->foreign) return;
    const connectors::WriterAdvice advice = connectors::advise_writers(*connectors::as_hudi(*table));
    if (!advice.settings.empty())
      findings_.advice.push_back(
          std::format("Other writers of {} must set:\n  {}", name.text(), join(advice.settings, "\n  ")));
    findings_.warnings.append_range(advice.findings);
    hudi::require_writable(connectors::as_hudi(*table)->table);
  } catch (const Error& error) {
    findings_.warnings.emplace_back(error.what());
  }
}

// A policy may well allow a table's metadata and not its rows.
AccessCheck::Missing AccessCheck::missing_for_rows(const iceberg::TableName& name) const {
  const std::optional<iceberg::Table> table = home_.lake.find(name);
  if (!table || table->foreign || !table->metadata.current_snapshot()) return {};
  const std::string folder = iceberg::data_file_url(table->metadata, "");
  return storage::is_s3_url(folder) ? table->store->missing_permissions(folder, StoreUse::read) : Missing();
}

void AccessCheck::need_job(const sql::JobDefinition& job) {
  for (const sql::Path& table : jobs::tables_read_by(job)) need_table(table, CatalogUse::read);
  if (!job.connection.empty()) need_files(job);
  needs_.emplace_back([this, name = job.name] {
    const auto stored = home_.ledger.find_job(name);
    return stored ? missing_for_staging(home_, definition_of(*stored)) : Missing();
  });
  if (job.target.empty() || job.writes_sql_table()) return;
  const sql::Path table = jobs::table_written_by(job);
  need_table_to_exist(table, {});
  need_table(table, CatalogUse::write);
}

// Those that a job copies from, or writes to.
void AccessCheck::need_files(const sql::JobDefinition& job) {
  needs_.emplace_back([this, job = job]() mutable {
    if (const auto stored = home_.ledger.find_job(job.name)) job = definition_of(*stored);
    if (!home_.ledger.find(ledger::ObjectKind::connection, job.connection)) return Missing();
    const std::string kind = home_.connections.definition(job.connection).kind;
    if (kind != "S3") return Missing();
    if (!job.transformation) job.source_kind = kind;
    const sql::Options options = connectors::with_secrets(jobs::check_options(job));

    std::string prefix;
    std::vector<StoreUse> uses;
    if (job.transformation) {
      prefix = connectors::file_output_location(options);
      uses = {StoreUse::write};
    } else {
      prefix = connectors::source_kind(kind).open({options, job.connection}, home_.connections)->location();
      connectors::try_queue({options, job.connection}, home_.connections);
      uses = {StoreUse::list, StoreUse::read};
      if (options.boolean("DELETE_FILES_AFTER_LOAD")) uses.push_back(StoreUse::remove);
    }
    Missing missing;
    for (const StoreUse use : uses)
      missing.append_range(home_.connections.store(job.connection, prefix)->missing_permissions(prefix, use));
    return missing;
  });
}

void AccessCheck::need_table_to_exist(const sql::Path& table, const sql::OptionList& options) {
  const iceberg::TableName name = connectors::lake_table_name(table);
  home_.lake.catalog_of(name);
  bool exists = new_tables_.contains(name);
  try {
    exists = exists || home_.lake.exists(name);
  } catch (const Error&) {
    exists = false;  // The tries will tell why it cannot be looked up.
  }
  if (!exists) new_tables_[name] = place_of(name, options);
  need_table(table, exists ? CatalogUse::read : CatalogUse::create);
}

void AccessCheck::need_table(const sql::Path& table, CatalogUse use) {
  if (is_system_name(table)) return;
  const iceberg::TableName name = connectors::lake_table_name(table);
  iceberg::Catalog& catalog = home_.lake.catalog_of(name);
  needs_.emplace_back([this, &catalog, name, use] {
    const Missing missing = catalog.missing_permissions(name, use);
    if (missing.empty() && use == CatalogUse::write) advise_on(name);
    return missing.empty() && use == CatalogUse::read ? missing_for_rows(name) : missing;
  });
  const auto created = new_tables_.find(name);
  if (created == new_tables_.end() || !storage::is_s3_url(created->second.location)) return;
  needs_.emplace_back([this, place = created->second, use] {
    return iceberg::missing_folder_permissions(*home_.connections.store(place.connection, place.location),
                                               place.location, use);
  });
}

void AccessCheck::need_drop(const sql::DropTable& drop) {
  const iceberg::TableName name = connectors::lake_table_name(drop.name);
  home_.lake.catalog_of(name);
  std::optional<iceberg::Table> table;
  try {
    if (!home_.lake.exists(name)) return;
    if (drop_table_options().check(drop.options, "DROP TABLE").boolean("DELETE_DATA")) table = home_.lake.find(name);
  } catch (const Error&) {
    need_table(drop.name, CatalogUse::read);
  }
  need_table(drop.name, CatalogUse::drop);
  if (table) {
    needs_.emplace_back([store = table->store, folder = storage::join_url(table->metadata.location, "")] {
      return storage::is_s3_url(folder) ? store->missing_permissions(folder, StoreUse::remove) : Missing();
    });
  }
  new_tables_.erase(name);
}

AccessCheck::Place AccessCheck::place_of(const iceberg::TableName& table, const sql::OptionList& written) const {
  const sql::Options options = connectors::table_options().check(written, "a table");
  Place place{options.has("STORAGE_CONNECTION") ? options.identifier("STORAGE_CONNECTION") : "",
              connectors::text_option(options, "STORAGE_LOCATION")};
  if (table.catalog == connectors::kLakeCatalog) return place;

  const sql::Options catalog =
      connectors::with_secrets(connectors::check_options(home_.connections.definition(table.catalog)));
  const auto has = [&](std::string_view name) { return catalog.table().find(name) && catalog.has(name); };
  if (has("READ_ONLY") && catalog.boolean("READ_ONLY")) return {};
  if (place.connection.empty() && has("DEFAULT_STORAGE_CONNECTION"))
    place.connection = catalog.identifier("DEFAULT_STORAGE_CONNECTION");
  if (place.location.empty() && has("DEFAULT_STORAGE_LOCATION"))
    place.location = iceberg::default_location(catalog.string("DEFAULT_STORAGE_LOCATION"), table);
  return place.connection.empty() ? Place() : place;
}

}  // namespace freshet::session

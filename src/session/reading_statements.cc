// The statements that give rows: SHOW, DESCRIBE and queries.
#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "connectors/hudi/hudi_definition.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/transform/tables.h"
#include "session/description.h"
#include "session/information_schema.h"
#include "session/monitoring.h"
#include "session/objects.h"
#include "session/restriction.h"
#include "session/statements.h"
#include "session/tables.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace freshet::session {
namespace {

Listing show_jobs(const jobs::Home& home, bool shows_views) {
  Listing listing{{"name"}, {"state"}, {"source"}, {"target"}, {"comment"}};
  for (const JobStatus& status : job_statuses(home)) {
    const sql::JobDefinition job = definition_of(status.job);
    if (job.is_view() != shows_views) continue;
    listing.add({job.name, status.state, source_of(job), target_of(job), or_null(comment_in(job.options))});
  }
  return listing;
}

Listing show_connections(const jobs::Home& home) {
  Listing listing{{"name"}, {"type"}, {"comment"}};
  for (const ledger::Definition& stored : home.ledger.list(ledger::ObjectKind::connection)) {
    const auto connection = sql::parse_definition<sql::ConnectionDefinition>(stored.sql);
    listing.add({connection.name, connection.kind, or_null(comment_in(connection.options))});
  }
  return listing;
}

std::vector<std::string> databases_of(jobs::Home& home, const std::string& catalog) {
  if (catalog != kSystemCatalog) return home.lake.catalog(catalog).databases();
  std::set<std::string> names;
  for (const sql::Path& name : system_table_names()) names.insert(name[1]);
  return {std::from_range, names};
}

// `within` is empty, `database`, `catalog` or `catalog.database`.
Listing show_tables(jobs::Home& home, sql::Path within) {
  const std::string lake(connectors::kLakeCatalog);
  const bool is_catalog = within.size() == 1 && !std::ranges::contains(databases_of(home, lake), within[0]) &&
                          (within[0] == kSystemCatalog || std::ranges::contains(home.lake.catalog_names(), within[0]));
  if (within.size() < 2 && !is_catalog) within.insert(within.begin(), lake);

  const std::string database = within.size() == 2 ? within[1] : "";
  std::vector<sql::Path> names;
  if (within[0] == kSystemCatalog) {
    names = system_table_names();
    std::erase_if(names, [&](const sql::Path& name) { return !database.empty() && name[1] != database; });
  } else {
    names.assign_range(table_names(home, within[0], database) | std::views::transform(full_name));
  }
  if (names.empty() && !database.empty()) {
    if (const auto databases = databases_of(home, within[0]); !std::ranges::contains(databases, database))
      refuse("There is no database named {}.{}", database, did_you_mean(database, databases));
  }
  Listing listing{{"database"}, {"name"}};
  for (const sql::Path& name : names) listing.add({name[1], name[2]});
  return listing;
}

// `within` is empty or a catalog.
Listing show_databases(jobs::Home& home, const sql::Path& within) {
  Listing listing{{"name"}};
  for (const std::string& database :
       databases_of(home, within.empty() ? std::string(connectors::kLakeCatalog) : within[0]))
    listing.add({database});
  return listing;
}

Listing show(Call& call, const sql::Show& statement) {
  switch (statement.what) {
    case sql::Show::What::views:
    case sql::Show::What::jobs:
      return show_jobs(call.home, statement.what == sql::Show::What::views);
    case sql::Show::What::connections:
      return show_connections(call.home);
    case sql::Show::What::clusters:
      return list_clusters(call.home);
    case sql::Show::What::tables:
      return show_tables(call.home, statement.within);
    case sql::Show::What::databases:
      return show_databases(call.home, statement.within);
  }
  std::unreachable();
}

std::string create_statement(Call& call, const sql::ShowCreate& statement) {
  switch (statement.what) {
    case sql::ShowCreate::What::view:
      return redacted_sql(definition_of(require_view(call.home, statement.name)));
    case sql::ShowCreate::What::job:
      return redacted_sql(definition_of(require_job(call.home, statement.name[0])));
    case sql::ShowCreate::What::check:
      return sql::to_sql(require_check(call.home, statement.name[0]));
    case sql::ShowCreate::What::cluster:
      return sql::to_redacted_sql(require_cluster(call.home, statement.name[0]), jobs::cluster_options());
    case sql::ShowCreate::What::connection:
      return redacted_sql(call.home.connections.definition(statement.name[0]));
    case sql::ShowCreate::What::table: {
      const iceberg::TableName name = call.table_name(statement.name);
      const std::optional<sql::TableDefinition> stored = call.home.lake.definition(name);
      if (stored) return redacted_sql(*stored);
      const iceberg::Table table = call.home.lake.load(name);
      const auto hudi = connectors::as_hudi(table);
      if (!hudi) return redacted_sql(observed_definition(table));
      return sql::to_sql(connectors::to_statement(full_name(name), hudi->table.config, hudi->schema))
          .insert(std::string_view("CREATE ").size(), "HUDI ");
    }
  }
  std::unreachable();
}

}  // namespace

Outcome carry_out(Call& call, const sql::Show& statement) { return {.rows = show(call, statement).to_result()}; }

Outcome carry_out(Call& call, const sql::ShowCreate& statement) {
  Listing listing{{"statement"}};
  listing.add({create_statement(call, statement)});
  return {.rows = std::move(listing).to_result()};
}

Outcome carry_out(Call& call, const sql::Describe& statement) {
  const auto describe = call.context.outlines_tables ? outline : describe_columns;
  if (is_system_name(statement.table) || jobs::find_view(call.home, statement.table)) {
    return {.rows = describe(open_table(call.home, statement.table, call.notices)->fields(), {}).to_result()};
  }
  const iceberg::Table table = load_table(call.home, statement.table);
  return {.rows = describe(table.metadata.schema, partitioning_of(table.metadata)).to_result()};
}

Outcome carry_out(Call& call, const sql::Query& statement) {
  const auto resolve = [&](const sql::Path& name) {
    const auto table = open_table(call.home, name, call.notices, call.settings.is_read_optimized);
    return call.context.is_restricted ? restricted(call.home, name, table) : table;
  };
  return {.rows = call.home.engine.query(statement, resolve, call.context.stop)};
}

}  // namespace freshet::session

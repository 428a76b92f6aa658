#include "session/tables.h"

#include <functional>
#include <map>

#include "base/text.h"
#include "connectors/hudi/hudi_scan.h"
#include "connectors/lake/query_table.h"
#include "jobs/transform/view.h"
#include "session/audit.h"
#include "session/event_tables.h"
#include "session/information_schema.h"
#include "session/monitoring.h"
#include "session/objects.h"
#include "session/table_health.h"
#include "sql/printer.h"

namespace freshet::session {
namespace {

using Notices = std::vector<std::string>;
using Opener = std::function<std::shared_ptr<const engine::Table>(jobs::Home&, Notices&)>;

Opener listed(Listing (*list)(jobs::Home&, Notices&)) {
  return [list](jobs::Home& home, Notices& notices) { return list(home, notices).to_table(); };
}

Opener listed(Listing (*list)(jobs::Home&)) {
  return [list](jobs::Home& home, Notices&) { return list(home).to_table(); };
}

Opener paged(std::shared_ptr<const engine::Table> (*open)(jobs::Home&)) {
  return [open](jobs::Home& home, Notices&) { return open(home); };
}

const std::map<std::string, Opener>& system_tables() {
  static const std::map<std::string, Opener> kTables = {
      {"system.audit.runs", paged(audit_runs)},
      {"system.audit.run_params", paged(audit_run_params)},
      {"system.audit.tasks", paged(audit_tasks)},
      {"system.audit.attempts", paged(audit_attempts)},
      {"system.audit.triggers", paged(audit_triggers)},
      {"system.audit.rejects", paged(audit_rejects)},
      {"system.audit.errors", paged(audit_errors)},
      {"system.audit.balances", paged(audit_balances)},
      {"system.audit.quality", paged(audit_quality)},
      {"system.audit.schema_changes", listed(audit_schema_changes)},
      {"system.audit.lineage", listed(audit_lineage)},
      {"system.audit.dictionary", listed(audit_dictionary)},
      {"system.monitoring.jobs", listed(monitoring_jobs)},
      {"system.audit.alerts", listed(audit_alerts)},
      {"system.audit.bad_events", listed(audit_bad_events)},
      {"system.monitoring.audited_jobs", listed(monitoring_audited_jobs)},
      {"system.monitoring.event_sinks", listed(monitoring_event_sinks)},
      {"system.monitoring.tables", listed(monitoring_tables)},
      {"system.monitoring.expectations", listed(monitoring_expectations)},
      {"system.monitoring.checks", listed(monitoring_checks)},
      {"system.information_schema.tables", listed(list_tables)},
      {"system.information_schema.columns", listed(list_columns)},
      {"system.information_schema.jobs", listed(list_jobs)},
      {"system.information_schema.connections", listed(list_connections)},
      {"system.information_schema.views", listed(list_views)},
      {"system.information_schema.clusters", listed(list_clusters)},
  };
  return kTables;
}

std::shared_ptr<const engine::Table> open_athena_table(jobs::Home& home, const iceberg::TableName& name,
                                                       Notices& notices) {
  if (name.table == "tables") return athena_tables(home, name.catalog).to_table();
  if (name.table == "columns") return athena_columns(home, name.catalog, notices).to_table();
  const std::string schema = name.catalog + ".information_schema.";
  refuse("There is no system table named {}.{}", name.text(),
         did_you_mean(schema + name.table, std::vector{schema + "tables", schema + "columns"}));
}

// Refuses a name that lacks its first parts, if they can be guessed.
void refuse_abbreviation(jobs::Home& home, const sql::Path& name) {
  if (name.size() > 2 || (name.size() == 2 && home.lake.exists(connectors::lake_table_name(name)))) return;
  std::vector<sql::Path> candidates;
  for (const iceberg::TableName& table : table_names(home, std::string(connectors::kLakeCatalog)))
    candidates.push_back({table.database, table.table});
  candidates.append_range(system_table_names());
  for (const sql::Path& candidate : candidates) {
    if (name.back() == candidate.back() && (name.size() == 1 || std::ranges::contains(candidate, name[0]))) {
      refuse("There is no table named {}. Did you mean {}?", sql::to_sql(name), sql::to_sql(candidate));
    }
  }
}

}  // namespace

std::vector<sql::Path> system_table_names() {
  std::vector<sql::Path> names;
  names.reserve(system_tables().size());
  for (const std::string& name : system_tables() | std::views::keys)
    names.push_back(name | std::views::split('.') | std::ranges::to<sql::Path>());
  return names;
}

iceberg::Table load_table(jobs::Home& home, const sql::Path& written) {
  const sql::Path name = home.lake.bind(written);
  refuse_abbreviation(home, name);
  return home.lake.load(connectors::lake_table_name(name));
}

bool is_system_name(const sql::Path& name) {
  if (name.size() != 2 && name.size() != 3) return false;
  return name[name.size() - 2] == "information_schema" || (name.size() == 3 && name[0] == kSystemCatalog);
}

void require_writable_name(const sql::Path& name) {
  if (is_system_name(name)) refuse("{} lies among the system tables, which can only be queried.", join(name, "."));
}

std::shared_ptr<const engine::Table> open_table(jobs::Home& home, const sql::Path& name, Notices& notices,
                                                bool is_read_optimized) {
  if (!is_system_name(name) && jobs::find_view(home, name)) return jobs::open_latest(home, name);
  if (!is_system_name(name)) {
    iceberg::Table table = load_table(home, name);
    const auto hudi = connectors::as_hudi(table);
    if (hudi && is_read_optimized && !hudi->named_view) return hudi_query_table(hudi, hudi::View::read_optimized);
    return connectors::query_table(std::move(table));
  }
  if (name[0] != kSystemCatalog) return open_athena_table(home, connectors::lake_table_name(name), notices);
  const std::string key = join(name, ".");
  if (const auto found = system_tables().find(key); found != system_tables().end()) return found->second(home, notices);
  const auto names = system_tables() | std::views::keys | std::ranges::to<std::vector>();
  refuse("There is no system table named {}.{}", join(name, "."), did_you_mean(key, names));
}

}  // namespace freshet::session

#include "jobs/transform/tables.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "connectors/lake/external_tables.h"
#include "connectors/lake/properties.h"
#include "connectors/lake/query_table.h"
#include "jobs/transform/feed.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace freshet::jobs {

sql::Path full_path(const sql::Path& name) { return connectors::full_name(connectors::lake_table_name(name)); }

std::string view_job_name(const sql::Path& view) { return join(full_path(view), "."); }

sql::Path state_table_of(const sql::Path& view) {
  sql::Path name = full_path(view);
  name.back() += "__view";
  return name;
}

std::optional<sql::JobDefinition> find_view(const Home& home, const sql::Path& name) {
  if (name.size() < 2) return std::nullopt;
  const std::optional<ledger::JobRecord> record = home.ledger.find_job(view_job_name(name));
  if (!record) return std::nullopt;
  auto definition = sql::parse_definition<sql::JobDefinition>(record->sql);
  return definition.is_view() ? std::optional(std::move(definition)) : std::nullopt;
}

bool Tables::is_keyed(const sql::Path& name) const {
  const std::optional<sql::TableDefinition> definition = home_.lake.definition(connectors::lake_table_name(name));
  return definition && !definition->primary_key.empty();
}

bool Tables::has_retention(const sql::Path& name) const {
  const std::optional<sql::TableDefinition> definition = home_.lake.definition(connectors::lake_table_name(name));
  return definition && std::ranges::any_of(definition->options, [](const sql::Option& option) {
           return option.name.ends_with("_DATA_RETENTION");
         });
}

std::string Tables::snapshots(const sql::Path& except) const {
  const std::lock_guard lock(mutex_);
  nlohmann::json ids = nlohmann::json::object();
  for (const auto& [name, entry] : entries_) {
    if (name != except) ids[sql::to_sql(name)] = entry.snapshot;
  }
  return ids.dump();
}

std::shared_ptr<const engine::Table> Tables::followed(const sql::Path& name) {
  Entry& known = entry(name);
  const std::lock_guard lock(mutex_);
  if (!known.followed) known.followed = known.is_external ? Feed::empty(known.stored) : known.table;
  return known.followed;
}

void Tables::set_followed(const sql::Path& name, std::shared_ptr<const engine::Table> feed) {
  Entry& known = entry(name);
  const std::lock_guard lock(mutex_);
  known.followed = std::move(feed);
}

Tables::Entry& Tables::entry(const sql::Path& name) {
  const std::lock_guard lock(mutex_);
  sql::Path key = full_path(name);
  if (const auto known = entries_.find(key); known != entries_.end()) return known->second;
  iceberg::Table table = home_.lake.load(connectors::lake_table_name(name));
  const auto pin = pins_.find(key);
  const bool is_pinned = pin != pins_.end() && pin->second != 0;
  if (pin != pins_.end())
    table.metadata.current_snapshot_id = is_pinned ? std::optional(iceberg::SnapshotId{pin->second}) : std::nullopt;
  Entry loaded{
      .is_external = !home_.lake.is_own(table),
      .snapshot = std::to_underlying(table.metadata.current_snapshot_id.value_or(iceberg::SnapshotId{})),
      .removal_time = from_micros(connectors::number_property(table.metadata, connectors::kRemovalTimeProperty))};
  loaded.table = loaded.is_external ? connectors::with_sequence(table) : connectors::query_table(table);
  if (is_pinned && !loaded.is_external) loaded.table = loaded.table->as_of(pin->second);
  loaded.stored = std::move(table);
  return entries_[std::move(key)] = std::move(loaded);
}

sql::Path table_written_by(const sql::JobDefinition& job) {
  return job.is_view() ? state_table_of(job.target) : job.target;
}

sql::Path stored_table_of(const Home& home, const sql::Path& name) {
  return find_view(home, name) ? state_table_of(name) : name;
}

}  // namespace freshet::jobs

// CREATE HUDI TABLE.
#include "connectors/hudi/hudi_definition.h"
#include "session/existing.h"
#include "session/objects.h"
#include "session/statements.h"
#include "sql/printer.h"

namespace freshet::session {
namespace {

// A name of two parts is that of a table in the only observed lake.
sql::Path name_in_observed_lake(jobs::Home& home, sql::Path name) {
  const std::vector<std::string> lakes = home.lake.observed_lakes();
  const iceberg::TableName written = connectors::lake_table_name(name);
  if (name.size() == 3) home.lake.catalog_of(written);
  if (name.size() == 3 && std::ranges::contains(lakes, name[0])) return name;
  if (lakes.empty()) refuse("A Hudi table is created in an observed lake. Make one with CREATE OBSERVED LAKE.");
  if (name.size() == 3 || lakes.size() > 1 || home.lake.exists(written))
    refuse("Name the observed lake of the Hudi table, as in {}.{}.{}.", lakes[0], written.database, written.table);
  name.insert(name.begin(), lakes[0]);
  return name;
}

}  // namespace

Outcome carry_out(Call& call, const sql::CreateHudiTable& statement) {
  sql::TableDefinition written = statement.create.definition;
  written.name = name_in_observed_lake(call.home, written.name);
  const iceberg::TableName name = call.table_name(written.name);
  const hudi::Config config(properties_for(connectors::to_hudi(written, call.location)), "");
  const std::string subject = "Hudi " + table_subject(name);
  const std::optional<iceberg::Table> found = call.home.lake.find(name);
  if (!found) {
    call.home.lake.create(written);
    return call.did(Verb::create, subject);
  }
  if (const auto table = connectors::as_hudi(*found); table && statement.create.if_exists != sql::IfExists::keep) {
    const sql::TableDefinition wanted =
        connectors::to_statement(written.name, config, hudi::new_schema(name.table, written.columns));
    sql::TableDefinition existing = connectors::to_statement(written.name, table->table.config, table->schema);
    // It may have gained columns since.
    std::erase_if(existing.columns, [&](const Field& column) { return !find_field(wanted.columns, column.name); });
    require_match<sql::AlterTable>(call, subject, existing, wanted, connectors::hudi_table_options(),
                                   "Write IF NOT EXISTS to keep it.");
  }
  return unchanged(subject, "exists already");
}

}  // namespace freshet::session

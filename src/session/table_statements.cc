// CREATE, ALTER and DROP TABLE.
#include "connectors/lake/column_history.h"
#include "session/archive_statements.h"
#include "session/existing.h"
#include "session/objects.h"
#include "session/statements.h"
#include "sql/parser.h"

namespace freshet::session {
namespace {

// A table that another engine made has no CREATE to compare with. It matches if it has what the statement declares.
sql::TableDefinition declared_part(const iceberg::Table& table, const sql::TableDefinition& wanted) {
  sql::TableDefinition observed = observed_definition(table);
  Fields columns;
  for (const Field& declared : wanted.columns) {
    const Field* found = find_field(observed.columns, declared.name);
    if (!found) found = find_field(table.metadata.schema, declared.name);
    if (found) columns.push_back(type_name(*found) == type_name(declared) ? declared : *found);
  }
  observed.columns = std::move(columns);
  return observed;
}

// The CREATE that made a table still matches it after its columns have been altered.
sql::TableDefinition as_created_if_wanted(const iceberg::Table& table, sql::TableDefinition existing,
                                          const sql::TableDefinition& wanted) {
  const std::string first = connectors::ColumnHistory::of(table.metadata).first_definition;
  if (first.empty()) return existing;
  auto created = sql::parse_definition<sql::TableDefinition>(first);
  created.options = existing.options;
  const auto distance = [&](const sql::TableDefinition& from) {
    return sql::differences(from, wanted, connectors::table_options()).size();
  };
  return distance(created) < distance(existing) ? created : existing;
}

}  // namespace

const sql::OptionTable& drop_table_options() {
  static const sql::OptionTable kOptions{
      {.name = "DELETE_DATA",
       .type = sql::OptionType::boolean,
       .default_value = "FALSE",
       .description = "Also deletes the table's data and metadata files."},
      {.name = "COMPUTE_CLUSTER",
       .type = sql::OptionType::identifier,
       .treatment = sql::Treatment::ignored,
       .description = "The cluster that deletes the files."},
  };
  return kOptions;
}

Outcome carry_out(Call& call, const sql::CreateTable& statement) {
  const iceberg::TableName name = call.table_name(statement.definition.name);
  if (std::ranges::contains(call.home.lake.observed_lakes(), name.catalog))
    return carry_out(call, sql::CreateHudiTable{statement});
  const sql::TableDefinition wanted = connectors::resolve(statement.definition, call.context.folder, call.location);
  const sql::OptionTable& table = connectors::table_options();
  call.note_ignored(table, wanted.options);

  connectors::Lake& lake = call.home.lake;
  if (!lake.exists(name)) {
    lake.create(wanted);
    return call.did(Verb::create, table_subject(name));
  }
  if (statement.if_exists != sql::IfExists::keep) {
    std::optional<sql::TableDefinition> existing = lake.definition(name);
    if (!existing) existing = declared_part(lake.load(name), wanted);
    if (!sql::differences(*existing, wanted, table).empty())
      existing = as_created_if_wanted(lake.load(name), *existing, wanted);
    require_match<sql::AlterTable>(call, table_subject(name), *existing, wanted, table,
                                   "Write IF NOT EXISTS to keep it, or ALTER TABLE to change an option or a column. "
                                   "Keys and partitioning are declared "
                                   "once, before the first job that writes to the table.");
  }
  return unchanged(table_subject(name), "exists already");
}

Outcome carry_out(Call& call, const sql::AlterTable& statement) {
  if (is_rolled_table(statement.name)) return alter_archive(call, statement);
  const iceberg::TableName name = call.table_name(statement.name);
  connectors::Lake& lake = call.home.lake;
  if (statement.if_exists && !lake.exists(name)) return unchanged(table_subject(name), "does not exist");
  const std::optional<sql::TableDefinition> existing = lake.definition(name);
  if (!existing) {
    lake.load(name);  // Refuses a missing table.
    refuse("The {} was made by another engine. Change its properties there.", table_subject(name));
  }

  const sql::Options options =
      connectors::table_options().check(existing->options, "a table", call.location).altered(statement.changes);
  call.note_ignored(options.table(), statement.changes);
  sql::TableDefinition wanted = *existing;
  wanted.options = options.list();
  wanted = connectors::resolve(std::move(wanted), call.context.folder, call.location);

  std::vector<std::string> differences = sql::differences(*existing, wanted, options.table());
  if (differences.empty()) return unchanged(table_subject(name), "is unchanged");
  lake.alter(wanted);
  return call.did(Verb::alter, table_subject(name), std::move(differences));
}

Outcome carry_out(Call& call, const sql::DropTable& statement) {
  const iceberg::TableName name = call.table_name(statement.name);
  const sql::Options options = drop_table_options().check(statement.options, "DROP TABLE", call.location);
  call.note_ignored(options.table(), statement.options);

  connectors::Lake& lake = call.home.lake;
  if (!lake.exists(name)) {
    if (statement.if_exists) return unchanged(table_subject(name), "does not exist");
    lake.load(name);  // Refuses it, and suggests a near name.
  }
  require_unused(table_subject(name), users_of(call.home, full_name(name)));

  const bool deletes = options.boolean("DELETE_DATA");
  lake.drop(name, deletes ? iceberg::DropFiles::yes : iceberg::DropFiles::no);
  return call.did(Verb::drop, table_subject(name) + (deletes ? ", deleting its files" : ", keeping its files"));
}

}  // namespace freshet::session

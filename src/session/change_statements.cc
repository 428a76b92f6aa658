// One-off INSERT, UPDATE, DELETE, MERGE and CREATE TABLE ... AS.
#include <array>

#include "base/text.h"
#include "connectors/lake/properties.h"
#include "iceberg/had_rows.h"
#include "jobs/statements/statement_run.h"
#include "session/objects.h"
#include "session/statements.h"
#include "session/table_writers.h"
#include "session/tables.h"
#include "sql/printer.h"

namespace freshet::session {
namespace {

// The tables that one statement reads.
class TablesRead {
 public:
  explicit TablesRead(Call& call) : call_(call) {}

  engine::TableResolver resolver() {
    return [this](const sql::Path& name) {
      std::shared_ptr<const engine::Table> table = open_table(call_.home, name, call_.notices);
      if (!is_system_name(name)) note(connectors::lake_table_name(name));
      return table;
    };
  }

  void note(const iceberg::TableName& name) {
    if (!call_.home.settings.dry_run) return;
    const std::optional<iceberg::Table> table = call_.home.lake.find(name);
    const bool awaits_its_query =
        table && table->metadata.property(connectors::kCreatedAsProperty) && !iceberg::has_had_rows(table->metadata);
    have_jobs_ |= awaits_its_query || writers_of(call_.home, name).has_jobs;
  }

  // In a dry run no job has given its table any columns, so a statement that names them is not known to be wrong.
  void rehearse(const std::function<void()>& plan) {
    try {
      plan();
    } catch (const Error& error) {
      if (!have_jobs_) throw;
      call_.notices.push_back(may_work_once_loaded(error));
    }
  }

 private:
  Call& call_;
  bool have_jobs_ = false;
};

// Nothing in a dry run.
template <class Statement>
std::optional<jobs::StatementResult> change_table(Call& call, const Statement& statement, std::string_view verb) {
  require_writable_name(statement.table);
  load_table(call.home, statement.table);  // Refuses a missing table, and suggests a near name.
  const iceberg::TableName name = call.table_name(statement.table);
  writers_of(call.home, name).require_no_view();
  TablesRead tables(call);
  const auto plan = [&](const iceberg::Table& table) {
    auto changes = std::make_unique<jobs::RowChanges>(call.home.engine, statement, table, tables.resolver());
    if (call.settings.overwrites_dynamically) changes->overwrite_dynamically();
    return changes;
  };
  if (!call.home.settings.dry_run)
    return jobs::StatementRunner(call.home, call.context.stop).carry_out(name, {verb, call.text}, plan);
  tables.note(name);
  tables.rehearse([&] { plan(call.home.lake.load(name)); });
  return std::nullopt;
}

Outcome would_change(std::string_view what, const sql::Path& table) {
  return {.changed = true,
          .message = std::format("Would {} {}.", what, sql::to_sql(full_name(connectors::lake_table_name(table))))};
}

Outcome changed_rows(std::string message, const jobs::StatementResult& result) {
  if (result.replaced_by_key > 0) message += std::format(", replacing {} by key", format_count(result.replaced_by_key));
  if (result.outranked > 0)
    message += std::format("; {} gave way to another row of the same key", format_count(result.outranked));
  const int64_t rows = result.rows.inserted + result.rows.updated + result.rows.deleted;
  return {.changed = rows > 0, .message = message + ".", .rows_affected = rows};
}

void as_declared(Fields& fields) {
  for (Field& field : fields) {
    field.id = {};
    field.name = to_lower(field.name);
    as_declared(field.children);
    if (std::ranges::count(fields, field.name, [](const Field& other) { return to_lower(other.name); }) > 1)
      refuse("The query has several columns named {}. Give them other names with AS.", field.name);
  }
}

Fields columns_of_query(Call& call, const sql::Query& query, TablesRead& tables) {
  Fields columns = engine::BatchQuery(call.home.engine, engine::QueryText(query), tables.resolver()).fields();
  as_declared(columns);
  for (const Field& column : columns) {
    if (connectors::is_system_name(column.name))
      refuse("The new table has system columns of its own. Give {} another name with AS.", column.name);
  }
  return columns;
}

}  // namespace

// The table is made first and filled by a run. After a crash between the two, the same statement fills it.
Outcome carry_out(Call& call, const sql::CreateTableAs& statement) {
  const iceberg::TableName name = call.table_name(statement.create.definition.name);
  const std::string subject = table_subject(name);
  connectors::Lake& lake = call.home.lake;
  std::optional<jobs::StatementRunner> runner;
  if (!call.home.settings.dry_run) runner.emplace(call.home, call.context.stop);

  TablesRead tables(call);
  const std::string& origin = statement.query.text;
  const std::optional<iceberg::Table> existing = lake.find(name);
  if (existing) {
    const bool is_same = existing->metadata.property(connectors::kCreatedAsProperty) == origin;
    if (!is_same && statement.create.if_exists != sql::IfExists::keep)
      refuse("The {} exists already, and another statement made it. Write IF NOT EXISTS to keep it, or drop it.",
             subject);
    const bool is_filled =
        iceberg::has_had_rows(existing->metadata) ||
        !connectors::mark_of(existing->metadata, std::string(jobs::kStatementJobName)).run.text.empty();
    if (!is_same || is_filled) return unchanged(subject, "exists already");
  } else {
    sql::TableDefinition table = statement.create.definition;
    const auto find_columns = [&] {
      if (table.columns.empty()) table.columns = columns_of_query(call, statement.query, tables);
    };
    runner ? find_columns() : tables.rehearse(find_columns);
    if (table.columns.empty()) table.partitioning.clear();
    for (const std::string& column : table.primary_key) {
      if (!table.columns.empty() && !connectors::is_system_name(column) && !find_field(table.columns, column))
        refuse("The PRIMARY KEY names {}, which the query does not give.", column);
    }
    table = connectors::resolve(std::move(table), call.context.folder, call.location);
    call.note_ignored(connectors::table_options(), table.options);
    lake.create(table, {{std::string(connectors::kCreatedAsProperty), origin}});
  }
  if (!runner) return call.did(Verb::create, subject);

  const sql::Insert insert{.query = statement.query};
  try {
    const jobs::StatementResult result =
        runner->carry_out(name, {"CREATE TABLE AS", call.text}, [&](const iceberg::Table& table) {
          return std::make_unique<jobs::RowChanges>(call.home.engine, insert, table, tables.resolver());
        });
    return call.did(Verb::create,
                    std::format("{} with {}", subject, count_of(result.rows.inserted - result.replaced_by_key, "row")));
  } catch (const Error&) {
    if (!existing && !runner->has_open_run(name)) lake.drop(name, iceberg::DropFiles::yes);
    throw;
  }
}

Outcome carry_out(Call& call, const sql::Insert& statement) {
  const auto result = change_table(call, statement, statement.overwrites ? "INSERT OVERWRITE" : "INSERT");
  if (!result) return would_change(statement.overwrites ? "overwrite rows of" : "insert rows into", statement.table);
  if (statement.overwrites) {
    return changed_rows(std::format("Inserted {} in place of {}", count_of(result->rows.inserted, "row"),
                                    format_count(result->rows.deleted)),
                        *result);
  }
  return changed_rows("Inserted " + count_of(result->rows.inserted, "row"), *result);
}

Outcome carry_out(Call& call, const sql::ChangeRows& statement) {
  const size_t verb = std::to_underlying(statement.verb);
  const auto result = change_table(call, statement, std::array{"UPDATE", "DELETE", "MERGE"}[verb]);
  if (!result)
    return would_change(std::array{"update rows of", "delete rows from", "merge rows into"}[verb], statement.table);
  const auto [inserted, updated, deleted] = result->rows;
  const std::array messages = {"Updated " + count_of(updated, "row"), "Deleted " + count_of(deleted, "row"),
                               std::format("Inserted {}, updated {} and deleted {}", count_of(inserted, "row"),
                                           format_count(updated), format_count(deleted))};
  return changed_rows(messages[verb], *result);
}

}  // namespace freshet::session

// ALTER TABLE ... ADD, RENAME and DROP COLUMN.
#include "connectors/lake/column_changes.h"
#include "connectors/lake/column_history.h"
#include "iceberg/commit.h"
#include "jobs/audit/schema_changes.h"
#include "session/existing.h"
#include "session/objects.h"
#include "session/statements.h"
#include "session/table_writers.h"
#include "sql/parser.h"

namespace freshet::session {
namespace {

using connectors::ColumnHistory;

// This statement, and the later ones of its script that change the columns of its table.
std::vector<const sql::AlterColumns*> column_script(const Call& call, const sql::AlterColumns& statement) {
  std::vector script = {&statement};
  for (const sql::Statement& later : call.context.later) {
    const auto* alter = std::get_if<sql::AlterColumns>(&later.body);
    if (alter && same_object(alter->table, statement.table)) script.push_back(alter);
  }
  return script;
}

std::string without_options(sql::TableDefinition table) {
  table.options.clear();
  return sql::to_sql(table);
}

// The table's copy is committed with its columns. The ledger's follows, and is behind after a crash between the two.
std::optional<sql::TableDefinition> follow_history(jobs::Home& home, const iceberg::Table& table) {
  std::optional<sql::TableDefinition> stored = home.lake.definition(table.name);
  const std::string current = ColumnHistory::of(table.metadata).definition;
  if (!stored || current.empty() || current == without_options(*stored)) return stored;
  auto changed = sql::parse_definition<sql::TableDefinition>(current);
  changed.options = std::move(stored->options);
  home.ledger.put(ledger::ObjectKind::table, connectors::Lake::ledger_key(table.name), sql::to_sql(changed));
  return changed;
}

}  // namespace

Outcome carry_out(Call& call, const sql::AlterColumns& statement) {
  const iceberg::TableName name = call.table_name(statement.table);
  const std::string subject = table_subject(name);
  connectors::Lake& lake = call.home.lake;
  if (statement.if_exists && !lake.exists(name)) return unchanged(subject, "does not exist");
  const std::optional<sql::TableDefinition> declared = follow_history(call.home, lake.load(name));
  const TableWriters writers = writers_of(call.home, name);
  writers.require_no_view();

  std::vector<std::string> lines;
  std::vector<std::string> notices;
  Fields before;
  const auto describe = [&](const iceberg::Attempt& attempt) {
    before = attempt.table.metadata.schema;
    lines.clear();
    ColumnHistory history = ColumnHistory::of(attempt.table.metadata);
    const ColumnHistory::Precedent precedent = history.precedent(column_script(call, statement));
    if (precedent == ColumnHistory::Precedent::must_not_recur) return iceberg::Change{};
    connectors::ColumnEditor editor(attempt.table.metadata, declared, writers.has_ingestion);
    try {
      for (const sql::AlterColumns::Change& change : statement.changes) {
        if (auto line = editor.apply(statement, change)) lines.push_back(std::move(*line));
      }
    } catch (const Error& error) {
      lines.clear();
      if (precedent == ColumnHistory::Precedent::done) return iceberg::Change{};
      if (!call.home.settings.dry_run || !writers.has_jobs) throw;
      call.notices.push_back(may_work_once_loaded(error));
    }
    if (lines.empty()) return iceberg::Change{};

    notices = editor.notices();
    if (declared && history.first_definition.empty()) history.first_definition = without_options(*declared);
    if (declared) history.definition = without_options(*editor.declared());
    history.add(statement);
    iceberg::Change change{editor.update()};
    change.set_properties[std::string(ColumnHistory::kProperty)] = history.text();
    return change;
  };
  const iceberg::Table altered = iceberg::commit(lake.catalog_of(name), name, describe);
  jobs::record_alteration(call.home, before, altered);
  follow_history(call.home, altered);
  if (lines.empty()) return unchanged(subject, "is unchanged");
  call.notices.append_range(notices);
  return call.did(Verb::alter, subject, std::move(lines));
}

}  // namespace freshet::session

#include "connectors/sql_targets/ddl.h"

#include <algorithm>
#include <utility>

#include "base/failpoint.h"
#include "base/text.h"
#include "connectors/keys/primary_key.h"
#include "connectors/lake/declared_columns.h"
#include "connectors/system_columns.h"

namespace freshet::connectors::sql_targets {
namespace {

using nlohmann::json;

// So that no later value of the same scale is too large.
constexpr int kInferredPrecision = 38;

void alter(const Site& site, const std::string& change) {
  failpoint("sql.before_alter");
  site.dialect->execute(std::format("ALTER TABLE {} {}", quote(site.table), change));
  failpoint("sql.after_alter");
}

void add_column(const Site& site, const TableColumn& column) {
  alter(site, std::format("ADD COLUMN IF NOT EXISTS {} {}", quote(column.name), column.type));
}

// They come before the columns that they describe, which would otherwise pass for a user's.
void store_notes(const Site& site, const StoredTable& table, const json& notes) {
  if (notes == table.notes()) return;
  const Marks marks(*site.dialect, site.table, table.identity);
  failpoint("sql.before_notes");
  Transaction transaction(*site.dialect);
  marks.lock(kNotesOwner);
  if (!marks.swap(kNotesOwner, table.mark_text(kNotesOwner), notes.dump()))
    fail(ErrorKind::conflict, "Another process changed the columns of {} at the same time.", site.text);
  transaction.commit();
  failpoint("sql.after_notes");
}

std::string unused_name(const Site& site, std::span<const TableColumn> columns, const std::string& wanted) {
  std::string name = site.dialect->spelling(wanted);
  for (int suffix = 2; std::ranges::contains(columns, name, &TableColumn::name); ++suffix)
    name = site.dialect->spelling(std::format("{}_{}", wanted, suffix));
  return name;
}

// Adds it to `columns`, and not yet to the table.
TableColumn plan_column(const Site& site, std::vector<TableColumn>& columns, const Field& field, bool is_json) {
  TableColumn column = site.dialect->column_for(field, is_json);
  column.name = unused_name(site, columns, field.name);
  column.field.name = field.name;
  return columns.emplace_back(std::move(column));
}

json note_on(const TableColumn& column, json note) {
  note["name"] = column.field.name;
  if (column.field.type == Type::int64) note["integers"] = true;
  return note;
}

// Empty while one is missing.
std::vector<std::string> names_in(std::span<const TableColumn> columns, const std::vector<std::string>& key) {
  std::vector<std::string> names;
  for (const std::string& name : key) {
    const auto found = std::ranges::find_if(columns, [&](const auto& column) { return column.field.name == name; });
    if (found == columns.end()) return {};
    names.push_back(found->name);
  }
  return names;
}

void index_key(const Site& site, std::span<const TableColumn> columns, const std::vector<std::string>& key) {
  if (const auto names = names_in(columns, key); !names.empty()) site.dialect->index_key(site.table, names);
}

void create_table(const Site& site, const Declaration& declaration) {
  std::vector<TableColumn> columns;
  for (const Declaration::Column& column : declaration.columns)
    plan_column(site, columns, column.field, column.holds_json);
  for (const Field& field : declaration.system_columns) plan_column(site, columns, field, false);
  // Snowflake has no table without columns.
  if (columns.empty()) plan_column(site, columns, field_of(SystemColumn::run_id), false);

  std::vector<std::string> parts;
  parts.reserve(columns.size() + 1);
  for (const TableColumn& column : columns) parts.push_back(quote(column.name) + " " + column.type);
  parts.push_back(site.dialect->key_constraint(site.table, names_in(columns, declaration.key)));
  std::erase(parts, "");
  if (!site.dialect->has_schema(site.table.schema))
    site.dialect->execute("CREATE SCHEMA IF NOT EXISTS " + quote(site.table.schema));
  failpoint("sql.before_create");
  site.dialect->execute(std::format("CREATE TABLE IF NOT EXISTS {} ({})", quote(site.table), join(parts, ", ")));
  failpoint("sql.after_create");
}

bool holds_all_of(const TableColumn& wide, const TableColumn& narrow) {
  return wide.capacity.is_json() == narrow.capacity.is_json() && can_widen(narrow.field, wide.field);
}

// Brings a table to a declaration.
class Declarer {
 public:
  Declarer(const Site& site, const Declaration& declaration, StoredTable table)
      : site_(site), declaration_(declaration), table_(std::move(table)), notes_(table_.notes()) {}

  void carry_out() {
    if (declaration_.is_rekeyed) drop_key();
    for (const Declaration::Column& column : declaration_.columns) declare(column);
    // A table that a user made gets only those that the job's mode needs.
    const bool has_row_columns = table_.find(field_of(SystemColumn::run_id).name);
    for (const Field& field : declaration_.system_columns) {
      const bool is_wanted = has_row_columns || find_field(change_columns(), field.name);
      if (is_wanted && site_.may_add_columns && !table_.find(field.name))
        missing_.push_back(plan_column(site_, table_.columns, field, false));
    }
    store_notes(site_, table_, notes_);
    for (const TableColumn& column : missing_) add_column(site_, column);
    if (has_dropped_key_) index_key(site_, table_.columns, declaration_.key);
  }

 private:
  void drop_key() {
    if (!std::exchange(has_dropped_key_, true)) site_.dialect->drop_key(site_.table);
  }

  void declare(const Declaration::Column& declared) {
    const std::string& name = declared.field.name;
    const TableColumn wanted = site_.dialect->column_for(declared.field, declared.holds_json);
    auto column = std::ranges::find_if(table_.columns, [&](const TableColumn& each) {
      return each.field.name == name || (each.name == site_.dialect->spelling(name) && !notes_.contains(each.name));
    });
    if (column != table_.columns.end() && declared.is_retyped && site_.may_add_columns) retype(*column, wanted);
    if (column == table_.columns.end() || column->field.name.empty()) {
      if (!site_.may_add_columns) return;
      missing_.push_back(plan_column(site_, table_.columns, declared.field, declared.holds_json));
      column = table_.columns.end() - 1;
    }
    column->field.name = name;
    json& note = notes_[column->name] = note_on(*column, {{"role", "declared"}});
    if (wanted.field.type == Type::int64) note["integers"] = true;
    if (declared.holds_json) note["json-texts"] = true;
  }

  // A column that must make way is left with no name for jobs.
  void retype(TableColumn& column, const TableColumn& wanted) {
    if (holds_all_of(column, wanted)) return;
    if (holds_all_of(wanted, column) && site_.dialect->widen(site_.table, column, wanted)) return;
    if (std::ranges::contains(declaration_.key, column.field.name)) drop_key();
    const std::string type = column.capacity.is_json() ? "json" : type_name(column.field);
    const std::string retired =
        unused_name(site_, table_.columns, std::format("{}_{}", column.field.name, type.substr(0, type.find('('))));
    if (column.field.required) alter(site_, std::format("ALTER COLUMN {} DROP NOT NULL", quote(column.name)));
    alter(site_, std::format("RENAME COLUMN {} TO {}", quote(column.name), quote(retired)));
    column.name = retired;
    column.field.name.clear();
  }

  const Site& site_;
  const Declaration& declaration_;
  StoredTable table_;
  json notes_;
  std::vector<TableColumn> missing_;
  bool has_dropped_key_ = false;
};

// Records, lists and maps are all one type here, which is the one that a layout keeps as JSON.
Shape flattened(const Shape& shape) {
  Shape flat;
  for (const auto& [key, values] : shape.keys) {
    for (const Sighting& seen : values.sightings) {
      const bool is_nested = seen.type.mixed || !seen.type.wrappers.empty() || seen.type.leaf == Type::record;
      const Sighting whole{.type = is_nested ? ValueType{.mixed = true} : seen.type, .first = seen.first};
      flat.keys[key].merge({.sightings = {whole}, .collides = values.collides});
    }
  }
  return flat;
}

// As `evolve`, after it has made doubles of those integer columns that need and allow it.
Evolution evolve_widening(const Site& site, StoredTable& table, const Shape& shape) {
  Layout stored = table.layout(site);
  PrimaryKey{table.key}.settle_types(stored, shape);
  for (Column& column : stored.columns) column.stays_integer = false;
  while (true) {
    Evolution evolution = evolve(stored, shape);
    const auto replacing =
        std::ranges::find_if(evolution.layout.columns, [](const Column& each) { return each.replaces != FieldId(); });
    if (replacing == evolution.layout.columns.end()) return evolution;
    const TableColumn& integers = table.columns[std::to_underlying(replacing->replaces) - 1];
    if (site.dialect->widen(site.table, integers, site.dialect->column_for(replacing->field, false))) {
      table = StoredTable::require(site);
      return evolve_widening(site, table, shape);
    }
    stored.keep_integer(replacing->replaces);
  }
}

// The layout gets a place for the values, which no sink passes on.
Evolution leaving_out(const Site& site, const StoredTable& table, std::vector<Column> unknown) {
  Evolution evolution{table.layout(site)};
  std::vector<std::string> names;
  for (Column& column : unknown) {
    if (std::ranges::contains(table.key, column.field.name))
      refuse("The table {} has no column {} to merge by.", site.text, column.field.name);
    if (!std::ranges::contains(names, column.source.text)) names.push_back(column.source.text);
    column.field = {.id = column.field.id, .name = column.field.name};
    if (column.role != Role::overflow) column.role = Role::declared;
    evolution.layout.last_id = std::max(evolution.layout.last_id, column.field.id);
    evolution.layout.columns.push_back(std::move(column));
  }
  evolution.warnings.push_back(
      std::format("These fields are left out, since {} has no column for them and ADD_MISSING_COLUMNS is FALSE: {}.",
                  site.text, join(names, ", ")));
  return evolution;
}

}  // namespace

std::optional<StoredTable> find_unless_forbidden(const Site& site) {
  std::optional<StoredTable> table = StoredTable::read(site);
  if (!table && !site.may_create)
    refuse("The table {} does not exist. Create it, or leave out CREATE_TABLE_IF_MISSING = FALSE.", site.text);
  return table;
}

void declare_table(const Site& site, const Declaration& declaration) {
  std::optional<StoredTable> table = find_unless_forbidden(site);
  if (!table) create_table(site, declaration);
  Marks::create_if_missing(*site.dialect, site.table.schema);
  if (!table) table = StoredTable::require(site);
  // A fence and a first commit must meet at a row that both can lock.
  if (table->mark_text(site.job_name).empty())
    Marks(*site.dialect, site.table, table->identity).swap(site.job_name, "", JobMark().new_text());
  Declarer(site, declaration, *std::move(table)).carry_out();
}

Evolution evolve_table(const Site& site, StoredTable& table, const Shape& shape) {
  Evolution evolution = evolve_widening(site, table, flattened(shape));
  std::vector<Column> added = evolution.layout.columns;
  std::erase_if(added, [&](const Column& column) { return !column.is_stored() || table.find(column.field.name); });
  if (added.empty()) return {table.layout(site)};
  if (!site.may_add_columns) return leaving_out(site, table, std::move(added));

  std::erase_if(evolution.warnings, [](const std::string& text) { return text.ends_with("kept as JSON text."); });
  const json key_map = json::parse(evolution.layout.key_map());
  json notes = table.notes();
  std::vector<TableColumn> columns = table.columns;
  for (Column& column : added) {
    if (column.field.type == Type::decimal) column.field.precision = kInferredPrecision;
    const TableColumn planned = plan_column(site, columns, column.field, column.role == Role::json);
    const std::string id = std::to_string(std::to_underlying(column.field.id));
    notes[planned.name] = note_on(planned, key_map.value(id, json{{"role", "declared"}}));
    if (!equals_ignoring_case(planned.name, column.field.name))
      evolution.warnings.push_back(std::format("The field {} goes to the column {}.", column.field.name, planned.name));
  }
  store_notes(site, table, notes);
  for (const TableColumn& column : std::span(columns).subspan(table.columns.size())) add_column(site, column);
  if (names_in(table.columns, table.key).empty()) index_key(site, columns, table.key);
  table = StoredTable::require(site);
  return {table.layout(site), std::move(evolution.warnings)};
}

}  // namespace freshet::connectors::sql_targets

#include "jobs/replication/chosen_table.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"
#include "jobs/python_function.h"

namespace freshet::jobs::replication {
namespace {

using connectors::SourceColumn;
using connectors::SourceTable;
using connectors::SystemColumn;

const std::string& name_of(const SourceColumn& column) { return column.field.name; }

// As files' keys become columns: in lower case, distinct, and never a system column's.
std::vector<std::string> target_names(const SourceTable& table, const Replica& replica) {
  std::set<std::string> taken = {replica.is_delete_column, replica.operation_column, ""};
  std::vector<std::string> names;
  for (const SourceColumn& column : table.columns) {
    std::string stem = to_lower(name_of(column));
    if (connectors::is_system_name(stem)) stem[0] = '_';
    std::string& name = names.emplace_back(stem);
    for (int suffix = 2; !taken.insert(name).second; ++suffix) name = std::format("{}_{}", stem, suffix);
  }
  return names;
}

std::optional<size_t> find_column(const SourceTable& table, const std::string& name) {
  auto found = std::ranges::find(table.columns, name, name_of);
  if (found == table.columns.end())
    found =
        std::ranges::find_if(table.columns, [&](const auto& one) { return equals_ignoring_case(name_of(one), name); });
  return found == table.columns.end() ? std::nullopt : std::optional(found - table.columns.begin());
}

size_t require_column(const SourceTable& table, const std::string& name, std::string_view role) {
  if (const std::optional<size_t> found = find_column(table, name)) return *found;
  const std::vector names(std::from_range, table.columns | std::views::transform(name_of));
  refuse("Its {} {} is not among the columns that are read.{}", role, name, did_you_mean(name, names));
}

// Empty if the table has none.
std::string watermark_name(const Replica& replica, const SourceTable& table) {
  for (const auto& [name, column] : replica.options.map("WATERMARK_COLUMNS")) {
    if (equals_ignoring_case(name, table.full_name()) || equals_ignoring_case(name, table.name)) return column;
  }
  if (!replica.options.has("WATERMARK_COLUMN")) return "";
  std::string common = replica.options.identifier("WATERMARK_COLUMN");
  return replica.is_single() || find_column(table, common) ? common : "";
}

void choose_key(const Replica& replica, SourceTable& source, ChosenTable& chosen) {
  const std::vector<std::string>& own_key = chosen.own_key = source.key;
  if (replica.options.has("KEY_COLUMNS")) {
    source.key.clear();
    for (const sql::Path& path : replica.options.paths("KEY_COLUMNS")) source.key.push_back(join(path, "."));
  } else if (replica.mode == Mode::full) {
    source.key.clear();
  }
  for (std::string& name : source.key) {
    name = name_of(source.columns[require_column(source, name, "key column")]);
    chosen.outline.key.push_back(std::ranges::find(chosen.outline.columns, name, &Outline::Column::source_name)->name);
  }
  chosen.has_own_key = std::ranges::is_permutation(source.key, own_key);
  if (replica.mode == Mode::cdc && !own_key.empty() && !chosen.has_own_key)
    refuse("The log knows its rows by {}, so KEY_COLUMNS cannot be anything else.", join(own_key, ", "));
  if (replica.style == Style::soft_delete && source.key.empty())
    refuse("It has no primary key, so its deleted rows cannot be flagged.");
}

void choose_watermark(const Replica& replica, const SourceTable& source, ChosenTable& chosen) {
  const std::string name = watermark_name(replica, source);
  if (!name.empty() && !source.key.empty()) {
    chosen.watermark = require_column(source, name, "watermark column");
  } else if (!replica.is_single()) {
    chosen.warnings.push_back(std::format("The table {} has no {}, so it is copied in full whenever it has changed.",
                                          chosen.name, name.empty() ? "watermark column" : "primary key"));
  } else {
    refuse("MODE = INCREMENTAL needs {}.",
           name.empty() ? "a WATERMARK_COLUMN for it" : "a key to merge by, and it has none. Add KEY_COLUMNS = (...)");
  }
}

ChosenTable choose(const Replica& replica, connectors::Database& database, const SourceTable& whole) {
  ChosenTable chosen{.name = whole.name.empty() ? "query" : whole.full_name(),
                     .database = database.database_of(whole),
                     .outline = {.identity = whole.identity,
                                 .storage_version = whole.storage_version,
                                 .columns_version = whole.columns_version,
                                 .dropped_columns = whole.dropped_columns.value_or(-1)}};
  const auto source = std::make_shared<SourceTable>(whole);
  chosen.source = source;
  source->columns.clear();
  for (const auto& [column, name] : std::views::zip(whole.columns, target_names(whole, replica))) {
    const bool is_wanted = !replica.excludes(chosen.name, name_of(column));
    const bool is_read = is_wanted && (column.is_logged || replica.mode != Mode::cdc);
    if (is_wanted && !is_read) {
      chosen.warnings.push_back(
          std::format("The log lacks the values of {}.{}, so that column is left out.", chosen.name, name_of(column)));
    }
    if (is_read) source->columns.push_back(column);
    chosen.outline.columns.push_back(
        {name, name_of(column), column.native_type, is_read ? type_name(column.field) : "",
         column.has_default || column.field.required || whole.is_view || whole.name.empty()});
  }
  try {
    if (source->columns.empty()) refuse("It has no column to read.");
    if (whole.is_view && replica.mode == Mode::cdc) refuse("It is a view, whose changes are in no log.");
    choose_key(replica, *source, chosen);
    if (replica.mode == Mode::incremental) choose_watermark(replica, *source, chosen);
  } catch (const Error& error) {
    chosen.problem = error.what();
  }
  return chosen;
}

SourceTable query_table(const Replica& replica, connectors::Database& database) {
  std::string query = replica.options.string("QUERY");
  while (!query.empty() && (is_space(query.back()) || query.back() == ';')) query.pop_back();
  SourceTable table = database.describe(query);
  for (const SourceColumn& column : table.columns) {
    if (std::ranges::count(table.columns, name_of(column), name_of) > 1)
      refuse("The QUERY gives two columns named {}. Rename one with AS.", name_of(column));
  }
  return table;
}

SourceTable named_table(const Replica& replica, connectors::Database& database) {
  const std::vector<SourceTable> all = database.tables();
  const std::vector names(std::from_range, all | std::views::transform(&SourceTable::full_name));
  return *std::ranges::find(all, table_meant_by(replica.options.string("TABLE"), names, database.default_schema()),
                            &SourceTable::full_name);
}

// Such a column comes to the target as the records show it, or not at all.
bool is_edited(const Replica& replica, const std::string& name) {
  if (!replica.group.empty()) return false;
  const auto matches = [&](const sql::Path& path) { return fnmatch(path[0].c_str(), name.c_str(), 0) == 0; };
  return std::ranges::any_of(replica.options.paths("EXCLUDE_COLUMNS"),
                             [&](const sql::Path& path) { return path.size() == 1 && matches(path); }) ||
         std::ranges::contains(replica.options.assignments("COLUMN_TRANSFORMATIONS"), sql::Path{name},
                               &sql::Assignment::column);
}

// If it got another type on its way out, the target never heard of that, and so its values need a column of their own.
std::string key_of_dropped(const SourceColumn& column, const Outline& stored) {
  const std::string type = type_name(column.field);
  const auto known = stored.dropped_types.find(to_lower(name_of(column)));
  if (known == stored.dropped_types.end() || known->second == type) return name_of(column);
  return std::format("{}_{}", name_of(column), type.substr(0, type.find('(')));
}

}  // namespace

bool ChosenTable::knows(const SourceTable& version, const Outline& stored) const {
  return std::ranges::all_of(version.columns, [&](const SourceColumn& column) {
    const auto known = std::ranges::find(outline.columns, name_of(column), &Outline::Column::source_name);
    if (known == outline.columns.end()) return stored.dropped.contains(to_lower(name_of(column)));
    return known->type.empty() || known->type == type_name(column.field);
  });
}

std::shared_ptr<const connectors::RowFormat> ChosenTable::format_for(const SourceTable& version, const Replica& replica,
                                                                     const Outline& stored) const {
  connectors::RowFormat format{.database = database,
                               .parses_json = replica.options.boolean("PARSE_JSON_COLUMNS"),
                               .states_types = replica.style == Style::staging || python_function_in(replica.options),
                               .operation_key = replica.operation_column,
                               .is_delete_key = replica.is_delete_column};
  for (const SourceColumn& column : version.columns) {
    const auto known = std::ranges::find(outline.columns, name_of(column), &Outline::Column::source_name);
    if (known != outline.columns.end()) {
      format.keys.push_back(known->type.empty() ? "" : known->name);
    } else {
      // It has been dropped since, which does not change what happened.
      format.keys.push_back(
          replica.is_mirror() || replica.excludes(name, name_of(column)) ? "" : key_of_dropped(column, stored));
    }
  }
  for (const std::string& key : source->key) {
    const auto column = std::ranges::find(version.columns, key, name_of);
    if (column != version.columns.end()) format.key_columns.push_back(column - version.columns.begin());
  }
  return std::make_shared<connectors::RowFormat>(std::move(format));
}

std::vector<std::string> ChosenTable::match_key(const Replica& replica) const {
  return replica.is_mirror() ? outline.key : std::vector<std::string>();
}

connectors::Declaration ChosenTable::declaration(const Replica& replica, const Drift& drift) const {
  connectors::Declaration declared{.key = match_key(replica), .is_rekeyed = drift.is_rekeyed && replica.is_mirror()};
  const auto format = format_for(*source, replica);
  for (const auto& [column, name] : std::views::zip(source->columns, format->keys)) {
    if (is_edited(replica, name) || (column.holds_json && format->parses_json)) continue;
    const Field& field = column.field;
    declared.columns.push_back({{.name = name, .type = field.type, .precision = field.precision, .scale = field.scale},
                                column.holds_json,
                                drift.retyped.contains(name)});
  }
  const auto add = [&](SystemColumn column, const std::string& own_name) {
    if (own_name.empty()) return declared.system_columns.push_back(connectors::field_of(column));
    declared.columns.push_back({{.name = own_name, .type = connectors::field_of(column).type}});
  };
  if (replica.style == Style::history) {
    declared.system_columns.append_range(connectors::row_columns());
    add(SystemColumn::operation, replica.operation_column);
    add(SystemColumn::log_position, "");
  }
  if (replica.style != Style::exact) add(SystemColumn::is_delete, replica.is_delete_column);
  return declared;
}

std::vector<ChosenTable> choose_tables(const Replica& replica, connectors::Database& database) {
  std::vector<ChosenTable> chosen;
  if (replica.is_single()) {
    const bool is_query = replica.options.has("QUERY");
    chosen.push_back(
        choose(replica, database, is_query ? query_table(replica, database) : named_table(replica, database)));
    if (!chosen[0].problem.empty())
      refuse("Cannot load {}. {}", is_query ? "the query" : "the table " + chosen[0].name, chosen[0].problem);
    return chosen;
  }
  for (const SourceTable& table : database.tables()) {
    if (!table.is_view && replica.includes(table.full_name())) chosen.push_back(choose(replica, database, table));
  }
  return chosen;
}

std::string table_meant_by(const std::string& written, const std::vector<std::string>& names,
                           const std::string& default_schema) {
  std::string bare = written;
  std::erase_if(bare, [](char c) { return c == '"' || c == '`' || c == '[' || c == ']'; });
  const std::array spellings = {written, bare, default_schema + "." + written, default_schema + "." + bare};
  for (const std::string& spelling : spellings) {
    if (std::ranges::contains(names, spelling)) return spelling;
  }
  const auto only = [&](const auto& suits) -> std::optional<std::string> {
    const std::vector found(std::from_range, names | std::views::filter(suits));
    if (found.size() > 1) refuse("{} could be {}. Write which.", written, join(found, " or "));
    return found.empty() ? std::nullopt : std::optional(found[0]);
  };
  for (const std::string& spelling : spellings) {
    if (auto name = only([&](const std::string& one) { return equals_ignoring_case(one, spelling); })) return *name;
  }
  if (auto name = only([&](const std::string& one) { return to_lower(one).ends_with("." + to_lower(bare)); }))
    return *name;
  refuse("The source has no table {}.{}", written, did_you_mean(bare.contains('.') ? bare : spellings[3], names));
}

}  // namespace freshet::jobs::replication

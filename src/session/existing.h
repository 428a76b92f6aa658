// What a CREATE does when its name is taken.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/text.h"
#include "session/statements.h"
#include "sql/printer.h"

namespace freshet::session {

inline bool same_object(const std::string& a, const std::string& b) { return a == b; }
// `written` is of a later statement, and its catalog is not bound yet.
inline bool same_object(const sql::Path& written, const sql::Path& bound) {
  if (written.size() < 2 || bound.size() < 2) return false;
  iceberg::TableName name = connectors::lake_table_name(written);
  const iceberg::TableName other = connectors::lake_table_name(bound);
  if (name.catalog == connectors::kSqlakeCatalog && other.catalog == connectors::kLakeCatalog)
    name.catalog = other.catalog;
  return name == other;
}

// Then a plain CREATE is not compared, so that a script which creates an object and replaces it can be run again.
template <class Definition>
bool is_replaced_later(const Call& call, const Definition& object) {
  return std::ranges::any_of(call.context.later, [&](const sql::Statement& later) {
    const auto* create = std::get_if<sql::Create<Definition>>(&later.body);
    return create && create->if_exists == sql::IfExists::replace && same_object(create->definition.name, object.name);
  });
}

template <class Alter, class Definition>
sql::OptionList changes_to(const Definition& object, const sql::Statement& statement) {
  if constexpr (std::same_as<Definition, sql::JobDefinition>) {
    const auto* alter = std::get_if<sql::AlterView>(&statement.body);
    if (alter && same_object(alter->name, object.target)) return alter->changes;
  }
  const auto* alter = std::get_if<Alter>(&statement.body);
  return alter && same_object(alter->name, object.name) ? alter->changes : sql::OptionList();
}

constexpr std::string_view kReplaceOrKeep = "Write CREATE OR REPLACE to change it, or IF NOT EXISTS to keep it.";

[[noreturn]] inline void refuse_change(std::string_view subject, const std::vector<std::string>& differences,
                                       std::string_view remedy) {
  refuse("The {} exists already, and this statement would change it:\n  {}\n{}", subject, join(differences, "\n  "),
         remedy);
}

// Accepts a plain CREATE of an existing object, or refuses it with the differences and `remedy`.
//
// A script that creates an object and then changes it finds the changed one when it is run again. So whatever the rest
// of the script is going to set anyway is left out of the comparison.
template <class Alter, class Definition>
void require_match(const Call& call, std::string_view subject, const Definition& existing, Definition wanted,
                   const sql::OptionTable& table, std::string_view remedy) {
  if (sql::differences(existing, wanted, table).empty()) return;
  if (is_replaced_later(call, wanted)) return;
  for (const sql::Statement& later : call.context.later) {
    for (const sql::Option& change : changes_to<Alter>(wanted, later)) {
      const sql::OptionSpec* spec = table.find(change.name);
      if (!spec || !spec->is_mutable) continue;
      const auto is_changed = [&](const sql::Option& option) { return option.name == spec->name; };
      std::erase_if(wanted.options, is_changed);
      std::ranges::copy_if(existing.options, std::back_inserter(wanted.options), is_changed);
    }
  }
  const std::vector<std::string> differences = sql::differences(existing, wanted, table);
  if (!differences.empty()) refuse_change(subject, differences, remedy);
}

}  // namespace freshet::session

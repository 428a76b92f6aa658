#include "session/statements.h"

#include <array>
#include <format>
#include <utility>

#include "base/text.h"
#include "jobs/transform/tables.h"
#include "session/tables.h"
#include "sql/printer.h"

namespace freshet::session {

iceberg::TableName Call::table_name(const sql::Path& written) {
  require_writable_name(written);
  if (jobs::find_view(home, written)) refuse("{} is a materialized view, not a table.", join(written, "."));
  return connectors::lake_table_name(written);
}

void Call::note_ignored(const sql::OptionTable& table, const sql::OptionList& written) {
  if (const sql::OptionSpec* cluster = table.find("COMPUTE_CLUSTER");
      cluster && cluster->treatment == sql::Treatment::honoured)
    note_cluster(written);
  for (const sql::Option& option : written) {
    for (const std::string& notice : without_requirements(table).check({option}, "this statement").notices()) {
      notices.push_back(sql::located(option.location, notice));
    }
  }
}

Outcome Call::did(Verb verb, std::string_view subject, std::vector<std::string> differences) const {
  constexpr std::array kDone = {"Created", "Replaced", "Altered", "Paused", "Resumed", "Dropped"};
  constexpr std::array kToDo = {"Would create", "Would replace", "Would alter",
                                "Would pause",  "Would resume",  "Would drop"};
  const char* words = (home.settings.dry_run ? kToDo : kDone)[std::to_underlying(verb)];
  return {.changed = true, .message = std::format("{} {}.", words, subject), .differences = std::move(differences)};
}

Outcome unchanged(std::string_view subject, std::string_view state) {
  return {.message = std::format("The {} {}.", subject, state)};
}

sql::OptionTable without_requirements(const sql::OptionTable& table) {
  std::vector<sql::OptionSpec> specs(std::from_range, table.specs());
  for (sql::OptionSpec& spec : specs) spec.required = false;
  return sql::OptionTable(std::move(specs));
}

void require_unused(std::string_view subject, const std::vector<std::string>& users) {
  if (users.empty()) return;
  refuse("The {} cannot be dropped while it is used by {}. Drop {} first.", subject, join(users, ", "),
         users.size() == 1 ? "that" : "those");
}

std::string table_subject(const iceberg::TableName& name) {
  return "table " + sql::to_sql(connectors::full_name(name));
}

}  // namespace freshet::session

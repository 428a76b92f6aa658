#include "session/session.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "base/file_lock.h"
#include "base/log.h"
#include "base/text.h"
#include "jobs/transform/tables.h"
#include "ledger/acting_user.h"
#include "session/restriction.h"
#include "session/statements.h"
#include "session/tables.h"
#include "sql/catalog_names.h"
#include "sql/table_binding.h"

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

sql::OptionTable without_requirements(const sql::OptionTable& table) {
  std::vector<sql::OptionSpec> specs(std::from_range, table.specs());
  for (sql::OptionSpec& spec : specs) spec.required = false;
  return sql::OptionTable(std::move(specs));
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

void require_unused(std::string_view subject, const std::vector<std::string>& users) {
  if (users.empty()) return;
  refuse("The {} cannot be dropped while it is used by {}. Drop {} first.", subject, join(users, ", "),
         users.size() == 1 ? "that" : "those");
}

bool only_reads(const sql::Statement& statement) {
  const sql::Statement::Body& body = statement.body;
  return std::holds_alternative<sql::Query>(body) || std::holds_alternative<sql::Show>(body) ||
         std::holds_alternative<sql::ShowCreate>(body) || std::holds_alternative<sql::Describe>(body) ||
         std::holds_alternative<sql::ExplainJob>(body) || std::holds_alternative<sql::RefreshTable>(body) ||
         std::holds_alternative<sql::SetSetting>(body);
}

bool only_inspects(const sql::Statement& statement) {
  const sql::Statement::Body& body = statement.body;
  return std::holds_alternative<sql::VerifyJob>(body) || std::holds_alternative<sql::DiagnoseRun>(body) ||
         std::holds_alternative<sql::RunCheck>(body);
}

bool bind_catalogs(jobs::Home& home, sql::Statement& statement) {
  if (!home.lake.observed_lakes().empty())
    sql::bind_tables(statement,
                     [&](const sql::Path& name) { return is_system_name(name) ? name : home.lake.bind(name); });
  return !std::ranges::contains(home.lake.catalog_names(), connectors::kSqlakeCatalog) &&
         sql::rename_catalog(statement, connectors::kSqlakeCatalog, connectors::kLakeCatalog);
}

Outcome Session::execute(const sql::Statement& written, const Context& context) {
  const ledger::ActingUser author(context.user);
  sql::Statement statement = written;
  bool named_sqlake_catalog = false;
  Call call{home_, context, statement.location, statement.text, settings_};
  Outcome outcome = sql::at(statement.location, [&] {
    if (context.is_restricted) require_unrestricted_statement(statement);
    // Changes take turns, so that what one has looked up stays true, and two copies of a script can start at once.
    std::optional<FileLock> lock;
    if (!home_.settings.dry_run && !only_reads(statement))
      lock.emplace(only_inspects(statement) ? home_.inspection_lock() : home_.definitions_lock());
    // It may have waited long for its turn.
    if (lock && context.stop.stop_requested()) refuse("The statement was cancelled, and nothing was changed.");
    named_sqlake_catalog = bind_catalogs(home_, statement);
    return std::visit([&](const auto& body) { return carry_out(call, body); }, statement.body);
  });
  if (named_sqlake_catalog && !std::exchange(explained_sqlake_catalog_, true)) {
    outcome.notices.push_back(std::format("Tables of {} are local: they are in the catalog {} of {}, not in AWS Glue.",
                                          connectors::kSqlakeCatalog, connectors::kLakeCatalog,
                                          home_.settings.folder.string()));
  }
  for (const std::string& notice : call.notices) outcome.notices.push_back(sql::located(statement.location, notice));
  if (outcome.changed && !home_.settings.dry_run) log_info(outcome.message);
  return outcome;
}

}  // namespace freshet::session

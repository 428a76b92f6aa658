#include "session/session.h"

#include <algorithm>
#include <format>
#include <utility>

#include "base/file_lock.h"
#include "base/log.h"
#include "ledger/acting_user.h"
#include "session/restriction.h"
#include "session/statements.h"
#include "session/tables.h"
#include "sql/catalog_names.h"
#include "sql/table_binding.h"

namespace freshet::session {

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

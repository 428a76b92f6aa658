// CREATE, DROP and RUN CHECK.
#include "base/text.h"
#include "jobs/balance/check_queries.h"
#include "jobs/balance/checks.h"
#include "ledger/inbox.h"
#include "session/existing.h"
#include "session/listing.h"
#include "session/objects.h"
#include "session/statements.h"
#include "sql/printer.h"

namespace freshet::session {

Outcome carry_out(Call& call, const sql::CreateCheck& statement) {
  const sql::CheckDefinition wanted = jobs::resolve(statement.definition, call.location);
  const std::string subject = "check " + wanted.name;
  const std::string text = sql::to_sql(wanted);
  const std::optional<ledger::Definition> existing = call.home.ledger.find(ledger::ObjectKind::check, wanted.name);
  if (existing && (existing->sql == text || statement.if_exists == sql::IfExists::keep))
    return unchanged(subject, "exists already");
  if (existing && statement.if_exists == sql::IfExists::compare) {
    if (is_replaced_later(call, wanted)) return unchanged(subject, "exists already");
    refuse("The {} exists already, and this statement would change it. It is:\n{}\n{}", subject, existing->sql,
           kReplaceOrKeep);
  }
  call.notices.append_range(jobs::validate_check(call.home, wanted));
  if (existing) call.home.ledger.forget_measure(ledger::Balance::Kind::check, "", wanted.name);
  call.home.ledger.put(ledger::ObjectKind::check, wanted.name, text);
  return call.did(existing ? Verb::replace : Verb::create, subject);
}

Outcome carry_out(Call& call, const sql::DropCheck& statement) {
  const std::string subject = "check " + statement.name;
  if (statement.if_exists && !call.home.ledger.find(ledger::ObjectKind::check, statement.name))
    return unchanged(subject, "does not exist");
  require_check(call.home, statement.name);
  call.home.ledger.forget_measure(ledger::Balance::Kind::check, "", statement.name);
  call.home.ledger.remove(ledger::ObjectKind::check, statement.name);
  // An auditor may have raised an alert for it.
  const ledger::Finding gone{{{}, ledger::Concern::Kind::unbalanced, statement.name}, now()};
  ledger::Inbox(call.home.ledger).note({&gone, 1});
  return call.did(Verb::drop, subject);
}

Outcome carry_out(Call& call, const sql::RunCheck& statement) {
  std::vector<sql::CheckDefinition> checks =
      statement.name.empty() ? jobs::stored_checks(call.home) : std::vector{require_check(call.home, statement.name)};
  if (std::erase_if(checks, jobs::needs_run) > 0 && !statement.name.empty())
    refuse("The check {} is about the rows of one run, so it runs only before a commit.", statement.name);
  if (call.home.settings.dry_run)
    return {.message = std::format("Would run {}.", count_of(std::ssize(checks), "check"))};

  Listing listing{{"check_name"}, {"table_name"}, {"passed", Type::boolean}, {"detail"}};
  std::vector<std::string> failed;
  for (const sql::CheckDefinition& check : checks) {
    const auto [table, balance] = jobs::run_check(call.home, check);
    listing.add({check.name, table, balance.passed, balance.detail});
    if (!balance.passed) failed.push_back(check.name);
  }
  return {.rows = std::move(listing).to_result(),
          .failure = failed.empty()
                         ? ""
                         : std::format("{} failed: {}.", count_of(std::ssize(failed), "check"), join(failed, ", "))};
}

}  // namespace freshet::session

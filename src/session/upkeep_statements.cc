// OPTIMIZE, VACUUM and REFRESH TABLE.
#include "connectors/upkeep/options.h"
#include "jobs/upkeep.h"
#include "session/archive_statements.h"
#include "session/objects.h"
#include "session/statements.h"
#include "session/tables.h"
#include "sql/printer.h"

namespace freshet::session {
namespace {

// `heading` comes before the table's name.
Outcome upkeep_outcome(Call& call, const iceberg::TableName& name, std::string_view heading,
                       std::string_view idle_state, jobs::UpkeepReport report) {
  call.notices.append_range(report.notices);
  const std::string subject = table_subject(name);
  if (report.done.empty()) return unchanged(subject, idle_state);
  Outcome outcome{
      .changed = true, .message = std::format("{} {}.", heading, subject), .differences = std::move(report.done)};
  std::ranges::sort(report.files);
  for (const std::string& url : report.files) outcome.differences.push_back("  " + url);
  return outcome;
}

}  // namespace

Outcome carry_out(Call& call, const sql::Optimize& statement) {
  if (is_rolled_table(statement.table)) return roll_audit_records(call, statement);
  const iceberg::TableName name = call.table_name(statement.table);
  require_iceberg(call.home.lake.load(name), "be compacted by Freshet. Run Hudi's compaction and clustering");
  const sql::Options options = connectors::optimize_options().check(statement.options, "OPTIMIZE", call.location);
  return upkeep_outcome(call, name, call.home.settings.dry_run ? "Would optimize" : "Optimized",
                        "has nothing to compact", jobs::optimize(call.home, name, options));
}

Outcome carry_out(Call& call, const sql::Vacuum& statement) {
  const iceberg::TableName name = call.table_name(statement.table);
  require_iceberg(call.home.lake.load(name), "be vacuumed by Freshet. Run Hudi's cleaner");
  const sql::Options options = connectors::vacuum_options().check(statement.options, "VACUUM", call.location);
  if (options.has("MIN_ORPHAN_AGE") && options.duration("MIN_ORPHAN_AGE") < std::chrono::hours(1)) {
    call.notices.emplace_back(
        "With so short a MIN_ORPHAN_AGE, a file that another engine is about to commit counts as an orphan.");
  }
  jobs::UpkeepReport report = jobs::vacuum(call.home, name, options, statement.dry_run);
  if (!statement.dry_run) report.files.clear();
  const bool only_tells = statement.dry_run || call.home.settings.dry_run;
  Outcome outcome =
      upkeep_outcome(call, name, only_tells ? "Would vacuum" : "Vacuumed", "has nothing to remove", std::move(report));
  outcome.changed &= !statement.dry_run;
  return outcome;
}

Outcome carry_out(Call& call, const sql::RefreshTable& statement) {
  const iceberg::TableName name = load_table(call.home, statement.table).name;
  call.home.lake.catalog_of(name).forget(name);
  return unchanged(table_subject(name), "is read afresh");
}

}  // namespace freshet::session

#include "jobs/archive/settings.h"

#include "base/text.h"
#include "ledger/audit_store.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace freshet::jobs {

const sql::OptionTable& archive_options() {
  static const sql::OptionTable table{
      {.name = "ROLL_AFTER",
       .type = sql::OptionType::duration,
       .maximum = 100LL * 366 * 24 * 3600,
       .default_value = "30 DAYS",
       .is_mutable = true,
       .description = "Older audit records move from the ledger into Iceberg tables."},
      {.name = "ROLL_INTO",
       .default_value = "'lake.freshet_audit'",
       .is_mutable = true,
       .description = "The catalog and database of those tables. Records that have rolled stay where they are."},
  };
  return table;
}

sql::Options archive_settings(Home& home) {
  const std::string stored = ledger::AuditStore(home.ledger).archive_settings();
  const sql::OptionList written =
      stored.empty() ? sql::OptionList() : std::get<sql::AlterTable>(sql::parse_script(stored, "").at(0).body).changes;
  return archive_options().check(written, sql::to_sql(kRolledTable));
}

std::vector<std::string> alter_archive_settings(Home& home, const sql::OptionList& changes) {
  const sql::Options existing = archive_settings(home);
  const sql::Options wanted = existing.altered(changes);
  if (wanted.is_written("ROLL_INTO")) {
    sql::at(wanted.location("ROLL_INTO"), [&] {
      const std::string place = archive_place(wanted);
      home.lake.catalog(catalog_in(place));
      if (const std::string obstacle = obstacle_to_rolling(home, place); !obstacle.empty()) refuse("{}", obstacle);
    });
  }
  std::vector<std::string> differences = existing.differences(wanted);
  if (!differences.empty()) {
    ledger::AuditStore(home.ledger)
        .set_archive_settings(
            std::format("ALTER TABLE {} SET {}", sql::to_sql(kRolledTable), sql::to_sql(wanted.list())));
  }
  return differences;
}

std::string archive_place(const sql::Options& settings) {
  std::string place = to_lower(settings.string("ROLL_INTO"));
  if (std::ranges::count(place, '.') != 1 || place.starts_with('.') || place.ends_with('.') ||
      place.ends_with(".information_schema"))
    refuse("ROLL_INTO takes a catalog and a database, as in 'lake.freshet_audit'.");
  return place;
}

std::string obstacle_to_rolling(const Home& home, const std::string& place) {
  if (!home.state || catalog_in(place) != connectors::kLakeCatalog) return "";
  return std::format(
      "With --state, audit records cannot roll into {}, which is lost with the home's disk. Name another catalog: "
      "ALTER TABLE {} SET ROLL_INTO = 'my_catalog.freshet_audit'",
      place, sql::to_sql(kRolledTable));
}

}  // namespace freshet::jobs

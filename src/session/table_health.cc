#include "session/table_health.h"

#include "base/text.h"
#include "jobs/balance/checks.h"
#include "jobs/job.h"
#include "jobs/repair/staleness.h"
#include "session/objects.h"
#include "sql/printer.h"
#include "sql/wording.h"

namespace freshet::session {
namespace {

struct TableHealth {
  std::vector<std::string> writers;
  std::optional<Timestamp> last_commit;
  std::string stale_job;
};

std::map<std::string, TableHealth> health_of_tables(jobs::Home& home) {
  const jobs::Graph graph(home);
  const std::map<std::string, std::string> stale = jobs::stale_jobs(home, graph);
  std::map<std::string, TableHealth> tables;
  for (const jobs::Node* node : graph.in_order()) {
    std::vector<std::string> names;
    if (!node->definition.groups.empty()) {
      for (const ledger::JobRecord& part : home.ledger.parts(node->record.id) | std::views::values) {
        if (!part.target_identity.empty()) names.push_back(jobs::target_text(definition_of(part)));
      }
    } else {
      names.push_back(node->definition.is_view() ? sql::to_sql(node->definition.target)
                                                 : jobs::Job(home, node->record).target_name);
    }
    const std::optional<Timestamp> last_commit = home.ledger.totals(node->record.id).last_commit;
    for (const std::string& name : names) {
      TableHealth& table = tables[name];
      table.writers.push_back(node->record.name);
      table.last_commit = std::max(table.last_commit, last_commit);
      if (stale.contains(node->record.name)) table.stale_job = stale.at(node->record.name);
    }
  }
  for (const sql::CheckDefinition& check : jobs::stored_checks(home)) tables[sql::to_sql(check.table)];
  return tables;
}

engine::Datum as_fraction(std::optional<int64_t> millionths) {
  return millionths ? engine::Datum(static_cast<double>(*millionths) / 1e6) : engine::Datum();
}

// Null if there is none.
const ledger::Measure* measure_named(std::span<const ledger::Measure> measures, ledger::Balance::Kind kind,
                                     const std::string& name) {
  const auto found =
      std::ranges::find_if(measures, [&](const auto& one) { return one.kind == to_string(kind) && one.name == name; });
  return found == measures.end() ? nullptr : &*found;
}

}  // namespace

Listing monitoring_tables(jobs::Home& home) {
  Listing listing{
      {"table_name"}, {"written_by"},          {"last_commit_at", Type::timestamp}, {"is_stale", Type::boolean},
      {"repair"},     {"score", Type::float64}};
  for (const std::string_view name : ledger::kDimensionNames) listing.add_column({name.data(), Type::float64});
  listing.add_column({"failing_checks"});

  const std::vector<ledger::Quality> qualities = home.ledger.quality();
  const std::vector<ledger::Measure> measures = home.ledger.measures();
  for (const auto& [name, table] : health_of_tables(home)) {
    const auto found =
        std::ranges::find_if(qualities, [&](const ledger::Quality& one) { return one.occasion.target == name; });
    const ledger::Quality quality = found == qualities.end() ? ledger::Quality() : *found;

    std::vector<engine::Datum> row{
        name,
        or_null(join(table.writers, ", ")),
        or_null(table.last_commit),
        !table.stale_job.empty(),
        or_null(table.stale_job.empty() ? "" : jobs::replay_stale_statement(table.stale_job)),
        as_fraction(quality.overall())};
    row.append_range(quality.scores | std::views::transform(as_fraction));
    std::vector<std::string> failing;
    for (const ledger::Measure& measure : measures) {
      if (measure.target == name && measure.kind == to_string(ledger::Balance::Kind::check) && measure.failed > 0)
        failing.push_back(measure.name);
    }
    row.push_back(or_null(join(failing, ", ")));
    listing.add(std::move(row));
  }
  return listing;
}

Listing monitoring_expectations(jobs::Home& home) {
  Listing listing{{"job_name"},
                  {"expectation_name"},
                  {"expectation"},
                  {"action"},
                  {"records_checked", Type::int64},
                  {"triggered_count", Type::int64},
                  {"last_checked_at", Type::timestamp},
                  {"job_id"}};
  const std::vector<ledger::Measure> measures = home.ledger.measures();
  for (const ledger::JobRecord& job : home.ledger.jobs()) {
    for (const sql::Expectation& expectation : definition_of(job).expectations) {
      int64_t checked = 0;
      int64_t failed = 0;
      std::optional<Timestamp> time;
      for (const ledger::Measure& measure : measures) {
        if (measure.kind != to_string(ledger::Balance::Kind::expectation) || measure.job_name != job.name ||
            measure.name != expectation.name)
          continue;
        checked += measure.checked;
        failed += measure.failed;
        time = std::max(time, std::optional(measure.updated_at));
      }
      listing.add({job.name, expectation.name, expectation.predicate,
                   std::string(sql::kViolationActions[std::to_underlying(expectation.on_violation)]), checked, failed,
                   or_null(time), job.id.text});
    }
  }
  return listing;
}

Listing monitoring_checks(jobs::Home& home) {
  Listing listing{{"check_name"},
                  {"table_name"},
                  {"schedule"},
                  {"passed", Type::boolean},
                  {"checked", Type::int64},
                  {"failed", Type::int64},
                  {"last_checked_at", Type::timestamp},
                  {"definition"}};
  const std::vector<ledger::Measure> measures = home.ledger.measures();
  for (const sql::CheckDefinition& check : jobs::stored_checks(home)) {
    std::vector<engine::Datum> row{check.name, sql::to_sql(check.table),
                                   check.every ? "EVERY " + sql::to_sql(sql::Value{*check.every}) : "BEFORE COMMIT"};
    if (const ledger::Measure* last = measure_named(measures, ledger::Balance::Kind::check, check.name))
      row.insert(row.end(), {last->failed == 0, last->checked, last->failed, last->updated_at});
    row.resize(7);
    row.emplace_back(sql::to_sql(check));
    listing.add(std::move(row));
  }
  return listing;
}

}  // namespace freshet::session

#include "ledger/scores.h"

#include "ledger/event_queue.h"
#include "ledger/ledger.h"
#include "ledger/run_rows.h"

namespace freshet::ledger {
namespace {

constexpr std::string_view kQuality =
    "SELECT run_id, job_name, target, max(scored_at), accuracy, consistency, completeness, integrity, timeliness "
    "FROM quality";

std::string_view name_of(std::optional<Dimension> dimension) {
  return dimension ? kDimensionNames[std::to_underlying(*dimension)] : "";
}

Balance read_balance(Row row) {
  return {from_string(row.text(), Balance::Kind::verify),
          row.text(),
          row.flag(),
          row.integer(),
          row.integer(),
          row.text(),
          row.text(),
          row.text(),
          dimension_named(row.text())};
}

Measure read_measure(Row row) {
  return {row.text(),    row.text(),    row.text(), row.text(), dimension_named(row.text()),
          row.integer(), row.integer(), row.time()};
}

Quality read_quality(Row row) {
  Quality quality{{{row.text()}, row.text(), row.text(), row.time()}};
  for (std::optional<int64_t>& score : quality.scores) score = row.optional_integer();
  return quality;
}

// With `adds`, its counts are added to those that are there.
void put_measure(sqlite::Database& database, const Measure& measure, bool adds) {
  database.execute(
      "INSERT INTO measures VALUES (?1, ?2, ?3, ?4, ?5, max(?6, 0), max(?7, 0), ?8) ON CONFLICT DO UPDATE SET "
      "dimension = ?5, checked = max(checked * ?9 + ?6, 0), failed = max(failed * ?9 + ?7, 0), updated_at = ?8",
      measure.target, measure.kind, measure.job_name, measure.name, name_of(measure.dimension), measure.checked,
      measure.failed, to_micros(measure.updated_at), int64_t{adds});
}

Measure measure_of(const Occasion& occasion, const Balance& balance) {
  return {occasion.target,
          std::string(to_string(balance.kind)),
          balance.kind == Balance::Kind::check ? "" : occasion.job_name,
          balance.name,
          balance.dimension,
          balance.checked,
          balance.failed,
          occasion.time};
}

}  // namespace

std::vector<Balance> balances_of(const sqlite::Database& database, const RunId& run) {
  return read_all(database.query("SELECT kind, name, passed, checked, failed, expected, actual, detail, dimension "
                                 "FROM balances WHERE run_id = ? ORDER BY rowid",
                                 run.text),
                  read_balance);
}

void insert_balances(sqlite::Database& database, const Occasion& occasion, std::span<const Balance> balances) {
  for (const Balance& balance : balances) {
    database.execute("INSERT OR REPLACE INTO balances VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     occasion.run.text, to_micros(occasion.time), occasion.target, occasion.job_name,
                     to_string(balance.kind), balance.name, int64_t{balance.passed}, balance.checked, balance.failed,
                     balance.expected, balance.actual, balance.detail, name_of(balance.dimension));
  }
}

void count_run(sqlite::Database& database, const RunRecord& run, int64_t sign) {
  const Occasion occasion{run.id, run.job_name, run.target, now()};
  const Counts& counts = run.counts;
  const auto add = [&](const char* name, Dimension dimension, int64_t checked, int64_t failed) {
    if (checked != 0 || failed != 0)
      put_measure(database, {run.target, "run", "", name, dimension, sign * checked, sign * failed, occasion.time},
                  true);
  };
  // The records of a retry were counted as rejects when they first came.
  const int64_t retried = run.kind == RunKind::rejects ? counts.rows_read : 0;
  const int64_t records = std::max(counts.rows_read, counts.rows_produced) - retried;
  add("rejects", Dimension::completeness, records, counts.rows_rejected - retried);
  add("casts", Dimension::accuracy, records, counts.failed_casts + counts.values_substituted);
  add("late rows", Dimension::timeliness, records, counts.rows_late);

  for (const Balance& balance : balances_of(database, run.id)) {
    Measure measure = measure_of(occasion, balance);
    if (balance.kind == Balance::Kind::expectation) {
      measure.checked *= sign;
      measure.failed *= sign;
      const bool is_known =
          database
              .query("SELECT 1 FROM measures WHERE target = ? AND kind = ? AND job_name = ? AND name = ?",
                     measure.target, measure.kind, measure.job_name, measure.name)
              .step();
      if (sign > 0 || is_known) put_measure(database, measure, true);
    } else if (balance.kind == Balance::Kind::check && sign > 0) {
      put_measure(database, measure, false);
    }
  }
}

std::pair<std::optional<int64_t>, std::optional<int64_t>> rescore(sqlite::Database& database,
                                                                  const Occasion& occasion) {
  // An aggregate gives a row even if there is none, with nulls for the scores.
  const Quality before =
      read_all(database.query(std::format("{} WHERE target = ?", kQuality), occasion.target), read_quality).at(0);
  Quality after;
  sqlite::Statement scores = database.query(
      "SELECT dimension, CAST(1e6 * avg(1 - min(failed, checked) * 1.0 / checked) + 1e-6 AS INTEGER) FROM measures "
      "WHERE target = ? AND checked > 0 GROUP BY 1",
      occasion.target);
  while (scores.step()) {
    if (const auto dimension = dimension_named(scores.text(0)))
      after.scores[std::to_underlying(*dimension)] = scores.integer(1);
  }
  if (after.scores != before.scores) {
    const int64_t time = std::max(to_micros(occasion.time), to_micros(before.occasion.time) + 1);
    database.execute("INSERT INTO quality VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", occasion.target, time, occasion.run.text,
                     occasion.job_name, after.scores[0], after.scores[1], after.scores[2], after.scores[3],
                     after.scores[4]);
  }
  return {before.overall(), after.overall()};
}

void Ledger::add_balances(const Occasion& occasion, std::span<const Balance> balances) {
  change("check", [&] {
    insert_balances(database_, occasion, balances);
    if (!occasion.run.text.empty()) return;
    EventQueue::enter_balances(database_, occasion, balances);
    for (const Balance& balance : balances) put_measure(database_, measure_of(occasion, balance), false);
    rescore(database_, occasion);
  });
}

std::vector<Balance> Ledger::balances(const RunId& run) const {
  const std::lock_guard lock(mutex_);
  return balances_of(database_, run);
}

std::vector<Measure> Ledger::measures() const {
  const std::lock_guard lock(mutex_);
  return read_all(database_.query("SELECT * FROM measures"), read_measure);
}

std::vector<Measure> Ledger::failed_balances(Timestamp since) const {
  const std::lock_guard lock(mutex_);
  return read_all(database_.query("SELECT target, kind, job_name, '', '', count(*), sum(NOT passed), max(checked_at) "
                                  "FROM balances WHERE checked_at >= ? GROUP BY 1, 2, 3",
                                  to_micros(since)),
                  read_measure);
}

void Ledger::forget_measure(Balance::Kind kind, const std::string& job_name, const std::string& name) {
  change("define", [&] {
    std::vector<std::string> targets;
    for (sqlite::Statement gone =
             database_.query("DELETE FROM measures WHERE kind = ? AND job_name = ? AND name = ? RETURNING target",
                             to_string(kind), job_name, name);
         gone.step();)
      targets.push_back(gone.text(0));
    for (const std::string& target : targets) {
      rescore(database_, {.target = target, .time = now()});
      if (kind == Balance::Kind::check) EventQueue::enter_dropped_check(database_, target, name);
    }
  });
}

std::vector<Quality> Ledger::quality() const {
  const std::lock_guard lock(mutex_);
  return read_all(database_.query(std::format("{} GROUP BY target", kQuality)), read_quality);
}

}  // namespace freshet::ledger

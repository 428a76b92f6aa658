#include "ledger/event_queue.h"

#include <algorithm>

#include "ledger/acting_user.h"
#include "ledger/record_json.h"
#include "ledger/rows.h"
#include "ledger/run_rows.h"
#include "ledger/scores.h"

namespace freshet::ledger {
namespace {

// Events are deleted once every sink is past them, so the sinks then remember where the numbers had got to.
constexpr std::string_view kLastEventNumber =
    "coalesce((SELECT max(number) FROM events), (SELECT max(position) FROM event_sinks), 0)";

bool has_sinks(const sqlite::Database& database) { return database.query("SELECT 1 FROM event_sinks").step(); }

void prune_events(sqlite::Database& database) {
  database.execute("DELETE FROM events WHERE number <= coalesce((SELECT min(position) FROM event_sinks), ?)",
                   INT64_MAX);
}

// The failed ones come first, so that they stay in an event that must be cut short.
nlohmann::json failures_first(std::vector<Balance> balances) {
  std::ranges::stable_sort(balances, {}, &Balance::passed);
  return json_of(balances);
}

SinkState read_sink_state(Row row) {
  return {row.text(),    row.text(),    row.text(),          row.integer(),       row.integer(),
          row.integer(), row.integer(), row.optional_time(), row.optional_time(), row.text()};
}

Event read_event(Row row) { return {row.integer(), static_cast<Event::Kind>(row.integer()), row.time(), row.text()}; }

}  // namespace

void EventQueue::define_sink(const std::string& name, const std::string& sql, int64_t most_pending) {
  change("define", [&](sqlite::Database& database) {
    database.execute(
        "INSERT INTO definitions VALUES ('event_sink', ?, ?, ?, ?) ON CONFLICT DO UPDATE SET sql = excluded.sql", name,
        sql, to_micros(now()), current_user());
    database.execute(std::format("INSERT INTO event_sinks (name, id, most_pending, position) VALUES (?, ?, ?, {}) "
                                 "ON CONFLICT DO UPDATE SET most_pending = excluded.most_pending, last_error = ''",
                                 kLastEventNumber),
                     name, random_uuid(), most_pending);
  });
}

void EventQueue::drop_sink(const std::string& name) {
  change("define", [&](sqlite::Database& database) {
    database.execute("DELETE FROM definitions WHERE kind = 'event_sink' AND name = ?", name);
    database.execute("DELETE FROM event_sinks WHERE name = ?", name);
    prune_events(database);
  });
}

std::vector<SinkState> EventQueue::sinks() const {
  static const std::string select = std::format(
      "SELECT id, name, sql, position, {} - position, delivered, lost, "
      "(SELECT time FROM events WHERE number = position + 1), last_delivered_at, last_error "
      "FROM event_sinks JOIN definitions USING (name) WHERE kind = 'event_sink' ORDER BY name",
      kLastEventNumber);
  return look([&](const sqlite::Database& database) { return read_all(database.query(select), read_sink_state); });
}

std::vector<Event> EventQueue::events_after(int64_t number, int64_t most) const {
  return look([&](const sqlite::Database& database) {
    return read_all(database.query("SELECT * FROM events WHERE number > ? ORDER BY number LIMIT ?", number, most),
                    read_event);
  });
}

void EventQueue::record_delivery(const std::string& sink_id, int64_t position, const std::string& error) {
  change("deliver", [&](sqlite::Database& database) {
    database.execute(
        "UPDATE event_sinks SET delivered = delivered + max(?2 - position, 0), position = max(position, ?2), "
        "last_delivered_at = iif(?2 > position, ?3, last_delivered_at), last_error = ?4 WHERE id = ?1",
        sink_id, position, to_micros(now()), error);
    prune_events(database);
  });
}

void EventQueue::enter(sqlite::Database& database, Event::Kind kind, const std::string& facts) {
  if (!has_sinks(database)) return;
  database.execute(std::format("INSERT INTO events VALUES ({} + 1, ?, ?, ?)", kLastEventNumber),
                   int64_t{std::to_underlying(kind)}, to_micros(now()), facts);
  const int64_t overflowing = database.execute(
      "UPDATE event_sinks SET lost = lost + newest - most_pending - position, position = newest - most_pending "
      "FROM (SELECT max(number) AS newest FROM events) WHERE newest - position > most_pending");
  if (overflowing > 0) prune_events(database);
}

void EventQueue::enter_run(sqlite::Database& database, const RunId& run) {
  if (!has_sinks(database)) return;
  const std::string led = select_runs(std::format("WHERE {} ORDER BY id = ?1, rowid", kLedRuns));
  for (const RunRecord& record : read_all(database.query(led, run.text), read_run)) {
    nlohmann::json facts = json_of(record);
    facts["balances"] = failures_first(balances_of(database, record.id));
    enter(database, Event::Kind::run, one_line(facts));
  }
}

void EventQueue::enter_balances(sqlite::Database& database, const Occasion& occasion,
                                std::span<const Balance> balances) {
  if (!has_sinks(database)) return;
  enter(database, Event::Kind::balances,
        one_line({{"job_name", occasion.job_name},
                  {"target", occasion.target},
                  {"checked_at", to_rfc3339(occasion.time)},
                  {"balances", failures_first({std::from_range, balances})}}));
}

void EventQueue::enter_dropped_check(sqlite::Database& database, const std::string& target, const std::string& name) {
  enter(database, Event::Kind::balances,
        one_line({{"job_name", ""},
                  {"target", target},
                  {"checked_at", to_rfc3339(now())},
                  {"balances", nlohmann::json::array()},
                  {"dropped_check", name}}));
}

void EventQueue::enter_job_state(sqlite::Database& database, const JobId& job) {
  nlohmann::json facts;
  if (auto query =
          database.query("SELECT name, CASE WHEN dropped_at THEN 'dropped' WHEN paused THEN 'paused' ELSE 'active' END "
                         "FROM jobs WHERE id = ? AND parent = ''",
                         job.text);
      query.step())
    facts = {{"job_name", query.text(0)}, {"state", query.text(1)}};
  if (!facts.is_null()) enter(database, Event::Kind::job, one_line(facts));
}

}  // namespace freshet::ledger

#include "ledger/inbox.h"

#include <algorithm>

#include "ledger/record_json.h"
#include "ledger/rows.h"
#include "ledger/run_rows.h"
#include "ledger/scores.h"

namespace freshet::ledger {
namespace {

constexpr int64_t kMostBadMessages = 10'000;
constexpr std::string_view kAlertColumns =
    "id, namespace, job_name, kind, balance, message, run_id, raised_at, resolved_at";
constexpr std::string_view kOfConcern = "namespace = ?1 AND job_name = ?2 AND kind = ?3 AND balance = ?4";

Alert read_alert(Row row) {
  return {row.text(), {{row.text(), row.text()}, from_string(row.text(), Concern::Kind::silent), row.text()},
          row.text(), {row.text()},
          row.time(), row.optional_time()};
}

HeardJob read_heard_job(Row row) {
  return {{row.text(), row.text()}, row.time(), row.time(), row.flag(), row.flag(), row.flag()};
}

BadMessage read_bad_message(Row row) { return {row.text(), row.time(), row.text(), row.text(), row.text()}; }

int stage_of(RunStatus status) { return status == RunStatus::running ? 0 : status < RunStatus::undone ? 1 : 2; }

// Another tool may spread what it knows of a run over several events.
RunRecord merge_runs(RunRecord newer, RunRecord older) {
  const auto progress = [](const RunRecord& run) { return std::pair(stage_of(run.status), run.ended_at); };
  if (progress(newer) < progress(older)) std::swap(newer, older);
  newer.started_at = std::min(newer.started_at, older.started_at);
  for (const auto member : {&RunRecord::source, &RunRecord::target, &RunRecord::error}) {
    if ((newer.*member).empty()) newer.*member = older.*member;
  }
  for (const CountColumn& column : count_columns())
    newer.counts.*column.member = std::max(newer.counts.*column.member, older.counts.*column.member);
  return newer;
}

bool is_own_run(const sqlite::Database& database, const RunId& run) {
  return database.query("SELECT 1 FROM runs WHERE id = ? AND namespace = ''", run.text).step();
}

void store_run(sqlite::Database& database, const std::string& space, RunRecord run) {
  for (RunRecord& known : read_all(database.query(select_runs("WHERE id = ?"), run.id.text), read_run))
    run = merge_runs(std::move(run), std::move(known));
  run.cluster = space;
  database.execute("DELETE FROM runs WHERE id = ?", run.id.text);
  insert_run(database, run);
  complete_run(database, run);
  database.execute(
      "UPDATE runs SET (namespace, status, ended_at, error, quality_before, quality_after) = (?, ?, ?, ?, ?, ?) "
      "WHERE id = ?",
      space, to_string(run.status), run.ended_at.transform(to_micros), run.error, run.quality_before, run.quality_after,
      run.id.text);
  // A retry of rejects and its original may be heard of in either order.
  database.execute(
      "UPDATE runs SET retried_by = retry.id FROM runs AS retry WHERE runs.id IN (?1, ?2) "
      "AND retry.replay_of = runs.id AND retry.kind = 'rejects' "
      "AND retry.status IN ('committed', 'undone', 'replaced')",
      run.id.text, run.replay_of.text);
}

// Another tool may repeat an assertion in several events of a run. The latest holds.
void store_balances(sqlite::Database& database, const Report& report) {
  const Occasion& occasion = report.occasion;
  if (!report.run) return insert_balances(database, occasion, report.balances);
  for (const Balance& balance : report.balances) {
    const auto rows_with = [&](std::string_view sql) {
      return database.query(sql, occasion.run.text, to_string(balance.kind), balance.name, to_micros(occasion.time))
          .step();
    };
    if (rows_with("SELECT 1 FROM balances WHERE run_id = ? AND kind = ? AND name = ? AND checked_at > ?")) continue;
    rows_with("DELETE FROM balances WHERE run_id = ? AND kind = ? AND name = ? AND checked_at <= ?");
    insert_balances(database, occasion, {&balance, 1});
  }
}

void weigh(sqlite::Database& database, const Finding& finding, std::vector<Alert>& changed) {
  const Concern& concern = finding.concern;
  const auto query = [&](std::string_view sql, const auto&... more) {
    return database.query(sql, concern.job.space, concern.job.name, to_string(concern.kind), concern.balance, more...);
  };
  const int64_t time = to_micros(finding.time);
  const bool is_well = finding.trouble.empty();
  // In a tie, trouble wins.
  const bool is_outdated =
      query(std::format("SELECT 1 FROM concerns WHERE {} AND as_of > ?5", kOfConcern), time - int64_t{is_well}).step();
  if (!is_outdated) query("INSERT OR REPLACE INTO concerns VALUES (?, ?, ?, ?, ?)", time).step();

  if (is_well) {
    if (is_outdated) return;
    changed.append_range(read_all(query(std::format("UPDATE alerts SET resolved_at = ?5, well_as_of = ?6 WHERE {} AND "
                                                    "resolved_at IS NULL RETURNING {}",
                                                    kOfConcern, kAlertColumns),
                                        to_micros(now()), time),
                                  read_alert));
  } else if (!query(
                  std::format("SELECT 1 FROM alerts WHERE {} AND (resolved_at IS NULL OR well_as_of > ?5)", kOfConcern),
                  time)
                  .step()) {
    // Trouble that is heard of only after its end still gets its alert, which is resolved at once.
    const Alert& alert = changed.emplace_back(random_uuid(), concern, finding.trouble, finding.run, now());
    query("INSERT INTO alerts VALUES (?5, ?1, ?2, ?3, ?4, ?6, ?7, ?8, NULL, NULL)", alert.id, alert.message,
          alert.run.text, to_micros(alert.raised_at))
        .step();
    if (!is_outdated) return;
    changed.append_range(read_all(
        query(
            std::format("UPDATE alerts SET resolved_at = raised_at, well_as_of = (SELECT as_of FROM concerns WHERE {}) "
                        "WHERE id = ?5 RETURNING {}",
                        kOfConcern, kAlertColumns),
            alert.id),
        read_alert));
  }
}

void hear_from(sqlite::Database& database, const Report& report, std::vector<Alert>& changed) {
  const auto& [space, name] = report.job;
  const int64_t time = to_micros(report.time);
  database.execute(
      "INSERT INTO heard_jobs (namespace, job_name, last_event_at, last_heard_at, expects_heartbeats) "
      "VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET last_event_at = ?3, last_heard_at = ?4, "
      "expects_heartbeats = ?5 WHERE ?3 > last_event_at",
      space, name, time, to_micros(now()), int64_t{report.expects_heartbeats});
  if (!report.state) return;
  const bool is_latest =
      database.execute(
          "UPDATE heard_jobs SET is_paused = ?3, is_dropped = ?4, state_as_of = ?5 "
          "WHERE namespace = ?1 AND job_name = ?2 AND state_as_of <= ?5",
          space, name, int64_t{report.state == JobState::paused}, int64_t{report.state == JobState::dropped}, time) > 0;
  if (!is_latest || report.state != JobState::dropped) return;
  changed.append_range(
      read_all(database.query(
                   std::format("UPDATE alerts SET resolved_at = ?, well_as_of = ? WHERE namespace = ? AND job_name = ? "
                               "AND resolved_at IS NULL RETURNING {}",
                               kAlertColumns),
                   to_micros(now()), time + 1, space, name),
               read_alert));
}

}  // namespace

std::string_view to_string(Concern::Kind kind) {
  return std::array{"failed", "unbalanced", "silent"}[std::to_underlying(kind)];
}

std::string json_text_of(const Alert& alert) {
  nlohmann::json object{{"alert_id", alert.id},
                        {"state", alert.resolved_at ? "resolved" : "raised"},
                        {"kind", to_string(alert.concern.kind)},
                        {"namespace", alert.concern.job.space},
                        {"job_name", alert.concern.job.name},
                        {"message", alert.message},
                        {"raised_at", to_rfc3339(alert.raised_at)}};
  if (!alert.concern.balance.empty()) object["balance"] = alert.concern.balance;
  if (!alert.run.text.empty()) object["run_id"] = alert.run.text;
  if (alert.resolved_at) object["resolved_at"] = to_rfc3339(*alert.resolved_at);
  return one_line(object);
}

void Inbox::announce(sqlite::Database& database, std::span<const Alert> alerts) {
  for (const Alert& alert : alerts) enter(database, Event::Kind::alert, json_text_of(alert));
}

std::vector<Alert> Inbox::store(std::span<const Report> reports, std::span<const BadMessage> bad_messages) {
  std::vector<Alert> changed;
  change("receive", [&](sqlite::Database& database) {
    for (const Report& report : reports) {
      // A home may audit itself.
      if (!report.run || !is_own_run(database, report.run->id)) {
        if (report.run) store_run(database, report.job.space, *report.run);
        store_balances(database, report);
      }
      for (const Finding& finding : report.findings) weigh(database, finding, changed);
      if (report.is_sign_of_life) hear_from(database, report, changed);
    }
    for (const BadMessage& bad : bad_messages) {
      database.execute("INSERT OR IGNORE INTO bad_events VALUES (NULL, ?, ?, ?, ?, CAST(? AS BLOB))", bad.digest,
                       to_micros(bad.received_at), bad.origin, bad.reason, bad.start);
      database.execute("DELETE FROM bad_events WHERE number <= (SELECT max(number) FROM bad_events) - ?",
                       kMostBadMessages);
    }
    announce(database, changed);
  });
  return changed;
}

std::vector<Alert> Inbox::note(std::span<const Finding> findings) {
  std::vector<Alert> changed;
  change("alert", [&](sqlite::Database& database) {
    for (const Finding& finding : findings) weigh(database, finding, changed);
    announce(database, changed);
  });
  return changed;
}

bool Inbox::has(const RunId& run) const {
  return look([&](const sqlite::Database& database) {
    return database.query("SELECT 1 FROM runs WHERE id = ?", run.text).step();
  });
}

std::vector<HeardJob> Inbox::jobs() const {
  return look([](const sqlite::Database& database) {
    return read_all(
        database.query("SELECT namespace, job_name, last_event_at, last_heard_at, expects_heartbeats, "
                       "is_paused, EXISTS (SELECT 1 FROM alerts WHERE namespace = job.namespace AND job_name "
                       "= job.job_name AND kind = 'silent' AND resolved_at IS NULL) "
                       "FROM heard_jobs AS job WHERE NOT is_dropped"),
        read_heard_job);
  });
}

std::vector<Alert> Inbox::alerts() const {
  return look([](const sqlite::Database& database) {
    return read_all(database.query(std::format("SELECT {} FROM alerts ORDER BY rowid", kAlertColumns)), read_alert);
  });
}

std::vector<BadMessage> Inbox::bad_messages() const {
  return look([](const sqlite::Database& database) {
    return read_all(database.query("SELECT digest, received_at, origin, reason, start FROM bad_events ORDER BY number"),
                    read_bad_message);
  });
}

}  // namespace freshet::ledger

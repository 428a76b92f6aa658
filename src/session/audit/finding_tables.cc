// What was found wrong, or right: `rejects`, `errors`, `balances` and `quality`.

#include "base/text.h"
#include "connectors/locations.h"
#include "session/audit.h"
#include "session/audit/trail_table.h"
#include "session/audit/values.h"

namespace freshet::session {
namespace {

using ledger::Book;

ledger::Condition status_is_committed(const char* column) { return {.column = column, .values = {"committed"}}; }

// A run that has been replaced or undone since was not halted either.
ledger::Condition was_not_halted(const char* column) {
  return {.column = column, .values = {"committed", "replaced", "undone"}};
}

std::string reject_position(const StoredValues& reject) {
  return ledger::Reject{reject.text("file"), reject.integer("row"), reject.integer("line")}.position();
}

std::vector<DerivedValues> position_of_reject(const StoredValues& reject) {
  return {{{"position", reject_position(reject)}}};
}

engine::Datum as_line(const ledger::Cell& line) {
  return std::get<int64_t>(line) > 0 ? engine::Datum(std::get<int64_t>(line)) : engine::Datum();
}

engine::Datum as_raw(const ledger::Cell& bytes) { return std::get<std::string>(bytes); }

DerivedValues error_row(const char* kind, const std::string& subject, const std::string& message,
                        std::optional<int64_t> records) {
  return {{"kind", kind}, {"subject", or_null(subject)}, {"message", message}, {"records", or_null(records)}};
}

std::vector<DerivedValues> error_of_reject(const StoredValues& reject) {
  return {error_row("reject", reject_position(reject), reject.text("reason"), 1)};
}

std::vector<DerivedValues> error_of_file(const StoredValues& file) {
  if (file.text("problem").empty()) return {};
  return {error_row("failed file", connectors::file_name_of(file.text("url")), file.text("problem"), {})};
}

std::vector<DerivedValues> error_of_balance(const StoredValues& balance) {
  const int64_t failed = balance.integer("failed");
  std::string message = balance.text("detail");
  if (message.empty())
    message = std::format("{} of {} failed.", format_count(failed), format_count(balance.integer("checked")));
  return {error_row("violation", balance.text("name"), message, failed)};
}

std::vector<DerivedValues> error_of_warning(const StoredValues& warning) {
  return {error_row("warning", "", warning.text("message"), {})};
}

std::vector<DerivedValues> error_of_casts(const StoredValues& run) {
  return {error_row("failed cast", "", count_of(run.integer("failed_casts"), "value") + " became null.", {})};
}

std::vector<DerivedValues> overall_score(const StoredValues& scores) {
  ledger::Quality quality;
  for (auto&& [name, score] : std::views::zip(ledger::kDimensionNames, quality.scores)) {
    if (scores.has(name)) score = scores.integer(name);
  }
  const std::optional<int64_t> overall = quality.overall();
  return {{{"overall", overall ? as_fraction(*overall) : engine::Datum()}}};
}

}  // namespace

std::shared_ptr<const engine::Table> audit_rejects(jobs::Home& home) {
  return trail_table(home,
                     {{"run_id"},
                      {"job_name"},
                      derived("position"),
                      {"reason"},
                      {"raw", Type::string, "", as_raw},
                      {"file"},
                      {"row_number", Type::int64, "row"},
                      {"line", Type::int64, "", as_line},
                      {"target"},
                      {"started_at", Type::timestamp}},
                     {{Book::rejects,
                       {status_is_committed("run_status"), {.column = "retried_by", .values = {""}}},
                       {"file", "row", "line"},
                       position_of_reject}});
}

std::shared_ptr<const engine::Table> audit_errors(jobs::Home& home) {
  const auto any = [](const char* count) {
    return ledger::Condition{count, ledger::Condition::Test::at_least, {int64_t{1}}};
  };
  const ledger::Condition of_going_run = was_not_halted("run_status");
  return trail_table(
      home,
      {{"run_id"},
       {"job_name"},
       derived("kind"),
       derived("subject"),
       derived("message"),
       derived("records", Type::int64),
       {"target"},
       {"occurred_at", Type::timestamp, std::string(kBookTime)}},
      {{Book::rejects, {of_going_run}, {"file", "row", "line", "reason"}, error_of_reject},
       {Book::inputs, {of_going_run}, {"url", "problem"}, error_of_file},
       {Book::balances, {of_going_run, any("failed")}, {"name", "checked", "failed", "detail"}, error_of_balance},
       {Book::warnings, {of_going_run}, {"message"}, error_of_warning},
       {Book::runs, {was_not_halted("status"), any("failed_casts")}, {"failed_casts"}, error_of_casts}});
}

std::shared_ptr<const engine::Table> audit_balances(jobs::Home& home) {
  return trail_table(home,
                     {{"run_id"},
                      {"job_name"},
                      {"target"},
                      {"checked_at", Type::timestamp},
                      {"kind"},
                      {"name"},
                      {"passed", Type::boolean},
                      {"checked", Type::int64},
                      {"failed", Type::int64},
                      {"expected"},
                      {"actual"},
                      {"detail"},
                      {"dimension"},
                      {"run_status"}},
                     {{Book::balances}});
}

std::shared_ptr<const engine::Table> audit_quality(jobs::Home& home) {
  std::vector<TrailColumn> columns = {{"target"}, {"scored_at", Type::timestamp}, derived("overall", Type::float64)};
  TrailPart part{.book = Book::quality, .derive = overall_score};
  for (const std::string_view dimension : ledger::kDimensionNames) {
    columns.push_back({std::string(dimension), Type::float64, "", as_fraction});
    part.needs.emplace_back(dimension);
  }
  columns.append_range(std::vector<TrailColumn>{{"run_id"}, {"job_name"}});
  return trail_table(home, std::move(columns), {std::move(part)});
}

}  // namespace freshet::session

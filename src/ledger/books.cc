#include "ledger/books.h"

#include <algorithm>
#include <format>
#include <utility>

namespace freshet::ledger {
namespace {

using ColumnType = BookColumn::Type;

std::vector<BookColumn> stored_columns(const sqlite::Database& database, const std::string& table) {
  std::vector<BookColumn> columns;
  for (auto info = database.query("SELECT name, type FROM pragma_table_info(?) WHERE name != 'recalled'", table);
       info.step();) {
    const std::string name = info.text(0);
    ColumnType type = info.text(1) == "BLOB" ? ColumnType::bytes : ColumnType::text;
    if (info.text(1) == "INTEGER") type = name.ends_with("_at") ? ColumnType::time : ColumnType::integer;
    columns.push_back({name == "id" ? "run_id" : name, type, name, std::format("x.\"{}\"", name)});
  }
  return columns;
}

// `order` is that within a run. Reading goes from the runs to their records, so that the indexes of runs serve.
BookLayout layout_within_runs(const sqlite::Database& database, const std::string& table, std::string_view order) {
  BookLayout layout{table, "started_at", stored_columns(database, table),
                    std::format("runs r CROSS JOIN {} x ON x.run_id = r.id", table),
                    std::format("r.started_at, r.rowid, {}", order)};
  std::ranges::find(layout.columns, "run_id", &BookColumn::name)->sql = "r.id";
  layout.columns.append_range(std::vector<BookColumn>{{"job_name", ColumnType::text, "", "r.job_name"},
                                                      {"target", ColumnType::text, "", "r.target"},
                                                      {"started_at", ColumnType::time, "", "r.started_at"},
                                                      {"run_status", ColumnType::text, "", "r.status"}});
  return layout;
}

// By a retry, or by the load of a later version of its file.
constexpr const char* kRejectTakenOverBy = R"(
  coalesce(nullif(r.retried_by, ''), (
    SELECT later.id FROM run_inputs i CROSS JOIN runs later ON later.id = i.run_id
    WHERE i.replaces_rows AND i.url IN (x.file, 'file://' || x.file) AND i.first_sequence > x.sequence
      AND i.problem = '' AND later.job_id = r.job_id AND later.status = 'committed'), ''))";

BookLayout with_column(BookLayout layout, BookColumn column) {
  layout.columns.push_back(std::move(column));
  return layout;
}

}  // namespace

const BookColumn* BookLayout::find(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &BookColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

BookLayout layout_of(const sqlite::Database& database, Book book) {
  const auto on_its_own = [&](const std::string& table, const std::string& time, std::string_view tie) {
    return BookLayout{table, time, stored_columns(database, table), table + " x", std::format("x.{}, {}", time, tie)};
  };
  switch (book) {
    case Book::runs:
      return on_its_own("runs", "started_at", "x.rowid");
    case Book::inputs:
      // Version 4 did not number the files of a run, and left this 0.
      return with_column(layout_within_runs(database, "run_inputs", "x.ordinal"),
                         {"is_numbered", ColumnType::integer, "", "r.last_column_id != 0"});
    case Book::rejects:
      return with_column(layout_within_runs(database, "rejects", "x.file, x.row"),
                         {"retried_by", ColumnType::text, "", kRejectTakenOverBy});
    case Book::warnings:
      return layout_within_runs(database, "run_warnings", "x.message");
    case Book::triggers:
      return layout_within_runs(database, "run_triggers", "x.triggered_run_id");
    case Book::attempts:
      return layout_within_runs(database, "run_attempts", "x.number");
    case Book::balances:
      return with_column(on_its_own("balances", "checked_at", "x.rowid"),
                         {"run_status", ColumnType::text, "", "(SELECT status FROM runs WHERE id = x.run_id)"});
    case Book::quality:
      return on_its_own("quality", "scored_at", "x.target");
  }
  std::unreachable();
}

bool Condition::holds_for(const Cell& cell) const {
  if (test == Test::in) return std::ranges::contains(values, cell);
  return cell.index() == values[0].index() && (test == Test::at_least ? cell >= values[0] : cell <= values[0]);
}

std::string to_literal(const Cell& cell, BookColumn::Type type) {
  if (const auto* number = std::get_if<int64_t>(&cell)) return std::to_string(*number);
  const auto* text = std::get_if<std::string>(&cell);
  if (!text) return "NULL";
  if (type != ColumnType::bytes && !text->contains('\0') && !text->contains('\'')) return "'" + *text + "'";
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string blob = "x'";
  for (const unsigned char byte : *text) blob += {kDigits[byte / kDigits.size()], kDigits[byte % kDigits.size()]};
  blob += '\'';
  return type == ColumnType::bytes ? blob : std::format("CAST({} AS TEXT)", blob);
}

}  // namespace freshet::ledger

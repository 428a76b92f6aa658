// The kinds of audit record that can roll out of the ledger, as plain rows. Each row also has what it takes to find
// and to judge it without its run: `run_id`, `job_name`, `target` and a time.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/sqlite.h"

namespace freshet::ledger {

enum class Book : uint8_t { runs, inputs, rejects, warnings, triggers, balances, quality, attempts };
constexpr std::array kBooks = {Book::runs,     Book::inputs,   Book::rejects, Book::warnings,
                               Book::triggers, Book::balances, Book::quality, Book::attempts};

// Times are microseconds.
using Cell = std::variant<std::monostate, int64_t, std::string>;
using Entry = std::vector<Cell>;
// Fills in the next entry, or returns false at the end.
using NextEntry = std::move_only_function<bool(Entry&)>;

struct BookColumn {
  enum class Type : uint8_t { integer, time, text, bytes };

  std::string name;
  Type type = Type::text;
  std::string stored_as;  // Its name in the book's table. Empty if it is taken from the run.
  std::string sql;
};

struct BookLayout {
  std::string table;
  std::string time_column;
  std::vector<BookColumn> columns;
  // Clauses of a query, in which the book's table is `x`.
  std::string from;
  std::string order;

  // Null if there is none.
  const BookColumn* find(std::string_view name) const;
};

// It follows the ledger's tables, so a column that a migration adds is rolled too.
BookLayout layout_of(const sqlite::Database& database, Book book);

struct Condition {
  enum class Test : uint8_t { in, at_least, at_most };

  std::string column;
  Test test = Test::in;
  std::vector<Cell> values;  // One, but for `in`.

  bool holds_for(const Cell& cell) const;
};

// SQL that gives exactly this value, whatever bytes it has.
std::string to_literal(const Cell& cell, BookColumn::Type type = BookColumn::Type::text);

}  // namespace freshet::ledger

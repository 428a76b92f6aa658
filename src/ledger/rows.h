// Reads query results into records.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/sqlite.h"
#include "ledger/records.h"

namespace freshet::ledger {

// Gives the columns of the current row one after the other.
class Row {
 public:
  explicit Row(const sqlite::Statement& statement) : statement_(statement) {}

  std::string text() { return statement_.text(next_++); }
  int64_t integer() { return statement_.integer(next_++); }
  bool flag() { return integer() != 0; }
  Timestamp time() { return from_micros(integer()); }
  std::optional<Timestamp> optional_time() { return skip_null() ? std::nullopt : std::optional(time()); }
  std::optional<std::string> optional_text() { return skip_null() ? std::nullopt : std::optional(text()); }
  std::optional<int64_t> optional_integer() { return skip_null() ? std::nullopt : std::optional(integer()); }
  // Takes two columns.
  std::optional<Position> optional_position() {
    const std::optional<Timestamp> when = optional_time();
    const int64_t sequence = integer();
    return when.transform([&](Timestamp at) { return Position{at, sequence}; });
  }

 private:
  bool skip_null() {
    if (!statement_.is_null(next_)) return false;
    ++next_;
    return true;
  }

  const sqlite::Statement& statement_;
  int next_ = 0;
};

template <class Record>
std::vector<Record> read_all(sqlite::Statement query, Record (*read)(Row)) {
  std::vector<Record> records;
  while (query.step()) records.push_back(read(Row(query)));
  return records;
}

// Nothing if the query gives no row.
template <class Record>
std::optional<Record> read_first(sqlite::Statement query, Record (*read)(Row)) {
  return query.step() ? std::optional(read(Row(query))) : std::nullopt;
}

}  // namespace freshet::ledger

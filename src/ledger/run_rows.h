// Runs as rows of the ledger. For use inside this layer, with its lock held.
#pragma once

#include <format>
#include <span>
#include <string>
#include <utility>

#include "base/error.h"
#include "ledger/rows.h"

namespace freshet::ledger {

// The run ?1, and those that it leads.
constexpr std::string_view kLedRuns = "(id = ?1 OR (leader = ?1 AND leader != ''))";

// `rest` follows `FROM runs`.
std::string select_runs(std::string_view rest);
RunRecord read_run(Row row);
Counts read_counts(Row& row);
// Every count's name in `pattern`, with commas between.
std::string each_count(std::format_string<const char* const&> pattern);

// Enters all that is known at plan.
void insert_run(sqlite::Database& database, const RunRecord& run);
// Enters the rest, and calls the run balanced.
void complete_run(sqlite::Database& database, const RunRecord& run);
void replace_inputs(sqlite::Database& database, const RunId& run, std::span<const InputRecord> inputs);

// The value of an enumeration whose `to_string` this is.
template <class Enum>
Enum from_string(const std::string& text, Enum last) {
  for (int i = 0; i <= std::to_underlying(last); ++i) {
    if (to_string(static_cast<Enum>(i)) == text) return static_cast<Enum>(i);
  }
  fail(ErrorKind::internal, "The ledger has the unknown word '{}'.", text);
}

}  // namespace freshet::ledger

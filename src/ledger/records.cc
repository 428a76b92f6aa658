#include "ledger/records.h"

#include <array>
#include <format>
#include <utility>

namespace freshet::ledger {

std::span<const CountColumn> count_columns() {
  static constexpr auto kColumns = std::to_array<CountColumn>({
      {"rows_read", &Counts::rows_read},
      {"rows_filtered", &Counts::rows_filtered},
      {"rows_rejected", &Counts::rows_rejected},
      {"rows_written", &Counts::rows_written},
      {"bytes_read", &Counts::bytes_read},
      {"failed_casts", &Counts::failed_casts},
      {"rows_produced", &Counts::rows_produced},
      {"rows_superseded", &Counts::rows_superseded},
      {"rows_deduplicated", &Counts::rows_deduplicated},
      {"deletes_applied", &Counts::deletes_applied},
      {"rows_removed", &Counts::rows_removed},
      {"rows_late", &Counts::rows_late},
      {"rows_unmatched", &Counts::rows_unmatched},
      {"values_substituted", &Counts::values_substituted},
      {"rows_restored", &Counts::rows_restored},
  });
  return kColumns;
}

Counts& Counts::operator+=(const Counts& other) {
  for (const CountColumn& column : count_columns()) this->*column.member += other.*column.member;
  return *this;
}

std::string_view to_string(RunStatus status) {
  constexpr std::array<std::string_view, 6> kNames = {"running",   "committed", "failed",
                                                      "abandoned", "undone",    "replaced"};
  return kNames[std::to_underlying(status)];
}

std::string_view to_string(RunKind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"load", "replay", "rejects", "undo"};
  return kNames[std::to_underlying(kind)];
}

std::string_view to_string(Balance::Kind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"rows", "expectation", "check", "verify"};
  return kNames[std::to_underlying(kind)];
}

std::optional<int64_t> Quality::overall() const {
  int64_t sum = 0;
  int64_t count = 0;
  for (const std::optional<int64_t>& score : scores) {
    sum += score.value_or(0);
    count += score.has_value();
  }
  return count == 0 ? std::nullopt : std::optional(sum / count);
}

std::string Reject::position() const {
  return line > 0 ? std::format("{}:{} (record {})", file, line, row) : std::format("{} (record {})", file, row);
}

std::optional<Dimension> dimension_named(std::string_view name) {
  const auto* found = std::ranges::find(kDimensionNames, name);
  if (found == kDimensionNames.end()) return std::nullopt;
  return static_cast<Dimension>(found - kDimensionNames.begin());
}

}  // namespace freshet::ledger

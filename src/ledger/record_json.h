// Runs and balances as the JSON that events carry. docs/events.md lists the members.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "ledger/records.h"

namespace freshet::ledger {

// `2026-01-05T08:30:00.000000Z`
std::string to_rfc3339(Timestamp time);

// Bytes that are not UTF-8 are replaced.
std::string one_line(const nlohmann::json& value);

// A run's definition is among the members, with any secret that it holds.
nlohmann::json json_of(const RunRecord& run);
nlohmann::json json_of(std::span<const Balance> balances);

// These pass over unknown members, and throw on a missing or wrong one.
RunRecord run_from_json(const nlohmann::json& object);
std::vector<Balance> balances_from_json(const nlohmann::json& array);
Timestamp time_from_json(const nlohmann::json& text);
// Small enough to be added to others.
int64_t count_from_json(const nlohmann::json& number);

}  // namespace freshet::ledger

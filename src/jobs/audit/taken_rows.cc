#include "jobs/audit/taken_rows.h"

#include <nlohmann/json.hpp>

#include "sql/printer.h"

namespace freshet::jobs {

std::string extent_of(const QueryShape& shape, const Step& step, Tables& tables) {
  nlohmann::json inputs = nlohmann::json::array();
  for (const auto& [input, intake] : std::views::zip(shape.inputs, step.intakes)) {
    // The numbers and times of an external table's rows are made up as they are read.
    if (intake.stretches.empty() || tables.is_external(input.table->name)) continue;
    const ledger::Position end = intake.rows.end;
    const SequenceBounds sequences = SequenceBounds::of(intake.stretches);
    inputs.push_back({{"table", sql::to_sql(full_path(input.table->name))},
                      {"column", input.column},
                      {"first-time", to_micros(intake.stretches.front().time)},
                      {"last-time", to_micros(end.time) - (end.sequence == 0 ? 1 : 0)},
                      {"first-sequence", sequences.first},
                      {"last-sequence", sequences.last}});
  }
  return inputs.empty() ? "" : nlohmann::json{{"inputs", std::move(inputs)}}.dump();
}

}  // namespace freshet::jobs

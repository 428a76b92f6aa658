// One run of a transformation, into a table or into files.
#pragma once

#include "jobs/load.h"
#include "jobs/transform/transformation.h"

namespace freshet::jobs {

struct Transformed {
  RunId run;
  ledger::Counts counts;
  std::vector<std::string> warnings;
};

// Throws as `Run::carry_out` does.
Transformed transform(Transformation& transformation, const connectors::TargetState& target, const Step& step,
                      Timestamp clock, const TaskProgress& on_progress);

// `lake.shop.orders, lake.shop.customers`
std::string sources_of(const sql::JobDefinition& job);

}  // namespace freshet::jobs

// What in a job's definition gives another result each time, and so cannot be compared.
#pragma once

#include "jobs/job.h"

namespace freshet::jobs {

struct Volatility {
  std::set<std::string> columns;  // Dotted paths in lower case.
  bool of_rows = false;           // Even which rows there are.
  bool of_rounding = false;       // It aggregates, in no fixed order.
};

// With `is_read_anew`, system columns are volatile too.
bool is_volatile(const std::string& expression, bool is_read_anew = false);
Volatility volatility_of(const Job& job, const connectors::TargetState& target);

}  // namespace freshet::jobs

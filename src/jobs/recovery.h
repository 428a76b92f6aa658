// Ends runs that did not reach their last step. The target's mark alone says whether one committed.
#pragma once

#include <exception>
#include <functional>
#include <map>
#include <string>

#include "jobs/home.h"

namespace freshet::jobs {

// Settles or abandons every open run, or the chosen ones. Only the process that holds the runner's lock may call it.
// Returns, for each job name whose run had to stay open, the reason; such a job must not run.
std::map<std::string, std::string> recover(Home& home,
                                           const std::function<bool(const ledger::RunRecord&)>& is_left_over = {});

// For a run of this process that has just failed. True if it committed all the same, and now needs settling. Otherwise
// it is closed, or left open for `recover` if even that fails.
bool close_after_error(Home& home, const ledger::RunRecord& run, const std::exception& error) noexcept;

}  // namespace freshet::jobs

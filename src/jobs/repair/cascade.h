// Carries a repair downstream. The stale runs in the ledger say what is left to do, so a crash loses none of it.
#pragma once

#include "jobs/graph.h"
#include "jobs/repair/repair_plan.h"
#include "jobs/turn.h"

namespace freshet::jobs {

// A step for each of these runs that still stands.
RepairPlan plan_stale_runs(const History& history, std::span<const ledger::StaleRun> stale);

// Replays the job's runs that a CASCADE has made stale. False if it must first wait for a job or view upstream.
bool carry_on_cascade(Turn& turn, const Graph& graph);

}  // namespace freshet::jobs

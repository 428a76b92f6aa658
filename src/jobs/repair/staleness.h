// Which downstream runs a repair makes stale, and which tables are stale as a result.
#pragma once

#include "jobs/graph.h"
#include "jobs/repair/repair_plan.h"

namespace freshet::jobs {

// There is an outcome for each step of the plan. With `reaches_others`, it has also replaced or brought back rows of
// other runs.
std::vector<ledger::StaleRun> runs_made_stale(const Job& job, const RepairPlan& plan,
                                              std::span<const ledger::Outcome> outcomes, bool reaches_others);

// The jobs and views that the rows of these tables come to, however indirectly. Writers come before their readers.
std::vector<const Node*> downstream_of(const Graph& graph, std::vector<sql::Path> tables);

// For each job or view whose table is out of date, by name: the one that has stale runs, which may be itself.
std::map<std::string, std::string> stale_jobs(const Home& home, const Graph& graph);

// The statement that brings the job's table, and all after it, up to date.
std::string replay_stale_statement(const std::string& job);

}  // namespace freshet::jobs

// What CREATE checks of a transformation job or view, and makes for it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "jobs/home.h"

namespace freshet::jobs {

// As `Engine::check_syntax`, for a query that may call `time_filter`.
void check_query_syntax(engine::Engine& engine, sql::Query query);

// As `resolve` of jobs/definition.h.
sql::JobDefinition resolve_transformation(sql::JobDefinition job, const std::filesystem::path& folder,
                                          const sql::Location& location);

// Checks a resolved definition against the home, and then creates its table if that is missing. Returns notices.
std::vector<std::string> prepare_transformation(Home& home, const sql::JobDefinition& job);

// Refuses a change after which the job's position would mean something else.
void require_same_input(const sql::JobDefinition& before, const sql::JobDefinition& after);

}  // namespace freshet::jobs

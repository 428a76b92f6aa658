// The options of transformation jobs and views.
#pragma once

#include "sql/options.h"
#include "sql/statement.h"

namespace freshet::jobs {

const sql::OptionTable& transformation_options();
const sql::OptionTable& view_options();

// As `check_options` of jobs/definition.h.
sql::Options check_transformation_options(const sql::JobDefinition& job, const sql::Location& location);

}  // namespace freshet::jobs

#include "jobs/transform/options.h"

#include <algorithm>

#include "connectors/files/file_output.h"
#include "connectors/sql_targets/sql_target.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/commit_interval.h"
#include "jobs/python_function.h"
#include "sql/ignored_option.h"

namespace freshet::jobs {
namespace {

using sql::OptionType;

const sql::OptionTable& common_options() {
  static const sql::OptionTable table{
      {.name = "COMMENT", .is_mutable = true, .description = "Free text."},
      {.name = "MAX_ROWS_PER_RUN",
       .type = OptionType::integer,
       .minimum = 1,
       .default_value = "20000000",
       .is_mutable = true,
       .description = "A larger backlog is committed in several runs. A window that must be whole is never divided."},
      compute_cluster_option(),
  };
  return table;
}

// A transformation's RUN_INTERVAL is its window, wherever it writes.
const sql::OptionTable& sql_transformation_options() {
  static const sql::OptionTable table = [] {
    std::vector<sql::OptionSpec> specs(std::from_range, connectors::sql_target_options().specs());
    std::erase_if(specs, [](const sql::OptionSpec& spec) { return spec.name == "RUN_INTERVAL"; });
    for (const sql::OptionSpec& spec : transformation_options().specs()) {
      if (!std::ranges::contains(specs, spec.name, &sql::OptionSpec::name)) specs.push_back(spec);
    }
    return sql::OptionTable(std::move(specs));
  }();
  return table;
}

}  // namespace

const sql::OptionTable& transformation_options() {
  static const sql::OptionTable table =
      common_options() +
      sql::OptionTable{
          python_function_option(),
          {.name = "RUN_INTERVAL",
           .type = OptionType::duration,
           .minimum = 1,
           .maximum = 86'400,
           .default_value = "1 MINUTE",
           .description = "The length of a window. It must divide a day."},
          {.name = "START_FROM",
           .type = OptionType::timestamp,
           .keywords = {"BEGINNING", "NOW"},
           .default_value = "BEGINNING",
           .description = "The first window is the one that holds this time."},
          {.name = "END_AT",
           .type = OptionType::timestamp,
           .keywords = {"NOW"},
           .is_mutable = true,
           .description = "The last window is the one before that which holds this time."},
          {.name = "ADD_MISSING_COLUMNS",
           .type = OptionType::boolean,
           .description = "Lets the table gain columns. If absent, only a table that declares none does."},
          {.name = "ON_CAST_ERROR",
           .type = OptionType::keyword,
           .keywords = {"REJECT", "NULL"},
           .is_mutable = true,
           .description = "One rule for values that cannot be converted. If absent, a written cast gives null and a "
                          "declared column rejects the row."},
          {.name = "ON_EXISTING_ROWS",
           .type = OptionType::keyword,
           .keywords = {"RESUME", "RELOAD", "APPEND"},
           .description = "What to do about the rows that an earlier job of this name wrote to the table."},
          {.name = "ON_SOURCE_CHANGE",
           .type = OptionType::keyword,
           .keywords = {"STOP", "SKIP", "TAKE_ADDED_ROWS"},
           .default_value = "STOP",
           .is_mutable = true,
           .description = "What to do at a snapshot that deletes or replaces rows of another engine's table."},
          {.name = "SKIP_VALIDATIONS",
           .type = OptionType::strings,
           .description = "With 'ALLOW_CARTESIAN_PRODUCT', UNNEST may multiply unrelated arrays."},
          {.name = "SKIP_ALL_VALIDATIONS", .type = OptionType::boolean, .description = "The same."},
          {.name = "ALLOW_CARTESIAN_PRODUCTS", .type = OptionType::boolean, .description = "The same."},
          sql::ignored_option("RUN_PARALLELISM", OptionType::integer,
                              "How many tasks Upsolver runs at once. Use --threads."),
          sql::ignored_option("AGGREGATION_PARALLELISM", OptionType::integer, "The same, for aggregates."),
          commit_interval_option("If absent, 1 SECOND for a table, 1 MINUTE for Snowflake and 15 SECONDS for files."),
          {.name = "CREATE_TABLE_IF_MISSING",
           .type = OptionType::boolean,
           .default_value = "TRUE",
           .is_mutable = true,
           .description = "With FALSE, a job whose table does not exist is refused."},
      };
  return table;
}

const sql::OptionTable& view_options() {
  static const sql::OptionTable table =
      common_options() +
      sql::OptionTable{
          {.name = "STORAGE_LOCATION", .description = "As for a table: where the view's state is kept."},
          {.name = "STORAGE_CONNECTION", .type = OptionType::identifier, .description = "As for a table."},
          sql::ignored_option("MAX_TIME_TRAVEL_DURATION", OptionType::duration,
                              "How far back Upsolver keeps a view. Freshet keeps it all."),
      };
  return table;
}

sql::Options check_transformation_options(const sql::JobDefinition& job, const sql::Location& location) {
  if (job.is_view()) return view_options().check(job.options, "a materialized view", location);
  if (job.writes_sql_table())
    return sql_transformation_options().check(job.options, "a job that writes to " + job.target_kind, location);
  if (!job.target.empty())
    return transformation_options().check(job.options, "a job that writes a query's rows to a table", location);
  return (transformation_options() + connectors::file_output_options())
      .check(job.options, "a job that writes files", location);
}

}  // namespace freshet::jobs

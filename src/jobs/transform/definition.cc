#include "jobs/transform/definition.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/files/file_output.h"
#include "connectors/sql_targets/sql_target.h"
#include "connectors/system_columns.h"
#include "iceberg/had_rows.h"
#include "jobs/python_function.h"
#include "jobs/statements/target_columns.h"
#include "jobs/transform/options.h"
#include "jobs/transform/transformation.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

// Each table that it follows, with the time that it goes by.
std::vector<std::string> followed_by(const sql::JobDefinition& job) {
  const engine::QueryText text(job.transformation->query);
  const std::vector<Select> selects = outline_selects(text);
  std::vector<std::string> inputs;
  for (const TimePredicate& input : find_time_predicates(text, selects, job.sync)) {
    inputs.push_back(std::format("{} of {}", input.column, sql::to_sql(full_path(input.table->name))));
  }
  std::ranges::sort(inputs);
  return inputs;
}

void create_if_missing(Home& home, const sql::Path& name, sql::OptionList options) {
  if (!home.lake.exists(connectors::lake_table_name(name)))
    home.lake.create({.name = name, .options = std::move(options)});
}

sql::TableDefinition state_definition(const sql::JobDefinition& view) {
  sql::TableDefinition table{.name = state_table_of(view.target)};
  std::ranges::copy_if(view.options, std::back_inserter(table.options),
                       [](const sql::Option& option) { return option.name.starts_with("STORAGE_"); });
  return table;
}

// Until then it has only its declared columns, so a field that it lacks is no sign of a mistake.
bool awaits_first_load(const Home& home, const sql::Path& table) {
  const Graph graph(home);
  const std::vector<const Node*> writers = graph.writers_of(full_path(table));
  return !writers.empty() && std::ranges::all_of(writers, [](const Node* writer) {
    return writer->record.last_run.text.empty() && writer->definition.groups.empty() && !writer->definition.is_view();
  });
}

std::vector<std::string> prepare_view(Home& home, const sql::JobDefinition& definition) {
  const engine::QueryText text(definition.transformation->query);
  for (size_t i = 0; i < text.tokens().size(); ++i) {
    if (is_call(text, i, "time_filter") || is_call(text, i, "run_start_time") || is_call(text, i, "run_end_time")) {
      sql::refuse_at(text.locate(text.token(i).begin),
                     "A view spans all history, and so takes no time predicate. Leave it out.");
    }
  }
  std::vector<std::string> notices = View(*std::make_shared<Tables>(home), definition).check();
  const auto is_empty = [&](const sql::Path& table) {
    return !has_own_columns(open_latest(home, table)->fields()) || awaits_first_load(home, table);
  };
  if (std::ranges::any_of(tables_read_by(definition), is_empty)) notices.clear();
  for (const sql::Path& table : tables_read_by(definition)) {
    if (!Tables(home).has_retention(table)) continue;
    notices.push_back(
        std::format("{} has a retention, and the view can lose the rows that it deletes.", sql::to_sql(table)));
  }
  const iceberg::TableName state = connectors::lake_table_name(state_table_of(definition.target));
  if (home.lake.exists(connectors::lake_table_name(definition.target))) {
    sql::refuse_at(definition.target_location, "There is a table named {} already.", sql::to_sql(definition.target));
  }
  if (home.lake.exists(state) && !home.ledger.find_job(definition.name) &&
      iceberg::has_had_rows(home.lake.load(state).metadata)) {
    sql::refuse_at(definition.target_location, "The view needs the name {} for its state. Drop that table first.",
                   state.text());
  }
  create_if_missing(home, state_table_of(definition.target), state_definition(definition).options);
  return notices;
}

}  // namespace

void check_query_syntax(engine::Engine& engine, sql::Query query) {
  // Its arguments are not SQL. Spaces keep every other place where it is.
  const engine::QueryText text(query);
  for (size_t i = 0; i < text.tokens().size(); ++i) {
    const sql::Token& close = text.token(text.skip(i + 1) - 1);
    if (!is_call(text, i, "time_filter") || !close.is(")")) continue;
    const size_t begin = text.token(i + 1).end;
    query.text.replace(begin, close.begin - begin, close.begin - begin, ' ');
  }
  engine.check_syntax(query);
}

sql::JobDefinition resolve_transformation(sql::JobDefinition job, const std::filesystem::path& folder,
                                          const sql::Location& location) {
  const bool writes_files = job.target.empty();
  if (job.writes_sql_table() && !connectors::is_sql_target_kind(job.target_kind)) {
    sql::refuse_at(job.target_location,
                   "This version of Freshet writes only to lake tables, Snowflake, PostgreSQL, S3 and files.");
  }
  if (writes_files && job.transformation->verb == sql::Transformation::Verb::merge) {
    sql::refuse_at(job.target_location, "Files have no keys to merge by. Write INSERT INTO.");
  }
  if (job.writes_lake_table()) job.target = sql::at(job.target_location, [&] { return full_path(job.target); });
  const sql::Options options = check_transformation_options(job, location);
  if (writes_files && python_function_in(options))
    sql::refuse_at(options.location("PYTHON_FUNCTION"), "PYTHON_FUNCTION is for jobs that write to a table.");
  if (job.writes_sql_table())
    sql::at(job.target_location, [&] { connectors::check_sql_target(job.target_kind, job.target, options); });
  job.options =
      writes_files
          ? sql::at(location, [&] { return connectors::resolve_file_output(job.target_kind, options, folder); })
          : options.list();
  if (job.is_view()) {
    job.name = view_job_name(job.target);
    for (sql::Option& stored : connectors::resolve(state_definition(job), folder, location).options) {
      std::ranges::find(job.options, stored.name, &sql::Option::name)->value = std::move(stored.value);
    }
    return job;
  }
  if (std::chrono::days(1) % options.duration("RUN_INTERVAL") != sql::Duration(0)) {
    sql::refuse_at(options.location("RUN_INTERVAL"), "RUN_INTERVAL must divide a day, as 5 MINUTES and 6 HOURS do.");
  }
  followed_by(job);
  return job;
}

std::vector<std::string> prepare_transformation(Home& home, const sql::JobDefinition& definition) {
  Graph(home).require_no_cycle(definition);
  if (definition.is_view()) return prepare_view(home, definition);
  if (!definition.connection.empty())
    sql::at(definition.target_location, [&] { home.connections.definition(definition.connection, "S3"); });

  const Job job(home, {.name = definition.name}, definition);
  if (definition.writes_lake_table() && !job.options.boolean("CREATE_TABLE_IF_MISSING") &&
      !home.lake.exists(connectors::lake_table_name(definition.target))) {
    sql::refuse_at(definition.target_location,
                   "The table {} does not exist. Create it, or leave out CREATE_TABLE_IF_MISSING = FALSE.",
                   job.target_name);
  }
  Transformation transformation(job);
  const JobQuery query(*transformation.shape(), definition, job.options, transformation.tables(), {});
  const auto target = sql::at(definition.target_location, [&] {
    return (job.target ? job.target->state() : std::nullopt).value_or(connectors::TargetState{});
  });
  transformation.map(query, target, true);

  std::vector<std::string> notices;
  const bool upserts = !target.primary_key.empty() || !transformation.match_key(target).empty();
  if (upserts && !transformation.shape()->keeps_order()) {
    notices.emplace_back(
        "Of the rows that this query gives for one key in one window, the last wins. If there can be several, "
        "select $sequence in its inner queries, and end it with ORDER BY $sequence.");
  }
  bool has_seen_rows = true;
  for (const TimePredicate& input : transformation.shape()->inputs) {
    has_seen_rows &= has_own_columns(transformation.tables().table(input.table->name)->fields()) &&
                     !awaits_first_load(home, input.table->name);
    if (!transformation.tables().is_keyed(input.table->name)) continue;
    notices.push_back(std::format(
        "{} has a primary key, so the job sees each key's current row at the time of its last change, and no deletes.",
        sql::to_sql(full_path(input.table->name))));
  }
  if (has_seen_rows) notices.append_range(query.missing_fields());
  if (definition.writes_lake_table()) create_if_missing(home, definition.target, {});
  if (definition.writes_sql_table()) {
    const connectors::Declaration declaration{.system_columns = {std::from_range, connectors::row_columns()}};
    sql::at(definition.target_location, [&] { provide_target(home, definition, declaration); });
  }
  return notices;
}

void require_same_input(const sql::JobDefinition& before, const sql::JobDefinition& after) {
  if (before.transformation.has_value() != after.transformation.has_value() || before.is_view() != after.is_view()) {
    refuse("The {} is of another kind, and its position cannot be kept. Drop it first.", subject_of(before));
  }
  if (!before.transformation) return;
  if (before.is_view()) {
    sql::JobDefinition with_new_query = before;
    with_new_query.transformation = after.transformation;
    if (sql::differences(before, with_new_query, view_options()).empty() &&
        state_definition(before) == state_definition(after))
      return;
    refuse("The state of {} holds only for its query and storage. Drop it first.", subject_of(before));
  }
  if (followed_by(before) != followed_by(after)) {
    refuse("The job {} follows {}, and its position holds only there. Drop it, or give the new job another name.",
           before.name, join(followed_by(before), " and "));
  }
}

}  // namespace freshet::jobs

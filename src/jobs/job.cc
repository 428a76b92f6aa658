#include "jobs/job.h"

#include "base/text.h"
#include "connectors/aws_options.h"
#include "connectors/content_options.h"
#include "connectors/files/file_output.h"
#include "connectors/sql_targets/sql_target.h"
#include "formats/limits.h"
#include "jobs/archive/audit_trail.h"
#include "jobs/cluster/spark_cluster.h"
#include "jobs/definition.h"
#include "jobs/json_copy.h"
#include "jobs/python_function.h"
#include "jobs/replication/replica.h"
#include "jobs/sync/metadata_sync.h"
#include "jobs/transform/mapping.h"
#include "jobs/transform/tables.h"
#include "sql/parser.h"
#include "sql/printer.h"
#include "storage/url.h"

namespace freshet::jobs {

using connectors::TargetState;

namespace {

// The job of a group's table has no groups, and so cannot be asked for its replicas.
bool captures_changes(const sql::JobDefinition& job) {
  const sql::Options options = check_options(job);
  if (options.has("MODE")) return options.keyword("MODE") == "CDC";
  const auto is_given = [&](const char* name) { return options.has(name); };
  return std::ranges::none_of(std::array{"TABLE", "QUERY", "WATERMARK_COLUMN", "WATERMARK_COLUMNS"}, is_given);
}

connectors::SqlTargetSetup sql_setup(Home& home, const sql::JobDefinition& job, std::vector<std::string> match_key) {
  const bool deletes = job.transformation ? !job.transformation->delete_when.text.empty()
                                          : replication::reads_database(job) && captures_changes(job);
  return {.kind = job.target_kind,
          .table = job.target,
          .job_name = job.name,
          .options = connectors::with_secrets(check_options(job)),
          .scratch = home.scratch(),
          .match_key = job.transformation ? compared_columns(job) : std::move(match_key),
          .deletes_by_key = deletes};
}

}  // namespace

Job::Job(Home& home, const ledger::JobRecord& stored)
    : Job(home, stored, sql::parse_definition<sql::JobDefinition>(stored.sql)) {}

Job::Job(Home& home, ledger::JobRecord stored, sql::JobDefinition written)
    : home(home),
      record(std::move(stored)),
      definition(std::move(written)),
      options(connectors::with_secrets(check_options(definition))),
      target_name(definition.transformation && definition.target.empty() ? connectors::file_output_location(options)
                                                                         : target_text(definition)),
      target(open_target(home, definition)) {}

TargetState Job::checked_state() const {
  if (!target) return {.mark = {.job = record.id, .run = record.last_run}};
  const std::string drop =
      definition.is_view()
          ? std::format("DROP MATERIALIZED VIEW {} and create it again", sql::to_sql(definition.target))
          : std::format("DROP JOB {} and create it again", sql::to_sql(sql::Path{record.name}));
  std::optional<TargetState> state = target->state();
  // A dry run has not created it.
  if (!state && home.settings.dry_run && definition.writes_sql_table() && record.target_identity.empty()) return {};
  if (!state || state->identity != record.target_identity) {
    refuse("The table {} has been {} since the job was created. To load everything into it anew, {}.", target_name,
           state ? "dropped and created again" : "dropped", drop);
  }
  if (must_take_over(*state)) return std::move(*state);

  const connectors::Mark& mark = state->mark;
  std::string cause;
  if (!mark.run.text.empty() && mark.job != record.id) {
    cause = "was last loaded by another job of this name, which this home does not know";
  } else if (mark.run != record.last_run && has_ever_committed(home, mark.run)) {
    cause = "is behind the ledger, as if its catalog had been restored from a backup";
  } else if (mark.run != record.last_run) {
    cause = mark.run.text.empty() ? "has lost the job's mark"
                                  : "is ahead of the ledger, as if the home had been restored from a backup";
  } else if (mark.lost_rows) {
    cause = "has been rolled back to before the job's last run";
  } else {
    return std::move(*state);
  }
  if (replication::reads_database(definition))
    refuse("The table {} {}. To copy its rows anew, {} with ON_EXISTING_ROWS = RELOAD.", target_name, cause, drop);
  if (definition.transformation) {
    refuse("The table {} {}. To compute its rows anew, {}{}.", target_name, cause, drop,
           definition.is_view() ? "" : " with ON_EXISTING_ROWS = RELOAD");
  }
  if (reads_stream()) {
    refuse("The table {} {}. To {}, {} with ON_EXISTING_ROWS = {}.", target_name, cause,
           mark.lost_rows || mark.stream_position.empty() ? "replace its rows with what the stream still holds"
                                                          : "go on from the position in the table",
           drop, mark.lost_rows || mark.stream_position.empty() ? "RELOAD" : "RESUME");
  }
  if (definition.writes_sql_table())
    refuse("The table {} {}. To load the files anew, {} with ON_EXISTING_ROWS = RELOAD.", target_name, cause, drop);
  refuse("The table {} {}. To load just the files that have no rows in it, {} with ON_EXISTING_ROWS = RESUME.",
         target_name, cause, drop);
}

bool Job::must_take_over(const TargetState& state) const {
  const bool was_ever_loaded = state.next_sequence > 0;
  return !definition.is_view() && record.last_run.text.empty() && options.has("ON_EXISTING_ROWS") && was_ever_loaded &&
         state.mark.job != record.id;
}

bool Job::takes_over_by(std::string_view way, const TargetState& state) const {
  return must_take_over(state) && options.keyword("ON_EXISTING_ROWS") == way;
}

std::vector<ledger::InputRecord> Job::loaded_inputs(const TargetState& state) const {
  if (!must_take_over(state)) return home.ledger.loaded_inputs(record.id);
  if (options.keyword("ON_EXISTING_ROWS") != "RESUME") return {};
  // The ledger is the better witness, as it also knows files that gave no rows or whose rows were deleted since.
  const bool ledger_agrees =
      !state.mark.run.text.empty() && home.ledger.last_run(state.mark.job) == state.mark.run && !state.mark.lost_rows;
  return ledger_agrees ? home.ledger.loaded_inputs(state.mark.job) : target->loaded_inputs();
}

bool Job::reads_stream() const {
  return !definition.transformation && !definition.is_metadata_sync() &&
         connectors::source_kind(definition.source_kind).open_stream;
}

connectors::SourceSetup Job::source_setup() const {
  return {.options = options,
          .connection = definition.connection,
          .start_now = record.created_at,
          .end_now = record.end_set_at,
          .job_name = record.name};
}

std::unique_ptr<connectors::Source> Job::open_source(const TargetState& state) const {
  connectors::SourceSetup setup = source_setup();
  setup.own_locations = {storage::file_url(home.settings.folder / ""), state.location};
  return connectors::source_kind(definition.source_kind).open(setup, home.connections);
}

Task Job::task(std::span<const connectors::Input> inputs, const TargetState& state) const {
  Task task{.rules = record_rules(definition, options), .layout = state.layout, .system_columns = state.system_columns};
  // Files are read at once, so each gets as many numbers as it could possibly have records.
  int64_t next_sequence = state.next_sequence;
  for (const connectors::Input& input : inputs) {
    task.inputs.push_back({input, next_sequence, limits::expanded_bytes(input.object.size)});
    next_sequence += task.inputs.back().sequence_count;
  }
  return task;
}

ledger::RunRecord Job::run_record(std::string source, Timestamp load_time) const {
  return {.job = record.id,
          .job_name = record.name,
          .source = std::move(source),
          .target = target_name,
          .definition = record.sql,
          .load_time = load_time};
}

Home& home_of(Home& home, const ledger::JobRecord& job) {
  return home.on_cluster(sql::parse_definition<sql::JobDefinition>(job.sql).options);
}

int64_t run_limit(const Job& job, std::string_view option) {
  return job.options.integer(option) *
         (job.home.spark && !job.options.is_written(option) ? job.home.spark->run_scale() : 1);
}

RecordRules record_rules(const sql::JobDefinition& job, const sql::Options& options) {
  RecordRules rules{.transformations = options.assignments("COLUMN_TRANSFORMATIONS"),
                    .exclusions = options.paths("EXCLUDE_COLUMNS"),
                    .max_reject_percent = options.integer("MAX_REJECT_PERCENT"),
                    .expectations = job.expectations};
  if (options.has("ON_CAST_ERROR")) {
    rules.on_written_cast_error = rules.on_declared_cast_error =
        options.keyword("ON_CAST_ERROR") == "REJECT" ? OnCastError::reject : OnCastError::null;
  }
  rules.function = python_function_in(options);
  const bool edits = rules.function || !rules.transformations.empty() || !rules.exclusions.empty();
  rules.keeps_raw_rejects = options.is_written("KEEP_RAW_REJECTS") ? options.boolean("KEEP_RAW_REJECTS") : !edits;
  const auto assigns_copy = [](const sql::Assignment& assignment) { return assignment.column[0] == kJsonCopyKey; };
  rules.refreshes_json_copy = edits && options.table().find("CONTENT_TYPE") &&
                              connectors::read_options(options).store_json_as_string &&
                              std::ranges::none_of(rules.transformations, assigns_copy);
  return rules;
}

std::string target_text(const sql::JobDefinition& job) {
  if (job.is_metadata_sync()) return sync_target_text(job);
  if (job.writes_sql_table()) return job.target_kind + " " + sql::to_sql(job.target);
  if (job.groups.empty()) return sql::to_sql(table_written_by(job));
  std::vector<std::string> owners;
  for (const replication::Replica& replica : replication::replicas_of(job))
    owners.push_back(replica.group_options.identifier("REPLICATION_TARGET"));
  return join(owners, ", ");
}

std::unique_ptr<connectors::Target> open_target(Home& home, const sql::JobDefinition& job,
                                                std::vector<std::string> match_key) {
  if (job.target.empty() || job.is_metadata_sync()) return nullptr;
  if (job.writes_sql_table())
    return connectors::open_sql_target(sql_setup(home, job, std::move(match_key)), home.connections);
  return home.lake.target(connectors::lake_table_name(table_written_by(job)), job.name, home.scratch(),
                          std::move(match_key));
}

connectors::SqlTableRows sql_rows_of(Home& home, const sql::JobDefinition& job) {
  return connectors::sql_table_rows(sql_setup(home, job, {}), home.connections);
}

void provide_target(Home& home, const sql::JobDefinition& job, const connectors::Declaration& declaration) {
  if (job.writes_lake_table()) return home.lake.provide(connectors::lake_table_name(job.target), declaration);
  if (home.settings.dry_run) return connectors::try_sql_table(sql_setup(home, job, {}), home.connections);
  connectors::provide_sql_table(sql_setup(home, job, {}), home.connections, declaration);
}

}  // namespace freshet::jobs

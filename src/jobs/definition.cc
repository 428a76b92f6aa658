#include "jobs/definition.h"

#include "base/text.h"
#include "connectors/sql_targets/sql_target.h"
#include "connectors/streams/stream_options.h"
#include "connectors/system_columns.h"
#include "jobs/balance/expectations.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/commit_interval.h"
#include "jobs/graph.h"
#include "jobs/job.h"
#include "jobs/python_function.h"
#include "jobs/replication/lifecycle.h"
#include "jobs/replication/replica.h"
#include "jobs/sync/metadata_sync.h"
#include "jobs/transform/definition.h"
#include "jobs/transform/options.h"
#include "jobs/transformations.h"
#include "sql/catalog_names.h"
#include "sql/ignored_option.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

using sql::OptionType;

constexpr size_t kMostSuggestions = 3;

void check_connection(const Home& home, const sql::JobDefinition& job) {
  const std::string& needed = connectors::source_kind(job.source_kind).connection_kind;
  if (needed.empty()) return;
  if (home.ledger.find(ledger::ObjectKind::connection, job.connection))
    return sql::at(job.source_location, [&] { home.connections.definition(job.connection, needed); });

  std::vector<std::string> suitable;
  for (const sql::ConnectionDefinition& connection : home.connections.all()) {
    if (connection.kind == needed) suitable.push_back(connection.name);
  }
  std::string advice = did_you_mean(job.connection, suitable);
  if (suitable.empty()) {
    advice = std::format(" Make it with CREATE {} CONNECTION {}.", needed, sql::to_sql(sql::Path{job.connection}));
  } else if (advice.empty() && suitable.size() <= kMostSuggestions) {
    advice = std::format(" Did you mean {}?", join(suitable, " or "));
  }
  sql::refuse_at(job.source_location, "There is no connection named {}.{}", job.connection, advice);
}

std::string stored_sql(sql::JobDefinition job) {
  if (job.transformation) {
    std::string& query = job.transformation->query.text;
    query = sql::without_padding(query, connectors::kLakeCatalog);
  }
  return sql::to_sql(job);
}

std::vector<std::string> stream_notices(const sql::JobDefinition& job) {
  if (!connectors::source_kind(job.source_kind).open_stream) return {};
  const ReadOptions read = connectors::message_options(check_options(job));
  const bool is_delimited = read.content_type == ContentType::csv || read.content_type == ContentType::tsv;
  if (!is_delimited || !read.header.empty() || !read.header_line.empty()) return {};
  return {"The first line of every message is taken for its header. If they have none, give HEADER in CONTENT_TYPE."};
}

// These find a job's earlier rows by their system columns.
void require_fit_for_hudi(Home& home, const sql::JobDefinition& job) {
  if (!job.writes_lake_table() || job.target[0] == connectors::kLakeCatalog) return;
  const sql::Options options = check_options(job);
  for (const char* name : {"DEDUPLICATE_WITH", "ON_FILE_CHANGE", "ON_EXISTING_ROWS"}) {
    if (!options.table().find(name) || !options.is_written(name)) continue;
    const bool is_choice = std::string_view(name).starts_with("ON_");
    if (is_choice && (options.keyword(name) != "RELOAD" || replication::reads_database(job))) continue;
    const std::optional<iceberg::Table> table = home.lake.find(connectors::lake_table_name(job.target));
    if (table ? table->foreign != nullptr : std::ranges::contains(home.lake.observed_lakes(), job.target[0])) {
      sql::refuse_at(options.location(name), "{}{} needs Freshet's system columns, which a Hudi table does not have.",
                     name, is_choice ? " = RELOAD" : "");
    }
  }
}

replication::Preparation prepare_job(Home& home, const sql::JobDefinition& job) {
  require_fit_for_hudi(home, job);
  if (job.transformation) return {.notices = prepare_transformation(home, job)};
  check_connection(home, job);
  if (replication::reads_database(job)) return replication::prepare(home, job);
  Fields columns(std::from_range, connectors::row_columns());
  if (job.writes_lake_table()) columns.append_range(connectors::source_columns(job.source_kind));
  if (connectors::source_kind(job.source_kind).open_stream && check_options(job).boolean("STORE_RAW_DATA"))
    columns.push_back(connectors::field_of(connectors::SystemColumn::raw_data));
  sql::at(job.target_location, [&] { provide_target(home, job, {.system_columns = std::move(columns)}); });
  return {.notices = stream_notices(job)};
}

// Empty unless the job reads a stream.
std::string stream_of(const sql::JobDefinition& job) {
  for (const sql::Option& option : job.options) {
    if (option.name == "TOPIC" || option.name == "STREAM") return sql::to_sql(sql::OptionList{option});
  }
  return "";
}

}  // namespace

const sql::OptionTable& ingestion_options() {
  static const sql::OptionTable table{
      {.name = "COMMENT", .is_mutable = true, .description = "Free text."},
      {.name = "COLUMN_TRANSFORMATIONS",
       .type = OptionType::assignments,
       .description = "Adds or overwrites columns with scalar expressions."},
      {.name = "EXCLUDE_COLUMNS",
       .type = OptionType::paths,
       .description = "Columns or globs to keep out of the table. Applied after the transformations."},
      {.name = "ON_CAST_ERROR",
       .type = OptionType::keyword,
       .keywords = {"REJECT", "NULL"},
       .is_mutable = true,
       .description = "One rule for values that cannot be converted. If absent, a written cast gives null and a "
                      "declared column rejects the record."},
      {.name = "KEEP_RAW_REJECTS",
       .type = OptionType::boolean,
       .is_mutable = true,
       .description = "Keeps the bytes of rejected records. On unless the job transforms or excludes columns."},
      {.name = "MAX_REJECT_PERCENT",
       .type = OptionType::integer,
       .maximum = 100,
       .default_value = "50",
       .is_mutable = true,
       .description = "A file of 100 records or more in which a greater share is rejected is not loaded."},
      {.name = "ON_EXISTING_ROWS",
       .type = OptionType::keyword,
       .keywords = {"RESUME", "RELOAD", "APPEND"},
       .description = "What to do about the rows of an earlier job of this name."},
      {.name = "MAX_FILES_PER_RUN",
       .type = OptionType::integer,
       .minimum = 1,
       .default_value = "10000",
       .is_mutable = true,
       .description = "A larger backlog is committed in several runs."},
      {.name = "MAX_BYTES_PER_RUN",
       .type = OptionType::integer,
       .minimum = 1,
       .default_value = "2147483648",
       .is_mutable = true,
       .description = "The same, in stored bytes. A file is never divided. For a stream the default is 64 MiB."},
      compute_cluster_option(),
      python_function_option(),
      sql::ignored_option("RUN_PARALLELISM", OptionType::integer,
                          "How many files Upsolver reads at once. Use --threads."),
      commit_interval_option("If absent, 15 SECONDS, and 1 MINUTE into Snowflake."),
      sql::ignored_option("SKIP_VALIDATIONS", OptionType::strings,
                          "Lets Upsolver create a job on an empty source, which Freshet always allows."),
      sql::ignored_option("SKIP_ALL_VALIDATIONS", OptionType::boolean, "The same."),
      sql::ignored_option("ALLOW_EMPTY_SOURCES", OptionType::boolean, "The same."),
      {.name = "DEDUPLICATE_WITH",
       .type = OptionType::group,
       .members = {{.name = "COLUMNS",
                    .aliases = {"COLUMN"},
                    .type = OptionType::paths,
                    .required = true,
                    .description = "The key. A record with a null in it is never dropped."},
                   {.name = "WINDOW",
                    .type = OptionType::duration,
                    .minimum = 1,
                    .maximum = 100LL * 366 * 24 * 3600,
                    .required = true,
                    .description = "Measured on $event_timestamp."}},
       .description = "Drops records whose key the job has loaded within the window."},
  };
  return table;
}

sql::Options check_options(const sql::JobDefinition& job, const sql::Location& location) {
  if (job.transformation) return check_transformation_options(job, location);
  if (job.is_metadata_sync()) return sync_options().check(job.options, "a metadata sync", location);
  const connectors::SourceKind& kind =
      *sql::at(job.source_location, [&] { return &connectors::source_kind(job.source_kind); });
  if (!job.groups.empty()) {
    if (!kind.is_database)
      sql::refuse_at(job.source_location, "A REPLICATION JOB reads a database, and not {}.", kind.name);
    return (kind.options + replication::job_options()).check(job.options, "a REPLICATION JOB", location);
  }
  sql::OptionTable table = kind.options + ingestion_options();
  if (job.writes_sql_table()) table = table + connectors::sql_target_options();
  return table.check(job.options, std::format("a job that copies from {}", kind.name), location);
}

sql::JobDefinition resolve(sql::JobDefinition job, const std::filesystem::path& folder, engine::Engine& engine,
                           const sql::Location& location) {
  if (job.is_metadata_sync()) return resolve_sync(std::move(job), folder, location);
  validate_expectations(engine, job.expectations);
  read_function_file(job.options, folder);
  if (job.transformation) return resolve_transformation(std::move(job), folder, location);
  if (job.writes_sql_table() && !connectors::is_sql_target_kind(job.target_kind))
    sql::refuse_at(job.target_location,
                   "This version of Freshet loads only into lake tables, Snowflake and PostgreSQL.");
  const sql::Options options = check_options(job, location);
  sql::at(job.target_location, [&] {
    if (job.writes_lake_table()) job.target = connectors::full_name(connectors::lake_table_name(job.target));
    if (job.writes_sql_table()) connectors::check_sql_target(job.target_kind, job.target, options);
  });
  const connectors::SourceKind& kind = connectors::source_kind(job.source_kind);
  if (kind.connection_kind.empty() != job.connection.empty()) {
    sql::refuse_at(job.source_location, "COPY FROM {} {}.", kind.name,
                   job.connection.empty() ? "needs a connection's name next" : "takes no connection");
  }
  if (kind.open_stream) connectors::check_stream_options(options);
  if (kind.is_database) replication::resolve(job, location);
  job.options = sql::at(location, [&] { return kind.resolve(options, folder); });
  if (!job.groups.empty()) return job;

  const RecordRules rules = record_rules(job, options);
  if (!rules.transformations.empty()) const Transformations checked(engine, rules);
  return job;
}

std::vector<std::string> create_job(Home& home, const sql::JobDefinition& job) {
  if (job.is_metadata_sync()) return define_sync(home, job, nullptr);
  replication::Preparation prepared = prepare_job(home, job);
  const std::unique_ptr<connectors::Target> target = open_target(home, job);
  const auto state = (target ? target->state() : std::nullopt).value_or(connectors::TargetState{});
  if (!state.mark.run.text.empty() && !job.is_view() && !check_options(job).has("ON_EXISTING_ROWS")) {
    sql::refuse_at(
        job.target_location,
        "An earlier job named {} has loaded into {}. Add ON_EXISTING_ROWS = RESUME to go on from there, RELOAD to "
        "replace its rows, or APPEND to load everything again beside them.",
        job.name, target_text(job));
  }
  const JobId id = home.ledger.add_job(job.name, stored_sql(job), state.identity).id;
  if (!prepared.position.empty()) home.ledger.move_position(id, prepared.position);
  for (const auto& part : prepared.parts) {
    const JobId part_id = home.ledger.add_part(id, part.name, part.sql, part.target_identity).id;
    if (!part.position.empty()) home.ledger.move_position(part_id, part.position);
  }
  return std::move(prepared.notices);
}

std::vector<std::string> redefine_job(Home& home, const ledger::JobRecord& existing, const sql::JobDefinition& job) {
  const auto before = sql::parse_definition<sql::JobDefinition>(existing.sql);
  if (before.is_metadata_sync() != job.is_metadata_sync())
    refuse("The {} is of another kind. Drop it first.", subject_of(before));
  if (job.is_metadata_sync()) return define_sync(home, job, &existing);
  require_same_input(before, job);
  if (!existing.last_run.text.empty() && stream_of(before) != stream_of(job)) {
    sql::refuse_at(job.source_location,
                   "The position of the job {} holds only for {}. Drop it, or give the new job another name.", job.name,
                   stream_of(before).empty() ? "files" : stream_of(before));
  }
  replication::require_same_source(before, job);
  require_fit_for_hudi(home, job);
  if (before.target != job.target) {
    sql::refuse_at(
        job.target_location,
        "The job {} loads into {}, and its position holds only there. Drop it, or give the new job another name.",
        job.name, before.target.empty() ? "files" : sql::to_sql(before.target));
  }
  std::vector<std::string> notices;
  if (job.transformation) {
    notices = prepare_transformation(home, job);
  } else {
    check_connection(home, job);
  }
  const auto ends_now = [](const sql::JobDefinition& definition) {
    const sql::Options options = check_options(definition);
    return !definition.is_view() && options.has("END_AT") && options.keyword("END_AT") == "NOW";
  };
  home.ledger.redefine_job(existing.id, stored_sql(job), ends_now(before) ? existing.end_set_at : now());
  // The same rows may now make another table.
  if (replication::reads_database(job) && replication::replicas_of(job)[0].mode == replication::Mode::full)
    replication::request_resync(home, existing, "");
  return notices;
}

}  // namespace freshet::jobs

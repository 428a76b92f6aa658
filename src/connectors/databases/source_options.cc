#include "connectors/databases/source_options.h"

#include "sql/ignored_option.h"

namespace freshet::connectors {
namespace {

sql::OptionTable database_options() {
  using sql::OptionType;
  return {
      {.name = "TABLE", .in_source_clause = true, .description = "One table or view, as 'schema.table'."},
      {.name = "QUERY", .in_source_clause = true, .description = "A SELECT in the database's own SQL."},
      {.name = "TABLE_INCLUDE_LIST",
       .type = OptionType::strings,
       .is_mutable = true,
       .in_source_clause = true,
       .description = "Regular expressions for whole 'schema.table' names, in any letter case. Else all tables."},
      {.name = "COLUMN_EXCLUDE_LIST",
       .type = OptionType::strings,
       .is_mutable = true,
       .in_source_clause = true,
       .description = "Regular expressions for whole 'schema.table.column' names, or 'column'."},
      {.name = "MODE",
       .type = OptionType::keyword,
       .keywords = {"FULL", "INCREMENTAL", "CDC"},
       .description = "If absent: INCREMENTAL with a watermark, FULL with TABLE or QUERY, and else CDC."},
      {.name = "KEY_COLUMNS", .type = OptionType::paths, .description = "What to merge by. Else the primary key."},
      {.name = "WATERMARK_COLUMN",
       .type = OptionType::identifier,
       .description = "A column whose value grows whenever a row is added or changed."},
      {.name = "WATERMARK_COLUMNS",
       .type = OptionType::map,
       .is_mutable = true,
       .description = "The same for single tables: ('public.orders' = 'updated_at')."},
      {.name = "WATERMARK_OVERLAP",
       .type = OptionType::duration,
       .maximum = 366LL * 24 * 3600,
       .default_value = "5 MINUTES",
       .is_mutable = true,
       .description = "How long after taking its watermark a row may commit, and still be found."},
      {.name = "SNAPSHOT_PARALLELISM",
       .type = OptionType::integer,
       .minimum = 1,
       .maximum = 64,
       .is_mutable = true,
       .description =
           "The connections that copy one table. If absent, one for each thread and at most 4, or 16 on Spark."},
      {.name = "SKIP_SNAPSHOTS",
       .type = OptionType::boolean,
       .default_value = "FALSE",
       .is_mutable = true,
       .description = "Under CDC, takes only the changes of a table that is new to the job, and not its rows."},
      {.name = "PARSE_JSON_COLUMNS",
       .type = OptionType::boolean,
       .default_value = "FALSE",
       .description = "Makes JSON values structs and arrays in the lake, where they are otherwise text."},
      {.name = "PUBLICATION_NAME",
       .description = "PostgreSQL's publication to read. If it is absent or does not exist, Freshet keeps one."},
      {.name = "END_AT",
       .type = OptionType::timestamp,
       .keywords = {"NOW"},
       .is_mutable = true,
       .description = "The job ends once it has caught up at or after this time."},
      sql::ignored_option("HEARTBEAT_TABLE", OptionType::string,
                          "Keeps Upsolver's slot moving. Freshet's advances without one."),
      sql::ignored_option("DDL_FILTERS", OptionType::strings, "Statements for Upsolver's MySQL parser to pass over."),
  };
}

}  // namespace

SourceKind database_source_kind(const std::string& connection_kind) {
  return {.name = connection_kind,
          .connection_kind = connection_kind,
          .options = database_options(),
          .resolve = [](const sql::Options& options, const std::filesystem::path&) { return options.list(); },
          .is_database = true};
}

}  // namespace freshet::connectors

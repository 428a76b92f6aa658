// Every option of every statement: the reference page, and which of them are secrets.
#include <algorithm>
#include <format>

#include "connectors/buses/sinks.h"
#include "connectors/databases/source_options.h"
#include "connectors/files/file_output.h"
#include "connectors/hudi/hudi_definition.h"
#include "connectors/sql_targets/sql_target.h"
#include "connectors/upkeep/options.h"
#include "jobs/archive/settings.h"
#include "jobs/balance/checks.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/definition.h"
#include "jobs/replication/replica.h"
#include "jobs/sync/metadata_sync.h"
#include "jobs/transform/options.h"
#include "session/checks.h"
#include "session/crawl_statement.h"
#include "session/statements.h"

namespace freshet::session {
namespace {

struct OptionSection {
  std::string title;
  sql::OptionTable table;
};

// What the kinds that read streams, or else files, have in common, and then what each has of its own.
void add_source_sections(bool of_streams, std::vector<OptionSection>& sections) {
  std::vector<connectors::SourceKind> kinds(std::from_range, connectors::source_kinds());
  std::erase_if(
      kinds, [&](const auto& kind) { return kind.is_database || static_cast<bool>(kind.open_stream) != of_streams; });
  if (kinds.empty()) return;
  const auto is_shared = [&](const sql::OptionSpec& spec) {
    return std::ranges::all_of(kinds, [&](const connectors::SourceKind& kind) {
      const sql::OptionSpec* own = kind.options.find(spec.name);
      return own && own->description == spec.description;
    });
  };
  const auto options_of = [&](const connectors::SourceKind& kind, bool shared) {
    const auto is_wanted = [&](const sql::OptionSpec& spec) { return is_shared(spec) == shared; };
    return sql::OptionTable(kind.options.specs() | std::views::filter(is_wanted) | std::ranges::to<std::vector>());
  };
  sections.push_back({of_streams ? "COPY FROM any stream" : "COPY FROM FILES or S3", options_of(kinds[0], true)});
  for (const connectors::SourceKind& kind : kinds)
    sections.push_back({"COPY FROM " + kind.name, options_of(kind, false)});
}

std::vector<OptionSection> option_sections() {
  std::vector<OptionSection> sections;
  for (const connectors::ConnectionKind& kind : connectors::connection_kinds()) {
    const bool is_lake = kind.name == sql::kObservedLake;
    sections.push_back(
        {is_lake ? "CREATE OBSERVED LAKE" : std::format("CREATE {} CONNECTION", kind.name), kind.options});
  }
  sections.push_back({"CREATE COMPUTE CLUSTER", jobs::cluster_options()});
  sections.push_back({"CRAWL CONNECTION", crawl_options()});
  sections.push_back({"CREATE TABLE", connectors::table_options()});
  sections.push_back({"CREATE HUDI TABLE", connectors::hudi_table_options()});
  sections.push_back({"DROP TABLE", drop_table_options()});
  sections.push_back({"OPTIMIZE", connectors::optimize_options()});
  sections.push_back({"VACUUM", connectors::vacuum_options()});
  sections.push_back({"ALTER TABLE system.audit.runs", jobs::archive_options()});
  sections.push_back({"CREATE JOB ... AS COPY", jobs::ingestion_options()});
  add_source_sections(false, sections);
  add_source_sections(true, sections);
  sections.push_back({"COPY FROM a database", connectors::database_source_kind("").options});
  sections.push_back({"CREATE REPLICATION JOB, beside those of a database", jobs::replication::job_options()});
  sections.push_back({"WITH REPLICATION GROUP", jobs::replication::group_options()});
  sections.push_back({"CREATE JOB ... AS INSERT or MERGE", jobs::transformation_options()});
  sections.push_back({"INTO SNOWFLAKE or POSTGRES", connectors::sql_target_options()});
  sections.push_back({"INSERT INTO S3 or FILES", connectors::file_output_options()});
  sections.push_back({"CREATE MATERIALIZED VIEW", jobs::view_options()});
  sections.push_back({"CREATE METADATA SYNC", jobs::sync_options()});
  sections.push_back({"CREATE CHECK", jobs::check_definition_options()});
  sections.push_back({"CREATE EVENT SINK", connectors::common_sink_options()});
  for (const connectors::SinkKind& kind : connectors::sink_kinds())
    sections.push_back({"CREATE EVENT SINK ... INTO " + kind.name, kind.options});
  return sections;
}

sql::OptionList written_options(const auto& body) {
  if constexpr (requires { body.definition.options; }) {
    return body.definition.options;
  } else if constexpr (requires { sql::OptionList(body.changes); }) {
    return body.changes;
  } else {
    return {};
  }
}

bool may_be_secret(const sql::Option& option) {
  bool is_known = false;
  for (const OptionSection& section : option_sections()) {
    if (!section.table.find(option.name)) continue;
    if (section.table.redact({option}) != sql::OptionList{option}) return true;
    is_known = true;
  }
  return !is_known;
}

}  // namespace

bool holds_secret(const sql::Statement& statement) {
  return std::ranges::any_of(std::visit([](const auto& body) { return written_options(body); }, statement.body),
                             may_be_secret);
}

std::string option_reference() {
  std::string page =
      "# Options\n\n"
      "Every option of every statement. [sql.md](sql.md#options) says how values are written.\n\n"
      "This page is generated from the program's own tables: `build/freshet option-reference > docs/options.md`.\n";
  for (const OptionSection& section : option_sections()) {
    page += std::format("\n## {}\n\n{}", section.title, section.table.markdown());
  }
  return page;
}

}  // namespace freshet::session

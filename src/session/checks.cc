#include "session/checks.h"

#include <algorithm>
#include <exception>
#include <functional>

#include "connectors/buses/sinks.h"
#include "connectors/files/file_output.h"
#include "connectors/hudi/hudi_definition.h"
#include "connectors/sql_targets/sql_target.h"
#include "connectors/upkeep/options.h"
#include "jobs/archive/settings.h"
#include "jobs/balance/checks.h"
#include "jobs/balance/expectations.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/definition.h"
#include "jobs/replication/replica.h"
#include "jobs/transform/definition.h"
#include "jobs/transform/options.h"
#include "session/crawl_statement.h"
#include "session/statements.h"
#include "session/tables.h"

namespace freshet::session {
namespace {

// The kind that was likeliest meant comes last: it knows the most of these options, and in a tie it reads files.
std::vector<connectors::SourceKind> source_kinds_by_fit(const sql::OptionList& options) {
  std::vector<connectors::SourceKind> kinds(std::from_range, connectors::source_kinds());
  std::ranges::stable_sort(kinds, {}, [&](const connectors::SourceKind& kind) {
    const auto is_known = [&](const sql::Option& option) { return kind.options.find(option.name) != nullptr; };
    return std::pair(std::ranges::count_if(options, is_known), static_cast<bool>(kind.open));
  });
  return kinds;
}

// Passes if `check` passes for any kind. If none does, the error is that of the last.
template <class Kinds, class Check>
void check_any(Kinds&& kinds, const Check& check) {
  std::exception_ptr failure;
  for (const auto& kind : kinds) {
    try {
      return check(kind);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  std::rethrow_exception(failure);
}

class OptionChecker {
 public:
  OptionChecker(const sql::Location& location, const std::filesystem::path& folder, engine::Engine& engine)
      : location_(location), folder_(folder), engine_(engine) {}

  void operator()(const sql::CreateConnection& create) const {
    connectors::check_options(create.definition, location_);
  }

  void operator()(const sql::AlterConnection& alter) const {
    const auto check = [&](const connectors::ConnectionKind& kind) {
      check_changes(kind.options, alter.changes, "a connection of the kind " + kind.name);
    };
    alter.kind.empty() ? check_any(connectors::connection_kinds(), check)
                       : check(connectors::connection_kind(alter.kind));
  }

  void operator()(const sql::CreateCluster& create) const { jobs::check_options(create.definition, location_); }

  void operator()(const sql::AlterCluster& alter) const {
    check_changes(jobs::cluster_options(), alter.changes, "a compute cluster");
  }

  void operator()(const sql::Crawl& crawl) const { crawl_options().check(crawl.options, "CRAWL", location_); }

  void operator()(const sql::CreateTable& create) const {
    require_writable_name(create.definition.name);
    connectors::resolve(create.definition, folder_, location_);
  }

  void operator()(const sql::CreateHudiTable& create) const {
    connectors::lake_table_name(create.create.definition.name);
    connectors::to_hudi(create.create.definition, location_);
  }

  void operator()(const sql::CreateTableAs& create) const {
    connectors::table_options().check(create.create.definition.options, "a table", location_);
  }
  void operator()(const sql::Optimize& optimize) const {
    connectors::optimize_options().check(optimize.options, "OPTIMIZE", location_);
  }
  void operator()(const sql::Vacuum& vacuum) const {
    connectors::vacuum_options().check(vacuum.options, "VACUUM", location_);
  }

  void operator()(const sql::AlterTable& alter) const {
    if (alter.name == jobs::kRolledTable)
      return check_changes(jobs::archive_options(), alter.changes, "system.audit.runs");
    check_changes(connectors::table_options(), alter.changes, "a table");
  }

  void operator()(const sql::DropTable& drop) const {
    drop_table_options().check(drop.options, "DROP TABLE", location_);
  }

  void operator()(const sql::CreateJob& create) const {
    if (!create.definition.writes_sql_table()) require_writable_name(create.definition.target);
    if (create.definition.transformation || create.definition.is_metadata_sync())
      return void(jobs::resolve(create.definition, folder_, engine_, location_));
    const auto check = [&](const connectors::SourceKind& kind) {
      sql::JobDefinition job = create.definition;
      if (job.source_kind.empty()) job.source_kind = kind.name;
      jobs::resolve(std::move(job), folder_, engine_, location_);
    };
    const auto is_possible = [&](const connectors::SourceKind& kind) {
      return create.definition.groups.empty() ? !kind.connection_kind.empty() : kind.name == "POSTGRES";
    };
    check_any(source_kinds_by_fit(create.definition.options) | std::views::filter(is_possible), check);
  }

  void operator()(const sql::AlterJob& alter) const {
    std::vector tables{jobs::transformation_options() + connectors::file_output_options()};
    tables.push_back(jobs::replication::job_options());
    tables.push_back(jobs::ingestion_options() + connectors::sql_target_options());
    for (const connectors::SourceKind& kind : source_kinds_by_fit(alter.changes))
      tables.push_back(jobs::ingestion_options() + kind.options);
    check_any(tables, [&](const sql::OptionTable& table) { check_changes(table, alter.changes, "a job"); });
  }

  void operator()(const sql::AlterView& alter) const {
    check_changes(jobs::view_options(), alter.changes, "a materialized view");
  }

  void operator()(const sql::AlterExpectation& alter) const {
    if (!alter.drops) jobs::validate_expectations(engine_, {&alter.expectation, 1});
  }

  void operator()(const sql::CreateCheck& create) const { jobs::resolve(create.definition, location_); }

  void operator()(const sql::CreateEventSink& create) const { connectors::check_options(create.definition, location_); }
  void operator()(const sql::SetSetting& setting) const { check_setting(setting); }
  void operator()(const auto& /*without_options*/) const {}

 private:
  void check_changes(const sql::OptionTable& table, const sql::OptionList& changes, std::string_view owner) const {
    without_requirements(table).check(changes, owner, location_);
  }

  const sql::Location& location_;
  const std::filesystem::path& folder_;
  engine::Engine& engine_;
};

}  // namespace

void check_syntax(const sql::Statement& statement, engine::Engine& engine) {
  const auto check = [&](const auto& body) {
    if constexpr (std::same_as<decltype(body), const sql::Query&>) {
      engine.check_syntax(body);
    } else if constexpr (requires { body.query; }) {
      engine.check_syntax(body.query);
    } else if constexpr (requires { body.definition.transformation; }) {
      if (body.definition.transformation) jobs::check_query_syntax(engine, body.definition.transformation->query);
    }
  };
  sql::at(statement.location, [&] { std::visit(check, statement.body); });
}

void check_options(const sql::Statement& statement, const std::filesystem::path& folder, engine::Engine& engine) {
  sql::at(statement.location, [&] { std::visit(OptionChecker(statement.location, folder, engine), statement.body); });
}

}  // namespace freshet::session

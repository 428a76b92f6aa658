#include "jobs/cluster/probe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "connectors/aws_options.h"
#include "connectors/databases/database.h"
#include "connectors/locations.h"
#include "connectors/snowflake/snowflake_connection.h"
#include "connectors/sql_targets/sql_target.h"
#include "jobs/cluster/crew.h"
#include "jobs/cluster/spark_cluster.h"
#include "jobs/cluster/wire.h"
#include "jobs/graph.h"
#include "jobs/python_function.h"
#include "jobs/replication/replica.h"
#include "jobs/stream_source.h"
#include "jobs/transform/tables.h"
#include "storage/url.h"

namespace freshet::jobs {
namespace {

constexpr size_t kMostProbes = 64;

struct StorageNeed {
  std::string what;
  std::string connection;
  std::string url;
  bool writes = false;
  std::optional<connectors::LentTable> table;  // Whose catalog says how the URL is reached.
  std::string folder;                          // Of a local one: the nearest that exists.
};

struct ProbeTerms {
  std::vector<StorageNeed> needs;
  bool tries_job = false;
};

struct ProbeReport {
  std::vector<std::string> problems;
  std::vector<std::optional<int64_t>> changed_at;  // Of each need's folder.
};

// It tells one folder from another of its name, on another disk, with nothing written.
std::optional<int64_t> change_time(const std::string& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 ? std::optional<int64_t>(status.st_ctime) : std::nullopt;
}

class Prober {
 public:
  explicit Prober(Crew& crew) : crew_(crew) {}

  void need(StorageNeed need) {
    if (!storage::is_s3_url(need.url)) {
      std::filesystem::path folder = storage::local_path(need.url);
      while (!change_time(folder) && folder.has_relative_path()) folder = folder.parent_path();
      need.folder = folder;
    }
    terms_.needs.push_back(std::move(need));
  }

  void need_table(const iceberg::TableName& name, bool writes) {
    const std::optional<iceberg::Table> table = crew_.home().lake.find(name);
    if (!table || (table->foreign && writes)) return;
    const std::string url =
        table->foreign ? storage::join_url(table->metadata.location, "") : iceberg::data_file_url(table->metadata, "");
    need({.what = "the table " + name.text(), .url = url, .writes = writes, .table = crew_.lend(*table)});
  }

  std::vector<std::string> run(bool tries_job) {
    terms_.tries_job = tries_job;
    const size_t tasks = std::min(crew_.slots(), kMostProbes);
    const std::vector before = change_times();
    std::vector<ProbeReport> reports;
    crew_.run(Work::probe, "check", to_wire(terms_), std::vector<std::string>(tasks),
              [&](size_t /*task*/, const std::string& report) { reports.push_back(from_wire<ProbeReport>(report)); });
    const std::vector after = change_times();

    std::set<std::string> problems;
    for (const ProbeReport& report : reports) {
      problems.insert_range(report.problems);
      for (const auto& [need, seen, first, last] : std::views::zip(terms_.needs, report.changed_at, before, after)) {
        if (need.folder.empty() || (seen >= first && seen <= last)) continue;
        problems.insert(std::format(
            "cannot reach {}: {} is not the folder that this machine has there. Use S3, or a disk that all share.",
            need.what, connectors::file_name_of(need.url)));
      }
    }
    return {std::from_range, problems | std::views::transform([&](const std::string& problem) {
                               return std::format("An executor of the cluster {} {}", crew_.home().cluster, problem);
                             })};
  }

 private:
  std::vector<std::optional<int64_t>> change_times() const {
    return {std::from_range,
            terms_.needs | std::views::transform(&StorageNeed::folder) | std::views::transform(change_time)};
  }

  Crew& crew_;
  ProbeTerms terms_;
};

std::vector<std::string> try_storage(Home& home, const StorageNeed& need) {
  if (!need.folder.empty()) {
    if (access(need.folder.c_str(), need.writes ? R_OK | W_OK : R_OK) == 0 || errno == ENOENT) return {};
    return {std::format("Its user may not {} {}.", need.writes ? "write to" : "read", need.folder)};
  }
  std::shared_ptr<storage::ObjectStore> store;
  if (!need.table) {
    store = home.connections.store(need.connection, need.url);
  } else if (const iceberg::TableName& name = need.table->name;
             name.catalog == connectors::kLakeCatalog || home.lake.exists(name)) {
    store = home.lake.borrow(*need.table).store;
  } else if (!need.table->storage_connection.empty()) {
    store = home.connections.store(need.table->storage_connection, need.url);
  } else {
    return {};  // Its catalog has yet to say how it is reached.
  }
  return store->missing_permissions(need.url, need.writes ? storage::StoreUse::write : storage::StoreUse::read);
}

void try_source(const Job& job) {
  if (job.reads_stream()) JobStream(job).stream->locate(Timestamp::min());
  if (replication::reads_database(job.definition))
    job.home.connections.database(job.definition.connection)->default_schema();
}

std::vector<std::string> try_snowflake_target(const Job& job) {
  if (job.definition.target_kind != "SNOWFLAKE") return {};
  if (job.options.has("STAGING_LOCATION"))
    return connectors::missing_staging_permissions(job.options, job.home.connections);
  const std::string& name = job.definition.target[0];
  connectors::try_snowflake(name,
                            connectors::with_secrets(connectors::check_options(job.home.connections.definition(name))));
  return {};
}

}  // namespace

std::vector<std::string> probe_cluster(Home& home) {
  Crew crew(home, "check");
  Prober prober(crew);
  const SharedFolder shared = home.spark->shared_location();
  prober.need({.what = "its SHARED_LOCATION", .connection = shared.connection, .url = shared.url, .writes = true});
  return prober.run(false);
}

std::vector<std::string> probe_job(const Job& job) {
  const sql::JobDefinition& definition = job.definition;
  Crew crew(job.home, job.record);
  Prober prober(crew);
  for (const sql::Path& table : tables_read_by(definition))
    prober.need_table(connectors::lake_table_name(stored_table_of(job.home, table)), false);
  if (definition.writes_lake_table())
    prober.need_table(connectors::lake_table_name(table_written_by(definition)), true);
  if (!definition.transformation && connectors::source_kind(definition.source_kind).open)
    prober.need({.what = "the job's files",
                 .connection = definition.connection,
                 .url = connectors::url_of(job.open_source({})->location())});
  return prober.run(true);
}

std::vector<std::string> probe_table(Home& home, const iceberg::TableName& table) {
  Crew crew(home, "check");
  Prober prober(crew);
  prober.need_table(table, true);
  return prober.run(false);
}

std::string probe(const Post& post) {
  const auto terms = from_wire<ProbeTerms>(post.terms);
  ProbeReport report;
  const auto attempt = [&](const std::string& what, const std::function<std::vector<std::string>()>& work) {
    std::vector<std::string> problems;
    try {
      problems = work();
    } catch (const Error& error) {
      problems = {error.what()};
    }
    for (const std::string& problem : problems) report.problems.push_back(std::format("cannot {}. {}", what, problem));
  };
  for (const StorageNeed& need : terms.needs) {
    attempt("reach " + need.what, [&] { return try_storage(post.home, need); });
    report.changed_at.push_back(change_time(need.folder));
  }
  if (!terms.tries_job) return to_wire(report);
  const Job job = post.job();
  attempt("reach the job's source", [&] { return try_source(job), std::vector<std::string>(); });
  attempt("reach Snowflake", [&] { return try_snowflake_target(job); });
  if (const std::optional<PythonFunction> function = python_function_in(job.options))
    attempt("run the job's function", [&] { return void(FunctionStep(*function)), std::vector<std::string>(); });
  return to_wire(report);
}

}  // namespace freshet::jobs

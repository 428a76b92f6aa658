// CREATE, ALTER and DROP COMPUTE CLUSTER.
#include "base/text.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/graph.h"
#include "session/existing.h"
#include "session/objects.h"
#include "session/statements.h"
#include "sql/parser.h"

namespace freshet::session {
namespace {

constexpr auto kCluster = ledger::ObjectKind::cluster;

std::string cluster_subject(const std::string& name) { return "compute cluster " + name; }

std::string near_cluster(const jobs::Home& home, const std::string& name) {
  return did_you_mean(name, std::vector(std::from_range,
                                        home.ledger.list(kCluster) | std::views::transform(&ledger::Definition::name)));
}

sql::ClusterDefinition checked(Call& call, sql::ClusterDefinition cluster, const sql::OptionList& written) {
  const sql::Options options = jobs::check_options(cluster, call.location);
  if (options.has("STORAGE_CONNECTION"))
    sql::at(options.location("STORAGE_CONNECTION"),
            [&] { call.home.connections.definition(options.identifier("STORAGE_CONNECTION"), "S3"); });
  call.note_ignored(options.table(), written);
  const auto is_sizing = [&](const sql::Option& option) {
    return options.table().find(option.name)->treatment == sql::Treatment::ignored;
  };
  if (options.keyword("TYPE") == "LOCAL" && std::ranges::any_of(written, is_sizing))
    call.notices.push_back(std::format(
        "The cluster {} is local: a share of this process, which THREADS and MEMORY_LIMIT size.", cluster.name));
  return jobs::resolve(std::move(cluster), call.context.folder, call.location);
}

Outcome redefine_cluster(const Call& call, Verb verb, const sql::ClusterDefinition& wanted) {
  std::vector<std::string> differences =
      sql::differences(require_cluster(call.home, wanted.name), wanted, jobs::cluster_options());
  if (differences.empty()) return unchanged(cluster_subject(wanted.name), "is unchanged");
  call.home.ledger.put(kCluster, wanted.name, sql::to_sql(wanted));
  call.home.let_go_of_old_clusters();
  return call.did(verb, cluster_subject(wanted.name), std::move(differences));
}

std::vector<std::string> users_of_cluster(const Call& call, const std::string& name) {
  std::vector<std::string> users;
  for (const ledger::JobRecord& record : call.home.ledger.jobs()) {
    const sql::JobDefinition job = definition_of(record);
    if (jobs::cluster_named_in(job.options) == name) users.push_back(jobs::subject_of(job));
  }
  for (const sql::TableDefinition& table : call.home.lake.stored_definitions()) {
    if (jobs::cluster_named_in(table.options) == name && call.home.lake.exists(connectors::lake_table_name(table.name)))
      users.push_back("table " + sql::to_sql(table.name));
  }
  return users;
}

}  // namespace

sql::ClusterDefinition require_cluster(const jobs::Home& home, const std::string& name) {
  if (const auto stored = home.ledger.find(kCluster, name))
    return sql::parse_definition<sql::ClusterDefinition>(stored->sql);
  jobs::check_options(sql::ClusterDefinition{name});
  refuse("There is no compute cluster named {}.{}", name, near_cluster(home, name));
}

// SQLake's scripts name clusters that were made in its web interface, so an unknown one is no error.
void Call::note_cluster(const sql::OptionList& written) {
  const std::string name = jobs::cluster_named_in(written);
  if (name.empty() || equals_ignoring_case(name, jobs::kDefaultCluster) || home.ledger.find(kCluster, name)) return;
  notices.push_back(sql::located(
      std::ranges::find(written, "COMPUTE_CLUSTER", &sql::Option::name)->location,
      std::format("There is no compute cluster named {}, so this process does the work until one is created.{}", name,
                  near_cluster(home, name))));
}

Outcome carry_out(Call& call, const sql::CreateCluster& statement) {
  const sql::ClusterDefinition wanted = checked(call, statement.definition, statement.definition.options);
  const std::string subject = cluster_subject(wanted.name);
  if (!call.home.ledger.find(kCluster, wanted.name)) {
    call.home.ledger.put(kCluster, wanted.name, sql::to_sql(wanted));
    return call.did(Verb::create, subject);
  }
  if (statement.if_exists == sql::IfExists::replace) return redefine_cluster(call, Verb::replace, wanted);
  if (statement.if_exists == sql::IfExists::compare) {
    require_match<sql::AlterCluster>(call, subject, require_cluster(call.home, wanted.name), wanted,
                                     jobs::cluster_options(), kReplaceOrKeep);
  }
  return unchanged(subject, "exists already");
}

Outcome carry_out(Call& call, const sql::AlterCluster& statement) {
  if (statement.if_exists && !call.home.ledger.find(kCluster, statement.name))
    return unchanged(cluster_subject(statement.name), "does not exist");
  sql::ClusterDefinition wanted = require_cluster(call.home, statement.name);
  wanted.options = jobs::check_options(wanted, call.location).altered(statement.changes).list();
  return redefine_cluster(call, Verb::alter, checked(call, std::move(wanted), statement.changes));
}

Outcome carry_out(Call& call, const sql::DropCluster& statement) {
  const std::string subject = cluster_subject(statement.name);
  if (statement.if_exists && !call.home.ledger.find(kCluster, statement.name))
    return unchanged(subject, "does not exist");
  require_cluster(call.home, statement.name);
  if (const std::vector<std::string> users = users_of_cluster(call, statement.name); !users.empty()) {
    refuse("The {} cannot be dropped while it is used by {}. First SET COMPUTE_CLUSTER = \"{}\" there.", subject,
           join(users, ", "), jobs::kDefaultCluster);
  }
  call.home.ledger.remove(kCluster, statement.name);
  call.home.let_go_of_old_clusters();
  return call.did(Verb::drop, subject);
}

}  // namespace freshet::session

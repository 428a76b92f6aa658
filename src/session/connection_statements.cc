// CREATE, ALTER and DROP CONNECTION.
#include "connectors/locations.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/graph.h"
#include "jobs/replication/replica.h"
#include "session/existing.h"
#include "session/objects.h"
#include "session/statements.h"
#include "session/tables.h"
#include "sql/parser.h"
#include "storage/url.h"

namespace freshet::session {
namespace {

using ledger::ObjectKind;

std::string connection_subject(const std::string& name) { return "connection " + name; }

bool exists(const Call& call, const std::string& name) {
  return call.home.ledger.find(ObjectKind::connection, name).has_value();
}

// `kind` is what the statement called it, if anything.
sql::ConnectionDefinition require_connection(const Call& call, const std::string& name, const std::string& kind) {
  return kind.empty() ? call.home.connections.definition(name) : call.home.connections.definition(name, kind);
}

// The S3 connection that a table or a catalog names for its files. Empty if there is none.
std::string storage_connection_in(const sql::Options& options) {
  for (const char* name : {"STORAGE_CONNECTION", "DEFAULT_STORAGE_CONNECTION"}) {
    if (options.table().find(name) && options.has(name)) return options.identifier(name);
  }
  return "";
}

void check_catalog(const Call& call, const sql::ConnectionDefinition& connection, const sql::Options& options) {
  if (!connectors::connection_kind(connection.kind).open_catalog) return;
  if (connection.name == connectors::kLakeCatalog || connection.name == kSystemCatalog)
    refuse("There is a catalog named {} already. Choose another name.", connection.name);
  if (const std::string storage = storage_connection_in(options); !storage.empty()) {
    const char* option = connection.kind == sql::kObservedLake ? "STORAGE_CONNECTION" : "DEFAULT_STORAGE_CONNECTION";
    sql::at(options.location(option), [&] { call.home.connections.definition(storage, "S3"); });
  }
}

// So that a local folder no longer depends on the script's.
void resolve_folders(sql::OptionList& options, const std::filesystem::path& folder) {
  for (sql::Option& option : options) {
    auto* text = std::get_if<std::string>(&option.value.data);
    if (text && option.name == "LOCATION" && !storage::is_s3_url(*text))
      *text = connectors::absolute_location(*text, folder);
  }
}

Outcome redefine(const Call& call, Verb verb, const sql::ConnectionDefinition& existing,
                 const sql::ConnectionDefinition& wanted, const sql::OptionTable& table) {
  std::vector<std::string> differences = sql::differences(existing, wanted, table);
  if (differences.empty()) return unchanged(connection_subject(wanted.name), "is unchanged");
  call.home.ledger.put(ObjectKind::connection, wanted.name, sql::to_sql(wanted));
  return call.did(verb, connection_subject(wanted.name), std::move(differences));
}

// A catalog that turns us away has no table that a connection could be of use to.
bool is_within_reach(const Call& call, const sql::Path& table) {
  try {
    return call.home.lake.exists(connectors::lake_table_name(table));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::user) throw;
    return false;
  }
}

bool is_target_of_group(const sql::JobDefinition& job, const std::string& connection) {
  return !job.groups.empty() && std::ranges::any_of(jobs::replication::replicas_of(job), [&](const auto& replica) {
    return replica.group_options.identifier("REPLICATION_TARGET") == connection;
  });
}

std::vector<std::string> users_of(const Call& call, const std::string& connection) {
  const bool is_catalog =
      connectors::connection_kind(call.home.connections.definition(connection).kind).open_catalog != nullptr;
  const auto is_in_it = [&](const sql::Path& table) { return is_catalog && !table.empty() && table[0] == connection; };
  std::vector<std::string> users;
  for (const ledger::JobRecord& record : call.home.ledger.jobs()) {
    const sql::JobDefinition job = definition_of(record);
    const bool is_target =
        (job.writes_sql_table() && job.target[0] == connection) || is_target_of_group(job, connection);
    if (job.connection == connection || is_target || is_in_it(job.target) ||
        std::ranges::any_of(jobs::tables_read_by(job), is_in_it))
      users.push_back(jobs::subject_of(job));
  }
  // No table is loaded: the connection may be the very reason why it cannot be.
  for (const sql::TableDefinition& table : call.home.lake.stored_definitions()) {
    const sql::Options options = connectors::table_options().check(table.options, "a table");
    if ((is_in_it(table.name) || storage_connection_in(options) == connection) && is_within_reach(call, table.name))
      users.push_back("table " + sql::to_sql(table.name));
  }
  for (const sql::ConnectionDefinition& other : call.home.connections.all()) {
    if (storage_connection_in(connectors::check_options(other)) == connection)
      users.push_back(connection_subject(other.name));
  }
  for (const ledger::Definition& cluster : call.home.ledger.list(ObjectKind::cluster)) {
    if (storage_connection_in(jobs::check_options(require_cluster(call.home, cluster.name))) == connection)
      users.push_back("compute cluster " + cluster.name);
  }
  for (const ledger::Definition& sink : call.home.ledger.list(ObjectKind::event_sink)) {
    if (sql::parse_definition<sql::EventSinkDefinition>(sink.sql).connection == connection)
      users.push_back("event sink " + sink.name);
  }
  return users;
}

}  // namespace

Outcome carry_out(Call& call, const sql::CreateConnection& statement) {
  sql::ConnectionDefinition wanted = statement.definition;
  const sql::Options options = connectors::check_options(wanted, call.location);
  wanted.options = options.list();
  check_catalog(call, wanted, options);
  resolve_folders(wanted.options, call.context.folder);
  call.note_ignored(options.table(), wanted.options);

  const std::string subject = connection_subject(wanted.name);
  if (!exists(call, wanted.name)) {
    call.home.ledger.put(ObjectKind::connection, wanted.name, sql::to_sql(wanted));
    return call.did(Verb::create, subject);
  }
  if (statement.if_exists != sql::IfExists::keep) {
    const sql::ConnectionDefinition existing = require_connection(call, wanted.name, wanted.kind);
    if (statement.if_exists == sql::IfExists::replace) {
      return redefine(call, Verb::replace, existing, wanted, options.table());
    }
    require_match<sql::AlterConnection>(call, subject, existing, wanted, options.table(), kReplaceOrKeep);
  }
  return unchanged(subject, "exists already");
}

Outcome carry_out(Call& call, const sql::AlterConnection& statement) {
  if (statement.if_exists && !exists(call, statement.name)) {
    return unchanged(connection_subject(statement.name), "does not exist");
  }
  const sql::ConnectionDefinition existing = require_connection(call, statement.name, statement.kind);
  sql::ConnectionDefinition wanted = existing;
  wanted.options = connectors::check_options(existing, call.location).altered(statement.changes).list();
  const sql::Options options = connectors::check_options(wanted, call.location);
  check_catalog(call, wanted, options);
  call.note_ignored(options.table(), statement.changes);
  return redefine(call, Verb::alter, existing, wanted, options.table());
}

Outcome carry_out(Call& call, const sql::DropConnection& statement) {
  const std::string subject = connection_subject(statement.name);
  if (statement.if_exists && !exists(call, statement.name)) return unchanged(subject, "does not exist");
  require_connection(call, statement.name, statement.kind);
  require_unused(subject, users_of(call, statement.name));
  // First, so that no crash leaves it to a later connection of this name.
  if (call.home.ledger.find(ObjectKind::crawl, statement.name))
    call.home.ledger.remove(ObjectKind::crawl, statement.name);
  call.home.ledger.remove(ObjectKind::connection, statement.name);
  return call.did(Verb::drop, subject);
}

}  // namespace freshet::session

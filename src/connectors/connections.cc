#include "connectors/connections.h"

#include "base/text.h"
#include "connectors/aws_options.h"
#include "connectors/buses/aws_buses.h"
#include "connectors/catalogs/glue_connection.h"
#include "connectors/catalogs/rest_connection.h"
#include "connectors/databases/database.h"
#include "connectors/hudi/observed_lake.h"
#include "connectors/kafka/kafka_kinds.h"
#include "connectors/kinds.h"
#include "connectors/kinesis/kinesis_source.h"
#include "connectors/mssql/mssql_connection.h"
#include "connectors/mysql/mysql_connection.h"
#include "connectors/odbc/odbc_connection.h"
#include "connectors/postgres/postgres_connection.h"
#include "connectors/s3_connection.h"
#include "connectors/snowflake/snowflake_connection.h"
#include "sql/parser.h"
#include "sql/printer.h"
#include "storage/local_store.h"
#include "storage/url.h"

namespace freshet::connectors {

std::span<const ConnectionKind> connection_kinds() {
  static const std::vector<ConnectionKind> kinds = {
      s3_connection_kind(),      glue_connection_kind(),         rest_connection_kind(),
      kinesis_connection_kind(), aws_bus_connection_kind("SQS"), aws_bus_connection_kind("SNS"),
      kafka_connection_kind(),   postgres_connection_kind(),     mysql_connection_kind(),
      mssql_connection_kind(),   odbc_connection_kind(),         snowflake_connection_kind(),
      observed_lake_kind(),
  };
  return kinds;
}

const ConnectionKind& connection_kind(const std::string& name) {
  return find_kind(connection_kinds(), name, "connection");
}

sql::Options check_options(const sql::ConnectionDefinition& connection, const sql::Location& location) {
  const ConnectionKind& kind = *sql::at(location, [&] { return &connection_kind(connection.kind); });
  sql::Options options = kind.options.check(
      connection.options,
      kind.name == sql::kObservedLake ? "an observed lake" : std::format("{} connections", kind.name), location);
  kind.check(options);
  return options;
}

sql::ConnectionDefinition Connections::definition(const std::string& name) const {
  if (const auto stored = ledger_.find(ledger::ObjectKind::connection, name)) {
    return sql::parse_definition<sql::ConnectionDefinition>(stored->sql);
  }
  std::vector<std::string> names;
  for (const ledger::Definition& other : ledger_.list(ledger::ObjectKind::connection)) names.push_back(other.name);
  refuse("There is no connection named {}.{}", name, did_you_mean(name, names));
}

sql::ConnectionDefinition Connections::definition(const std::string& name, const std::string& kind) const {
  sql::ConnectionDefinition connection = definition(name);
  if (connection.kind != kind) refuse("The connection {} is of the kind {}, not {}.", name, connection.kind, kind);
  return connection;
}

sql::Options Connections::options_of(const std::string& name, const std::string& kind) const {
  return with_secrets(check_options(definition(name, kind)));
}

std::vector<sql::ConnectionDefinition> Connections::all() const {
  const auto parse = [](const ledger::Definition& stored) {
    return sql::parse_definition<sql::ConnectionDefinition>(stored.sql);
  };
  return {std::from_range, ledger_.list(ledger::ObjectKind::connection) | std::views::transform(parse)};
}

std::shared_ptr<storage::ObjectStore> Connections::store(const std::string& connection, const std::string& url) {
  if (!storage::is_s3_url(url)) return storage::local_store();
  const auto wanted = connection.empty() ? sql::ConnectionDefinition{.kind = "S3"} : definition(connection, "S3");
  const std::lock_guard lock(mutex_);
  std::shared_ptr<storage::ObjectStore>& store = stores_by_definition_[connection + sql::to_sql(wanted.options)];
  if (!store) store = storage::s3_store(s3_options_of(connection));
  return store;
}

storage::S3Options Connections::s3_options_of(const std::string& connection) const {
  const auto wanted = connection.empty() ? sql::ConnectionDefinition{.kind = "S3"} : definition(connection, "S3");
  return s3_options(connection, with_secrets(check_options(wanted)));
}

std::unique_ptr<Database> Connections::database(const std::string& connection) const {
  const sql::ConnectionDefinition wanted = definition(connection);
  const ConnectionKind& kind = connection_kind(wanted.kind);
  if (!kind.open_database)
    refuse("The connection {} is of the kind {}, which is no database to read from.", connection, wanted.kind);
  return kind.open_database(connection, with_secrets(check_options(wanted)));
}

}  // namespace freshet::connectors

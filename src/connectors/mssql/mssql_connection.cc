#include "connectors/mssql/mssql_connection.h"

#include "connectors/databases/connection_options.h"
#include "connectors/mssql/capture_log.h"
#include "connectors/mssql/catalog.h"
#include "connectors/mssql/settings.h"
#include "connectors/mssql/snapshot.h"
#include "connectors/mssql/values.h"
#include "connectors/odbc/cursor.h"

namespace freshet::connectors {
namespace {

class SqlServerDatabase final : public Database {
 public:
  explicit SqlServerDatabase(odbc::Settings settings) : settings_(std::move(settings)) {}

  std::string location() const override { return settings_.location; }

  std::string database_of(const SourceTable& /*table*/) override {
    if (name_.empty()) name_ = odbc::ask(session(), "SELECT DB_NAME()")[0];
    return name_;
  }

  std::string default_schema() override { return odbc::ask(session(), "SELECT SCHEMA_NAME()")[0]; }
  std::vector<SourceTable> tables() override { return mssql::list_tables(session()); }
  SourceTable describe(const std::string& query) override { return mssql::describe_query(session(), query); }

  std::string literal(const SourceColumn& column, std::string_view text) override {
    return mssql::literal_of(column, text);
  }

  // Open transactions hold no version below this bound. It is asked for now, before the aggregate fixes the snapshot's
  // moment: a later bound could pass a row that the snapshot lacks.
  std::string greatest(const SourceColumn& column) override {
    if (!mssql::is_rowversion(column)) return Database::greatest(column);
    const std::string bound = odbc::ask(session(), "SELECT CAST(MIN_ACTIVE_ROWVERSION() AS bigint)")[0];
    return std::format("MAX(CASE WHEN {0} < {1} THEN {0} END)", column.expression, literal(column, bound));
  }

  std::unique_ptr<Snapshot> snapshot(size_t /*readers*/) override { return mssql::open_snapshot(settings_); }
  std::unique_ptr<ChangeLog> open_log(LogSetup /*setup*/) override { return mssql::capture_log(settings_); }

 private:
  odbc::Session& session() { return session_ ? *session_ : session_.emplace(mssql::connect(settings_)); }

  odbc::Settings settings_;
  std::optional<odbc::Session> session_;
  std::string name_;
};

}  // namespace

ConnectionKind mssql_connection_kind() {
  return {.name = "MSSQL",
          .options = database_connection_options("jdbc:sqlserver://host:1433;databaseName=shop;encrypt=true"),
          .check = connection_string_check(mssql::Url::parse),
          .open_database = [](const std::string& name, const sql::Options& options) -> std::unique_ptr<Database> {
            return std::make_unique<SqlServerDatabase>(mssql::settings_of(name, options));
          }};
}

}  // namespace freshet::connectors

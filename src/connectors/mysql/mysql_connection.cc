#include "connectors/mysql/mysql_connection.h"

#include "connectors/databases/connection_options.h"
#include "connectors/mysql/binlog.h"
#include "connectors/mysql/catalog.h"
#include "connectors/mysql/column_types.h"
#include "connectors/mysql/snapshot.h"

namespace freshet::connectors {
namespace {

class MysqlDatabase final : public Database {
 public:
  explicit MysqlDatabase(mysql::Settings settings) : server_(std::move(settings)) {}

  std::string location() const override { return settings().location; }
  std::string database_of(const SourceTable& table) override {
    return table.schema.empty() ? settings().database : table.schema;
  }
  std::string default_schema() override { return settings().database; }

  std::vector<SourceTable> tables() override { return mysql::list_tables(server_.get()); }
  SourceTable describe(const std::string& query) override { return mysql::describe_query(server_.get(), query); }
  std::string literal(const SourceColumn& column, std::string_view text) override {
    return mysql::literal_of(column, text);
  }

  std::unique_ptr<Snapshot> snapshot(size_t readers) override { return mysql::open_snapshot(settings(), readers); }
  std::unique_ptr<ChangeLog> open_log(LogSetup setup) override {
    return mysql::open_binlog(settings(), std::move(setup));
  }

 private:
  const mysql::Settings& settings() const { return server_.settings(); }

  mysql::KeptClient server_;
};

}  // namespace

ConnectionKind mysql_connection_kind() {
  return {.name = "MYSQL",
          .options = database_connection_options("jdbc:mysql://host:3306/database?sslMode=VERIFY_IDENTITY"),
          .check = connection_string_check(mysql::settings_in),
          .open_database = [](const std::string& name, const sql::Options& options) -> std::unique_ptr<Database> {
            return std::make_unique<MysqlDatabase>(mysql::settings_of(name, options));
          }};
}

}  // namespace freshet::connectors

#include "connectors/postgres/postgres_connection.h"

#include "connectors/databases/connection_options.h"
#include "connectors/postgres/catalog.h"
#include "connectors/postgres/slot_log.h"
#include "connectors/postgres/snapshot.h"
#include "sql/printer.h"

namespace freshet::connectors {
namespace {

class PostgresDatabase final : public Database {
 public:
  explicit PostgresDatabase(postgres::Settings settings) : settings_(std::move(settings)) {}

  std::string location() const override { return settings_.location; }

  std::string database_of(const SourceTable& /*table*/) override {
    if (name_.empty()) name_ = client().run("SELECT current_database()").text();
    return name_;
  }

  std::string default_schema() override { return client().run("SELECT current_schema()").text(); }
  std::vector<SourceTable> tables() override { return postgres::list_tables(client()); }
  SourceTable describe(const std::string& query) override { return postgres::describe_query(client(), query); }

  std::string literal(const SourceColumn& column, std::string_view text) override {
    if (column.field.type == Type::binary) refuse("A bytea column cannot be a watermark.");
    return sql::quote_string(text);
  }

  std::unique_ptr<Snapshot> snapshot(size_t readers) override { return postgres::open_snapshot(settings_, readers); }
  std::unique_ptr<Snapshot> join_snapshot(const std::string& token) override {
    return postgres::join_snapshot(settings_, token);
  }

  std::unique_ptr<ChangeLog> open_log(LogSetup setup) override {
    return postgres::slot_log(settings_, std::move(setup));
  }

 private:
  postgres::Client& client() { return client_ ? *client_ : client_.emplace(settings_); }

  postgres::Settings settings_;
  std::optional<postgres::Client> client_;
  std::string name_;
};

}  // namespace

ConnectionKind postgres_connection_kind() {
  return {.name = "POSTGRES",
          .options = database_connection_options("jdbc:postgresql://host:5432/database?sslmode=verify-full"),
          .check = connection_string_check(postgres::settings_in),
          .open_database = [](const std::string& name, const sql::Options& options) -> std::unique_ptr<Database> {
            return std::make_unique<PostgresDatabase>(postgres::settings_of(name, options));
          }};
}

}  // namespace freshet::connectors

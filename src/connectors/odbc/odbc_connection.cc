#include "connectors/odbc/odbc_connection.h"

#include <re2/re2.h>
#include <sql.h>
#include <sqlext.h>

#include "connectors/databases/connection_options.h"
#include "connectors/odbc/attributes.h"
#include "connectors/odbc/catalog.h"
#include "connectors/odbc/columns.h"
#include "connectors/odbc/quoting.h"
#include "connectors/odbc/snapshot.h"

namespace freshet::connectors {
namespace odbc {
namespace {

std::vector<Attribute> attributes_in(const std::string& connection_string) {
  std::vector<Attribute> attributes = parse_attributes(connection_string).value_or(std::vector<Attribute>());
  const auto names_driver = [](const Attribute& one) { return one.name == "driver" || one.name == "dsn"; };
  if (std::ranges::none_of(attributes, names_driver)) {
    refuse(
        "CONNECTION_STRING must have the form Driver=...;Name=value;... or DSN=...;Name=value;... A value that holds ; "
        "goes in braces.");
  }
  return attributes;
}

std::string location_of(const std::vector<Attribute>& attributes) {
  const auto first_of = [&](std::initializer_list<std::string_view> names) -> std::string {
    for (const std::string_view name : names) {
      const auto found = std::ranges::find(attributes, name, &Attribute::name);
      if (found != attributes.end()) return found->value;
    }
    return "";
  };
  const std::string port = first_of({"port"});
  return std::format("odbc://{}{}{}/{}", first_of({"server", "servername", "host", "hostname", "dsn"}),
                     port.empty() ? "" : ":", port, first_of({"database"}));
}

Settings settings_of(const std::string& connection, const sql::Options& options) {
  static const RE2 secret("pwd|password|secret|token|key");
  const std::vector<Attribute> attributes = attributes_in(options.string("CONNECTION_STRING"));
  Settings settings{.connection = connection, .location = location_of(attributes)};
  for (const auto& [name, value, written] : attributes) {
    const bool is_replaced = (options.has("USER_NAME") && (name == "uid" || name == "user" || name == "username")) ||
                             (options.has("PASSWORD") && (name == "pwd" || name == "password"));
    if (!is_replaced) settings.text += written + ";";
    if (RE2::PartialMatch(name, secret)) settings.secrets.push_back(value);
  }
  if (options.has("USER_NAME")) settings.text += attribute_text("UID", options.string("USER_NAME"));
  if (options.has("PASSWORD"))
    settings.text += attribute_text("PWD", settings.secrets.emplace_back(options.string("PASSWORD")));
  return settings;
}

class OdbcDatabase final : public Database {
 public:
  explicit OdbcDatabase(Settings settings) : settings_(std::move(settings)) {}

  std::string location() const override { return settings_.location; }
  std::string database_of(const SourceTable& /*table*/) override { return session().text_info(SQL_DATABASE_NAME); }
  std::string default_schema() override { return ""; }

  std::vector<SourceTable> tables() override { return list_tables(session(), column_maker()); }
  SourceTable describe(const std::string& query) override { return describe_query(session(), query, column_maker()); }

  std::string literal(const SourceColumn& column, std::string_view text) override {
    const std::string plain = plain_literal(column, text);
    const Type type = column.field.type;
    if (type == Type::timestamp || type == Type::timestamptz) return std::format("{{ts {}}}", plain);
    return type == Type::date || type == Type::time ? std::format("{{{} {}}}", type == Type::date ? 'd' : 't', plain)
                                                    : plain;
  }

  std::unique_ptr<Snapshot> snapshot(size_t /*readers*/) override { return snapshot_of(connect()); }

  std::unique_ptr<ChangeLog> open_log(LogSetup /*setup*/) override {
    refuse("ODBC has no change log, so the connection {} needs MODE = FULL or MODE = INCREMENTAL.",
           settings_.connection);
  }

 private:
  // ODBC has no type for instants. PostgreSQL's driver gives them in the session's zone, and does not name it.
  static bool is_postgres(const Session& session) { return session.text_info(SQL_DBMS_NAME) == "PostgreSQL"; }

  Session connect() const {
    Session session(settings_);
    if (is_postgres(session)) session.run("SET TIME ZONE 'UTC'");
    return session;
  }

  Session& session() { return session_ ? *session_ : session_.emplace(connect()); }

  ColumnMaker column_maker() {
    return [&own = session()](const ResultColumn& described) {
      SourceColumn column = column_of(described);
      column.expression = quoted_name(own, described.name);
      if (described.type_name == "timestamptz" && is_postgres(own)) column.field.type = Type::timestamptz;
      return column;
    };
  }

  Settings settings_;
  std::optional<Session> session_;
};

}  // namespace
}  // namespace odbc

ConnectionKind odbc_connection_kind() {
  return {.name = "ODBC",
          .options = database_connection_options("Driver=/path/to/driver.so;Server=host;Database=shop"),
          .check = connection_string_check(odbc::attributes_in),
          .open_database = [](const std::string& name, const sql::Options& options) -> std::unique_ptr<Database> {
            return std::make_unique<odbc::OdbcDatabase>(odbc::settings_of(name, options));
          }};
}

}  // namespace freshet::connectors

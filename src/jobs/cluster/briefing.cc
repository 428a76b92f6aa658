#include "jobs/cluster/briefing.h"

#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "connectors/aws_options.h"
#include "sql/lexer.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

// Profiles and token files are the executor's own affair.
bool is_passed_on(std::string_view variable) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION",
       "AWS_EC2_METADATA_DISABLED", "SNOWFLAKE_DISABLE_PLATFORM_DETECTION"});
  return variable.starts_with("AWS_ENDPOINT_URL") || std::ranges::contains(kNames, variable);
}

}  // namespace

Briefing Briefing::of_process() {
  Briefing briefing;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (is_passed_on(name)) briefing.environment.emplace(name, text.substr(name.size() + 1));
  }
  return briefing;
}

void Briefing::cover(const Home& home, std::string_view sql) {
  const std::vector<sql::Token> tokens = sql::tokenize(sql, [](size_t) { return sql::Location{}; });
  std::set<std::string> names;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const std::string& value = tokens[i].value;
    if (tokens[i].is_name()) names.insert({value, to_lower(value)});
    if (i < 2 || tokens[i].kind != sql::Token::Kind::string || !tokens[i - 1].is("(")) continue;
    if (const char* text = tokens[i - 2].is("env") ? std::getenv(value.c_str()) : nullptr) environment[value] = text;
    if (!tokens[i - 2].is("secret") || secrets.contains(value)) continue;
    try {
      secrets.emplace(value, connectors::secret_value(value));
    } catch (const Error& error) {
      // The name may only look like a connection's. An executor that does need the secret asks for it itself.
      log_warning(error.what());
    }
  }
  for (const ledger::Definition& connection : home.ledger.list(ledger::ObjectKind::connection)) {
    if (names.contains(connection.name) && connections.emplace(connection.name, connection.sql).second)
      cover(home, connection.sql);
  }
}

void Briefing::cover_table(const Home& home, const iceberg::TableName& table) {
  cover(home, sql::quote_name(table.catalog));
  const auto stored = home.ledger.find(ledger::ObjectKind::table, connectors::Lake::ledger_key(table));
  if (stored && tables.emplace(stored->name, stored->sql).second) cover(home, stored->sql);
}

void Briefing::apply_to_process() const {
  // As they were before the last briefing.
  static std::map<std::string, std::optional<std::string>> replaced;
  const auto assign = [](const std::string& name, const std::optional<std::string>& value) {
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  };
  const auto replace = [&](const std::string& name, const std::optional<std::string>& value) {
    const char* own = std::getenv(name.c_str());
    replaced.try_emplace(name, own ? std::optional<std::string>(own) : std::nullopt);
    assign(name, value);
  };
  for (const auto& [name, value] : std::exchange(replaced, {})) assign(name, value);
  // An executor's own keys must not be mixed with the coordinator's.
  if (environment.contains("AWS_ACCESS_KEY_ID")) replace("AWS_SESSION_TOKEN", std::nullopt);
  for (const auto& [name, value] : environment) replace(name, value);
  connectors::hold_secrets(secrets);
}

void Briefing::apply_to(Home& home) const {
  for (const auto& [name, sql] : connections) home.ledger.put(ledger::ObjectKind::connection, name, sql);
  for (const auto& [name, sql] : tables) home.ledger.put(ledger::ObjectKind::table, name, sql);
  for (const auto& [name, sql] : views) home.ledger.add_job(name, sql, "");
}

}  // namespace freshet::jobs

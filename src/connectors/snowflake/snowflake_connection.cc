#include "connectors/snowflake/snowflake_connection.h"

#include "connectors/databases/connection_options.h"
#include "connectors/snowflake/session.h"
#include "sql/ignored_option.h"

namespace freshet::connectors {
namespace {

sql::OptionTable snowflake_option_table() {
  const auto secret = [](std::string name, std::string description) {
    return sql::OptionSpec{
        .name = std::move(name), .is_mutable = true, .secret = true, .description = std::move(description)};
  };
  return database_connection_options("jdbc:snowflake://account.snowflakecomputing.com/?db=DB&warehouse=WH&role=R") +
         sql::OptionTable{
             secret("PRIVATE_KEY", "The user's RSA key, as PEM text. It comes before a token and a password."),
             secret("PRIVATE_KEY_PASSPHRASE", "For an encrypted key."),
             secret("ACCESS_TOKEN", "A programmatic access token; or with `authenticator=oauth`, an OAuth token."),
             sql::ignored_option("MAX_CONCURRENT_CONNECTIONS", sql::OptionType::integer,
                                 "Limits Upsolver's pool. Here a job has sessions only while it loads."),
         };
}

}  // namespace

ConnectionKind snowflake_connection_kind() {
  return {.name = "SNOWFLAKE",
          .options = snowflake_option_table(),
          .check = connection_string_check(snowflake::check_connection_string)};
}

void try_snowflake(const std::string& connection, const sql::Options& options) {
  const snowflake::Session session(snowflake::settings_of(connection, options));
}

}  // namespace freshet::connectors

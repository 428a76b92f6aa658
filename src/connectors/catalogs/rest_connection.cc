#include "connectors/catalogs/rest_connection.h"

#include "aws/signing.h"
#include "base/text.h"
#include "connectors/aws_options.h"
#include "connectors/connections.h"
#include "connectors/locations.h"
#include "connectors/option_values.h"
#include "iceberg/case_blind_catalog.h"
#include "iceberg/rest/rest_catalog.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

sql::OptionTable rest_options() {
  using sql::OptionType;
  return sql::OptionTable{
             {.name = "URI",
              .required = true,
              .is_mutable = true,
              .description = "The catalog's address, up to but without /v1/."},
             {.name = "WAREHOUSE", .description = "Which of the server's catalogs to use."},
             {.name = "PREFIX", .description = "What follows /v1/ in addresses, if the server does not say."},
             {.name = "TOKEN", .is_mutable = true, .secret = true, .description = "A bearer token."},
             {.name = "OAUTH2_CLIENT_ID", .is_mutable = true, .description = "Goes with OAUTH2_CLIENT_SECRET."},
             {.name = "OAUTH2_CLIENT_SECRET",
              .is_mutable = true,
              .secret = true,
              .description = "Gets tokens by OAuth2 client credentials, and renews them."},
             {.name = "OAUTH2_SCOPE",
              .default_value = "'catalog'",
              .is_mutable = true,
              .description = "What those tokens are asked for."},
             {.name = "OAUTH2_SERVER_URI",
              .is_mutable = true,
              .description = "Where they are asked for. Else at /v1/oauth/tokens of URI."},
             {.name = "SIGV4",
              .type = OptionType::boolean,
              .default_value = "FALSE",
              .is_mutable = true,
              .description = "Signs requests with the AWS credentials, for REGION."},
             {.name = "SIGNING_NAME",
              .default_value = "'execute-api'",
              .is_mutable = true,
              .description = "The AWS service that SIGV4 signs for, such as glue or s3tables."},
             {.name = "HEADERS",
              .type = OptionType::map,
              .is_mutable = true,
              .secret = true,
              .description = "HTTP headers for every request to the catalog."},
             {.name = "CA_FILE",
              .is_mutable = true,
              .description = "The absolute path of a PEM file with the certificate authorities to trust."},
             {.name = "READ_ONLY",
              .type = OptionType::boolean,
              .default_value = "FALSE",
              .is_mutable = true,
              .description = "Refuses to change tables or their files."},
             {.name = "DEFAULT_STORAGE_CONNECTION",
              .type = OptionType::identifier,
              .is_mutable = true,
              .description = "The S3 connection for tables that have no STORAGE_CONNECTION."},
             {.name = "DEFAULT_STORAGE_LOCATION",
              .is_mutable = true,
              .description = "s3://bucket/prefix or an absolute path, under which new tables go. Else the server "
                             "chooses."},
             {.name = "VENDED_CREDENTIALS",
              .type = OptionType::boolean,
              .default_value = "TRUE",
              .is_mutable = true,
              .description = "Asks the catalog for the S3 credentials of tables that have no storage connection."},
         } +
         aws_options();
}

// `value_of` gives nothing for an option that is absent, or is a reference that is not to be read yet.
void check_rest_places(const sql::Options& options,
                       const std::function<std::optional<std::string>(std::string_view)>& value_of) {
  for (const std::string_view name : {"URI", "OAUTH2_SERVER_URI"}) {
    const std::optional<std::string> url = value_of(name);
    if (url && (http::origin_of(*url).empty() || (name == "URI" && url->find_first_of("?#") != std::string::npos))) {
      sql::refuse_at(options.location(name), "{} must be like https://host/path, with no user, password or query.",
                     name);
    }
  }
  // A connection is used from many folders.
  if (const auto file = value_of("CA_FILE"); file && !file->starts_with('/'))
    sql::refuse_at(options.location("CA_FILE"), "CA_FILE must be an absolute path.");
  if (const auto root = value_of("DEFAULT_STORAGE_LOCATION");
      root && !storage::is_s3_url(*root) && !root->starts_with('/') && !root->starts_with("file:/")) {
    sql::refuse_at(options.location("DEFAULT_STORAGE_LOCATION"),
                   "DEFAULT_STORAGE_LOCATION must start with s3://, or be an absolute path.");
  }
}

void check_rest_options(const sql::Options& options) {
  check_aws_options(options);
  for (const std::string_view name : {"OAUTH2_CLIENT_ID", "OAUTH2_SCOPE", "OAUTH2_SERVER_URI"}) {
    if (options.is_written(name) && !options.has("OAUTH2_CLIENT_SECRET"))
      sql::refuse_at(options.location(name), "{} needs OAUTH2_CLIENT_SECRET too.", name);
  }
  if (options.has("TOKEN") && options.has("OAUTH2_CLIENT_SECRET"))
    sql::refuse_at(options.location("TOKEN"), "Give TOKEN or OAUTH2_CLIENT_SECRET, not both.");
  if (options.is_written("SIGNING_NAME") && !options.is_written("SIGV4"))
    sql::refuse_at(options.location("SIGNING_NAME"), "SIGNING_NAME needs SIGV4 = TRUE too.");
  check_rest_places(options, [&](std::string_view name) -> std::optional<std::string> {
    const std::string* text = written_text(options, name);
    return text ? std::optional(*text) : std::nullopt;
  });
}

std::shared_ptr<iceberg::Catalog> open_rest_connection(const CatalogSetup& setup) {
  const sql::Options& options = setup.options;
  check_rest_places(options, [&](std::string_view name) {
    return options.has(name) ? std::optional(options.string(name)) : std::nullopt;
  });
  // A secret that was read from a file often ends with a line break.
  const auto text = [&](std::string_view name) { return std::string(trim(text_option(options, name))); };
  iceberg::RestOptions rest{.connection = setup.name,
                            .uri = text("URI"),
                            .warehouse = text("WAREHOUSE"),
                            .prefix = text("PREFIX"),
                            .ca_file = text("CA_FILE"),
                            .read_only = options.boolean("READ_ONLY"),
                            .token = text("TOKEN"),
                            .oauth = {text("OAUTH2_CLIENT_ID"), text("OAUTH2_CLIENT_SECRET"), text("OAUTH2_SCOPE"),
                                      text("OAUTH2_SERVER_URI")},
                            .takes_vended_credentials = options.boolean("VENDED_CREDENTIALS"),
                            .aws = aws_settings(setup.name, options)};
  for (const auto& [name, value] : options.map("HEADERS")) rest.headers[to_lower(name)] = trim(value);
  if (options.boolean("SIGV4")) rest.sign = aws::request_signer(rest.aws, text("SIGNING_NAME"));
  if (options.has("DEFAULT_STORAGE_LOCATION")) {
    const std::string root = text("DEFAULT_STORAGE_LOCATION");
    rest.default_location = storage::is_s3_url(root) ? root : url_of(absolute_location(root, "/"));
  }
  const std::string usual = identifier_option(options, "DEFAULT_STORAGE_CONNECTION");
  rest.named_store = [&connections = setup.connections, connection_of = setup.storage_connection_of,
                      usual](const iceberg::TableName& table) {
    const std::string own = connection_of({to_lower(table.database), to_lower(table.table), table.catalog});
    return own.empty() && usual.empty() ? nullptr : connections.store(own.empty() ? usual : own, "s3://");
  };
  return iceberg::case_blind_catalog(iceberg::open_rest_catalog(std::move(rest)));
}

}  // namespace

ConnectionKind rest_connection_kind() {
  return {"ICEBERG_REST", rest_options(), check_rest_options, open_rest_connection};
}

}  // namespace freshet::connectors

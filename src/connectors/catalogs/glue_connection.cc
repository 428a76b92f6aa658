#include "connectors/catalogs/glue_connection.h"

#include "connectors/aws_options.h"
#include "connectors/connections.h"
#include "connectors/hudi/hudi_catalog.h"
#include "connectors/hudi/lock_options.h"
#include "connectors/option_values.h"
#include "iceberg/glue_api.h"
#include "iceberg/glue_catalog.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

sql::OptionTable glue_options() {
  return aws_options() + lock_options() +
         sql::OptionTable{
             {.name = "DEFAULT_STORAGE_CONNECTION",
              .type = sql::OptionType::identifier,
              .required = true,
              .description = "The S3 connection for the files of tables that name none. It may have another role."},
             {.name = "DEFAULT_STORAGE_LOCATION",
              .required = true,
              .description = "s3://bucket/prefix. A new table without a location goes in database/table below it."},
             {.name = "CATALOG_ID",
              .description = "The account whose catalog this is. Else the caller's, or its role's."},
             {.name = "READ_ONLY",
              .type = sql::OptionType::boolean,
              .default_value = "FALSE",
              .is_mutable = true,
              .description = "Refuses to change the catalog or the files of its tables."},
             {.name = "DATABASE_DISPLAY_FILTERS",
              .aliases = {"DATABASE_DISPLAY_FILTER"},
              .type = sql::OptionType::strings,
              .is_mutable = true,
              .treatment = sql::Treatment::ignored,
              .description = "Limits what Upsolver's web interface shows."},
         };
}

std::string glue_warehouse(const sql::Options& options) {
  std::string location = options.string("DEFAULT_STORAGE_LOCATION");
  sql::at(options.location("DEFAULT_STORAGE_LOCATION"), [&] { storage::split_s3_url(location); });
  return location;
}

void check_glue_options(const sql::Options& options) {
  check_aws_options(options);
  check_lock_options(options);
  if (written_text(options, "DEFAULT_STORAGE_LOCATION")) glue_warehouse(options);
}

std::shared_ptr<iceberg::Catalog> open_glue(const CatalogSetup& setup) {
  const auto stores = [&connections = setup.connections, own_connection = setup.storage_connection_of,
                       fallback = setup.options.identifier("DEFAULT_STORAGE_CONNECTION")](
                          const iceberg::TableName& name, const std::string& url) {
    // Whoever can edit the catalog must not be able to aim a job at this machine's files.
    if (!storage::is_s3_url(url)) refuse("Glue says that {} is at {}, which is not in S3.", name.text(), url);
    const std::string own = own_connection(name);
    return connections.store(own.empty() ? fallback : own, url);
  };
  const iceberg::GlueCatalogOptions options{.aws = aws_settings(setup.name, setup.options),
                                            .catalog_id = text_option(setup.options, "CATALOG_ID"),
                                            .warehouse = glue_warehouse(setup.options),
                                            .stores = stores,
                                            .is_foreign = is_hudi_entry,
                                            .read_only = setup.options.boolean("READ_ONLY")};
  return with_hudi_tables(
      iceberg::open_glue_catalog(options), iceberg::glue_stores(options),
      {setup.name, setup.options, setup.options.identifier("DEFAULT_STORAGE_CONNECTION"), &setup.connections});
}

}  // namespace

ConnectionKind glue_connection_kind() {
  return {.name = "GLUE_CATALOG", .options = glue_options(), .check = check_glue_options, .open_catalog = open_glue};
}

std::unique_ptr<iceberg::GlueApi> writable_glue(const Connections& connections, const std::string& name) {
  const sql::Options options = connections.options_of(name, "GLUE_CATALOG");
  if (options.boolean("READ_ONLY")) refuse("Cannot change the catalog {0}: the connection {0} is READ_ONLY.", name);
  return std::make_unique<iceberg::GlueApi>(aws_settings(name, options), text_option(options, "CATALOG_ID"));
}

}  // namespace freshet::connectors

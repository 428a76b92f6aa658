// CREATE TABLE: its names and options, and the Iceberg table that it stands for. Nothing here looks anything up.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "hudi/writing/create_table.h"
#include "iceberg/catalog.h"
#include "sql/options.h"
#include "sql/statement.h"

namespace freshet::connectors {

constexpr std::string_view kLakeCatalog = iceberg::kEmbeddedCatalog;
// What SQLake scripts call their catalog. It means `lake` until a connection takes the name.
constexpr std::string_view kSqlakeCatalog = "default_glue_catalog";

const sql::OptionTable& table_options();

// Takes `catalog.db.t`, or `db.t` for a table of `lake`, and refuses any other form.
iceberg::TableName lake_table_name(const sql::Path& name);
sql::Path full_name(const iceberg::TableName& name);

// Checks a definition, and gives the form to compare and store: a three-part name, canonical options, and a local
// STORAGE_LOCATION that no longer depends on `folder`.
sql::TableDefinition resolve(sql::TableDefinition table, const std::filesystem::path& folder,
                             const sql::Location& location = {});

sql::Options options_of(const sql::TableDefinition& table, const sql::Location& location = {});
// The table properties that a table's options set.
iceberg::Properties properties_of(const sql::Options& options);

// Takes a resolved definition.
iceberg::TableDefinition to_iceberg(const sql::TableDefinition& table, const iceberg::Properties& own_properties);

// What a dry run keeps in place of a new Hudi table.
iceberg::TableDefinition stand_in_for(const hudi::TableDefinition& table);

// Appends those of `columns` that the schema lacks.
void add_system_columns(Fields& schema, std::span<const Field> columns, FieldId& last_id);

}  // namespace freshet::connectors

#include "connectors/lake/table_definition.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "connectors/keys/primary_key.h"
#include "connectors/lake/properties.h"
#include "connectors/locations.h"
#include "connectors/option_values.h"
#include "connectors/system_columns.h"
#include "connectors/upkeep/options.h"
#include "sql/ignored_option.h"
#include "sql/printer.h"
#include "storage/url.h"

namespace freshet::connectors {
namespace {

using sql::OptionType;

void number_fields(std::span<Field> fields, FieldId& last_id) {
  for (Field& field : fields) field.id = last_id = FieldId(std::to_underlying(last_id) + 1);
  for (Field& field : fields) number_fields(field.children, last_id);
}

iceberg::Transform to_transform(const sql::PartitionTerm& term) {
  using Kind = iceberg::TransformKind;
  constexpr Kind kKinds[] = {Kind::identity, Kind::year,   Kind::month,   Kind::day,
                             Kind::hour,     Kind::bucket, Kind::truncate};
  return {kKinds[std::to_underlying(term.transform)], term.argument};
}

void require_key_values(const sql::TableDefinition& table, Fields& schema) {
  for (const std::string& name : table.primary_key) {
    const auto column = std::ranges::find(schema, name, &Field::name);
    if (is_system_name(name)) {
      if (!find_field(row_columns(), name)) refuse("{} cannot be in a PRIMARY KEY, since not every row has it.", name);
    } else if (column != schema.end()) {
      if (column->is_nested()) refuse("{} cannot be in a PRIMARY KEY: it is of the type {}.", name, type_name(*column));
      column->required = true;
    }
  }
}

// What tells other engines of the key. Empty unless it identifies a row in the whole table, by columns that Iceberg
// allows.
std::vector<FieldId> identifier_fields(const PrimaryKey& key, const iceberg::TableDefinition& table) {
  std::vector<FieldId> ids = key.ids_in(table.schema).value_or(std::vector<FieldId>());
  const auto is_allowed = [&](FieldId id) {
    const Field& field = *find_field(table.schema, id);
    return field.required && field.type != Type::float32 && field.type != Type::float64;
  };
  const auto follows_key = [&](const iceberg::PartitionField& field) {
    return std::ranges::contains(ids, field.source);
  };
  const bool is_unique = key.is_global || std::ranges::all_of(table.spec.fields, follows_key);
  return is_unique && std::ranges::all_of(ids, is_allowed) ? ids : std::vector<FieldId>();
}

iceberg::TableDefinition columns_and_partitions(const sql::TableDefinition& table) {
  iceberg::TableDefinition result{.schema = table.columns};
  FieldId last_id{};
  number_fields(result.schema, last_id);
  add_system_columns(result.schema, row_columns(), last_id);
  for (const Field& declared : table.columns) {
    if (const auto column = find_system_column(declared.name))
      add_system_columns(result.schema, {&field_of(*column), 1}, last_id);
  }

  require_key_values(table, result.schema);

  std::vector<iceberg::PartitionTerm> terms;
  for (const sql::PartitionTerm& term : table.partitioning) {
    if (const auto column = find_system_column(term.column[0])) {
      add_system_columns(result.schema, {&field_of(*column), 1}, last_id);
    } else if (!find_field(result.schema, term.column[0])) {
      sql::refuse_at(term.location,
                     "The partition column {0} needs a type. Declare it, as in CREATE TABLE ... ({0} string).",
                     term.column[0]);
    }
    terms.push_back({term.column, to_transform(term)});
    result.spec = sql::at(term.location, [&] { return iceberg::make_partition_spec(result.schema, terms); });
  }
  return result;
}

}  // namespace

const sql::OptionTable& table_options() {
  static const sql::OptionTable table =
      sql::OptionTable{
          {.name = "STORAGE_LOCATION",
           .description =
               "The table's folder: s3://bucket/prefix or a local path. Else it is in the home's warehouse."},
          {.name = "STORAGE_CONNECTION",
           .type = OptionType::identifier,
           .description = "The S3 connection for STORAGE_LOCATION. Else the AWS default chain is used."},
          {.name = "COMPRESSION",
           .type = OptionType::keyword,
           .keywords = {"ZSTD", "SNAPPY", "GZIP"},
           .default_value = "ZSTD",
           .is_mutable = true,
           .description = "For new data files."},
          {.name = "ICEBERG_PROPERTIES",
           .type = OptionType::map,
           .is_mutable = true,
           .description = "Table properties, for other engines to read."},
          {.name = "COMMENT", .is_mutable = true, .description = "Free text."},
          {.name = "COMPUTE_CLUSTER",
           .type = OptionType::identifier,
           .is_mutable = true,
           .description = "The cluster that compacts the table. Else this process does."},
          sql::ignored_option("COMPACTION_PROCESSES", OptionType::integer,
                              "How many compactions Upsolver runs at once."),
          {.name = "GLOBALLY_UNIQUE_KEYS",
           .type = OptionType::boolean,
           .default_value = "FALSE",
           .description = "Makes the PRIMARY KEY unique across partitions, so that a row can move between them."},
      } +
      upkeep_options();
  return table;
}

iceberg::TableName lake_table_name(const sql::Path& name) {
  if (name.size() == 1) refuse("A table's name needs its database, as in my_database.{}.", sql::to_sql(name));
  if (name.size() > 3)
    refuse("{} has too many parts for a table's name, which is catalog.database.table.", sql::to_sql(name));
  return {to_lower(name[name.size() - 2]), to_lower(name.back()),
          name.size() == 3 ? name[0] : std::string(kLakeCatalog)};
}

sql::Path full_name(const iceberg::TableName& name) { return {name.catalog, name.database, name.table}; }

sql::TableDefinition resolve(sql::TableDefinition table, const std::filesystem::path& folder,
                             const sql::Location& location) {
  return sql::at(location, [&] {
    const iceberg::TableName name = lake_table_name(table.name);
    table.name = full_name(name);

    const sql::Options options = options_of(table, location);
    properties_of(options);
    if (options.boolean("GLOBALLY_UNIQUE_KEYS") && table.primary_key.empty())
      sql::refuse_at(options.location("GLOBALLY_UNIQUE_KEYS"), "GLOBALLY_UNIQUE_KEYS needs a PRIMARY KEY.");
    check_upkeep_options(options, columns_and_partitions(table));
    table.options = options.list();
    const std::string storage = text_option(options, "STORAGE_LOCATION");
    if (options.has("STORAGE_CONNECTION") && !storage::is_s3_url(storage)) {
      sql::refuse_at(options.location("STORAGE_CONNECTION"),
                     "STORAGE_CONNECTION needs a STORAGE_LOCATION that starts with s3://.");
    }
    if (!storage.empty() && !storage::is_s3_url(storage)) {
      std::ranges::find(table.options, "STORAGE_LOCATION", &sql::Option::name)->value.data =
          absolute_location(storage, folder);
    }
    return table;
  });
}

sql::Options options_of(const sql::TableDefinition& table, const sql::Location& location) {
  return table_options().check(table.options, "a table", location);
}

iceberg::Properties properties_of(const sql::Options& options) {
  iceberg::Properties properties = {{std::string(kCodecProperty), to_lower(options.keyword("COMPRESSION"))}};
  if (options.has("COMMENT")) properties["comment"] = options.string("COMMENT");
  for (const auto& [key, value] : options.map("ICEBERG_PROPERTIES")) {
    if (key.starts_with(kOwnPropertyPrefix) || key == "format-version") {
      sql::refuse_at(options.location("ICEBERG_PROPERTIES"), "The property {} is Freshet's to set.", key);
    }
    properties[key] = value;
  }
  return properties;
}

iceberg::TableDefinition to_iceberg(const sql::TableDefinition& table, const iceberg::Properties& own_properties) {
  const sql::Options options = options_of(table);
  iceberg::TableDefinition definition = columns_and_partitions(table);
  definition.properties = properties_of(options);
  definition.properties.insert_range(own_properties);
  definition.properties[std::string(kOriginProperty)] = "freshet";
  if (const PrimaryKey key{table.primary_key, options.boolean("GLOBALLY_UNIQUE_KEYS")}; !key.columns.empty()) {
    definition.properties[std::string(PrimaryKey::kProperty)] = key.text();
    definition.identifier_fields = identifier_fields(key, definition);
  }
  if (options.has("STORAGE_LOCATION")) definition.location = url_of(options.string("STORAGE_LOCATION"));
  return definition;
}

iceberg::TableDefinition stand_in_for(const hudi::TableDefinition& table) {
  iceberg::TableDefinition definition{.schema = table.columns};
  FieldId last_id{};
  number_fields(definition.schema, last_id);
  if (!table.key_fields.empty())
    definition.properties[std::string(PrimaryKey::kProperty)] = PrimaryKey{table.key_fields}.text();
  return definition;
}

void add_system_columns(Fields& schema, std::span<const Field> columns, FieldId& last_id) {
  for (const Field& column : columns) {
    const Field* existing = find_field(schema, column.name);
    if (!existing) number_fields({&schema.emplace_back(column), 1}, last_id);
    if (existing && existing->type != column.type) {
      refuse("The system column {} is a {}, and cannot be declared as {}.", column.name, type_name(column),
             type_name(*existing));
    }
  }
}

}  // namespace freshet::connectors

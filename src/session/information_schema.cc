#include "session/information_schema.h"

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "connectors/system_columns.h"
#include "jobs/cluster/cluster_options.h"
#include "session/crawl_record.h"
#include "session/objects.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace freshet::session {
namespace {

using engine::Datum;

std::vector<iceberg::TableName> tables_of_all_catalogs(jobs::Home& home, std::vector<std::string>& notices) {
  std::vector<iceberg::TableName> names;
  for (const std::string& catalog : home.lake.catalog_names()) {
    try {
      names.append_range(table_names(home, catalog));
    } catch (const Error& error) {
      notices.push_back(
          std::format("The tables of {} are left out, as they cannot be listed: {}", catalog, error.what()));
    }
  }
  return names;
}

std::optional<iceberg::Table> try_load(jobs::Home& home, const iceberg::TableName& name,
                                       std::vector<std::string>& notices) {
  try {
    return home.lake.find(name);
  } catch (const Error& error) {
    notices.push_back(
        std::format("The details of {} are left out, as it cannot be loaded: {}", name.text(), error.what()));
    return std::nullopt;
  }
}

struct ColumnInfo {
  const iceberg::TableName& table;
  const Field& field;
  int64_t position;
  bool is_partition_key;
  bool is_primary_key;
};

void for_each_column(jobs::Home& home, const std::vector<iceberg::TableName>& names, std::vector<std::string>& notices,
                     const std::function<void(const ColumnInfo&)>& visit) {
  for (const iceberg::TableName& name : names) {
    const std::optional<iceberg::Table> table = try_load(home, name, notices);
    if (!table) continue;
    const std::vector<iceberg::PartitionField>& partitioning = table->metadata.default_spec().fields;
    int64_t position = 0;
    for (const Field& field : in_listing_order(table->metadata.schema)) {
      visit({name, field, ++position, std::ranges::contains(partitioning, field.id, &iceberg::PartitionField::source),
             std::ranges::contains(table->metadata.identifier_fields, field.id)});
    }
  }
}

void add_crawled_tables(jobs::Home& home, Listing& listing) {
  for (const ledger::Definition& crawl : home.ledger.list(ledger::ObjectKind::crawl)) {
    for (const CrawledTable& table : parse_crawl(crawl.sql) | std::views::values) {
      listing.add({crawl.name, table.schema, table.name, Datum(), Datum(), Datum(), Datum(), table.location,
                   or_null(join(table.key, ", ")), table.is_view, or_null(table.estimated_rows),
                   or_null(table.estimated_bytes), table.crawled_at});
    }
  }
}

void add_crawled_columns(jobs::Home& home, Listing& listing) {
  for (const ledger::Definition& crawl : home.ledger.list(ledger::ObjectKind::crawl)) {
    for (const CrawledTable& table : parse_crawl(crawl.sql) | std::views::values) {
      for (int64_t position = 0; const CrawledColumn& column : table.columns) {
        listing.add({crawl.name, table.schema, table.name, column.name, column.type, ++position, column.is_nullable,
                     false, false, Datum(), std::ranges::contains(table.key, column.name), column.source_type});
      }
    }
  }
}

}  // namespace

Listing list_tables(jobs::Home& home, std::vector<std::string>& notices) {
  Listing listing{{"catalog"},
                  {"schema"},
                  {"name"},
                  {"created_by"},
                  {"created_at", Type::timestamp},
                  {"comment"},
                  {"partitioned_by"},
                  {"location"},
                  {"primary_key"},
                  {"is_view", Type::boolean},
                  {"estimated_rows", Type::int64},
                  {"estimated_bytes", Type::int64},
                  {"crawled_at", Type::timestamp}};
  for (const iceberg::TableName& name : tables_of_all_catalogs(home, notices)) {
    const std::optional<ledger::Definition> stored =
        home.ledger.find(ledger::ObjectKind::table, connectors::Lake::ledger_key(name));
    std::string comment = stored ? comment_in(sql::parse_definition<sql::TableDefinition>(stored->sql).options) : "";
    std::vector<std::string> terms;
    std::vector<std::string> key;
    std::string location;
    if (const std::optional<iceberg::Table> table = try_load(home, name, notices)) {
      for (const sql::PartitionTerm& term : partitioning_of(table->metadata)) terms.push_back(sql::to_sql(term));
      for (const FieldId id : table->metadata.identifier_fields) {
        if (const Field* field = find_field(table->metadata.schema, id)) key.push_back(field->name);
      }
      location = table->metadata.location;
      comment = comment_of(home, *table);
    }
    listing.add({name.catalog, name.database, name.table, stored ? Datum(stored->created_by) : Datum(),
                 stored ? Datum(stored->created_at) : Datum(), or_null(comment), or_null(join(terms, ", ")),
                 or_null(location), or_null(join(key, ", ")), false, Datum(), Datum(), Datum()});
  }
  add_crawled_tables(home, listing);
  return listing;
}

Listing list_columns(jobs::Home& home, std::vector<std::string>& notices) {
  Listing listing{{"catalog"},
                  {"schema"},
                  {"table"},
                  {"name"},
                  {"data_type"},
                  {"position", Type::int64},
                  {"is_nullable", Type::boolean},
                  {"is_partition_key", Type::boolean},
                  {"is_system", Type::boolean},
                  {"comment"},
                  {"is_primary_key", Type::boolean},
                  {"source_type"}};
  for_each_column(home, tables_of_all_catalogs(home, notices), notices, [&](const ColumnInfo& column) {
    const Field& field = column.field;
    listing.add({column.table.catalog, column.table.database, column.table.table, field.name, type_name(field),
                 column.position, !field.required, column.is_partition_key, connectors::is_system_name(field.name),
                 or_null(field.doc), column.is_primary_key, Datum()});
  });
  add_crawled_columns(home, listing);
  return listing;
}

Listing list_jobs(jobs::Home& home) {
  Listing listing{{"name"},
                  {"id"},
                  {"source"},
                  {"target"},
                  {"is_sync", Type::boolean},
                  {"is_paused", Type::boolean},
                  {"created_by"},
                  {"created_at", Type::timestamp},
                  {"comment"},
                  {"definition"}};
  for (const ledger::JobRecord& record : home.ledger.jobs()) {
    const sql::JobDefinition job = definition_of(record);
    if (job.is_view()) continue;
    listing.add({job.name, record.id.text, source_of(job), target_of(job), job.sync, record.paused, record.created_by,
                 record.created_at, or_null(comment_in(job.options)), redacted_sql(job)});
  }
  return listing;
}

Listing list_connections(jobs::Home& home) {
  Listing listing{{"name"}, {"type"}, {"created_by"}, {"created_at", Type::timestamp}, {"comment"}, {"definition"}};
  for (const ledger::Definition& stored : home.ledger.list(ledger::ObjectKind::connection)) {
    const auto connection = sql::parse_definition<sql::ConnectionDefinition>(stored.sql);
    listing.add({connection.name, connection.kind, stored.created_by, stored.created_at,
                 or_null(comment_in(connection.options)), redacted_sql(connection)});
  }
  return listing;
}

Listing list_views(jobs::Home& home) {
  Listing listing{{"catalog"}, {"schema"},    {"name"}, {"created_by"}, {"created_at", Type::timestamp},
                  {"comment"}, {"definition"}};
  for (const ledger::JobRecord& record : home.ledger.jobs()) {
    const sql::JobDefinition view = definition_of(record);
    if (!view.is_view()) continue;
    listing.add({view.target[0], view.target[1], view.target[2], record.created_by, record.created_at,
                 or_null(comment_in(view.options)), redacted_sql(view)});
  }
  return listing;
}

Listing list_clusters(jobs::Home& home) {
  Listing listing{{"name"}, {"type"}, {"threads", Type::int64}, {"memory_limit"}, {"master"}, {"comment"}};
  const auto threads = static_cast<int64_t>(home.settings.threads);
  listing.add({std::string(jobs::kDefaultCluster), "LOCAL", threads, {}, {}, {}});
  for (const ledger::Definition& stored : home.ledger.list(ledger::ObjectKind::cluster)) {
    const sql::Options options = jobs::check_options(require_cluster(home, stored.name));
    const auto shown = [&](std::string_view name) -> engine::Datum {
      const auto option = std::ranges::find(options.list(), name, &sql::Option::name);
      if (option == options.list().end()) return {};
      const auto* text = std::get_if<std::string>(&option->value.data);
      return text ? *text : sql::to_sql(option->value);
    };
    const std::string type = options.keyword("TYPE");
    const int64_t own = options.has("THREADS") ? std::min(threads, options.integer("THREADS")) : threads;
    listing.add({stored.name, type, type == "LOCAL" ? engine::Datum(own) : engine::Datum(), shown("MEMORY_LIMIT"),
                 shown("MASTER"), shown("COMMENT")});
  }
  return listing;
}

Listing athena_tables(jobs::Home& home, const std::string& catalog) {
  Listing listing{{"table_catalog"}, {"table_schema"}, {"table_name"}, {"table_type"}};
  for (const iceberg::TableName& name : table_names(home, catalog)) {
    listing.add({name.catalog, name.database, name.table, "BASE TABLE"});
  }
  return listing;
}

Listing athena_columns(jobs::Home& home, const std::string& catalog, std::vector<std::string>& notices) {
  Listing listing{
      {"table_catalog"},  {"table_schema"}, {"table_name"}, {"column_name"}, {"ordinal_position", Type::int64},
      {"column_default"}, {"is_nullable"},  {"data_type"},  {"comment"},     {"extra_info"}};
  for_each_column(home, table_names(home, catalog), notices, [&](const ColumnInfo& column) {
    const Field& field = column.field;
    listing.add({column.table.catalog, column.table.database, column.table.table, field.name, column.position, Datum(),
                 field.required ? "NO" : "YES", type_name(field), or_null(field.doc),
                 or_null(column.is_partition_key ? "partition key" : "")});
  });
  return listing;
}

void for_each_table(jobs::Home& home, std::vector<std::string>& notices,
                    const std::function<void(const iceberg::Table&)>& visit) {
  for (const iceberg::TableName& name : tables_of_all_catalogs(home, notices)) {
    if (const std::optional<iceberg::Table> table = try_load(home, name, notices)) visit(*table);
  }
}

}  // namespace freshet::session

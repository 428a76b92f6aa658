// Finds the schema that a table has now, from its commits, its files or its properties.
#include <arrow/util/key_value_metadata.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <ranges>

#include "formats/arrow_file.h"
#include "hudi/schema.h"
#include "hudi/slices.h"

namespace freshet::hudi {
namespace {

constexpr std::array kWideningTypes = {Type::int32, Type::int64, Type::float32, Type::float64, Type::string};

bool is_wider(const Field& a, const Field& b) {
  const auto rank = [](Type type) { return std::ranges::find(kWideningTypes, type) - kWideningTypes.begin(); };
  if (a.type != b.type) return std::ranges::contains(kWideningTypes, a.type) && rank(a.type) > rank(b.type);
  return a.precision > b.precision || std::ranges::any_of(a.children, [&](const Field& child) {
           const Field* other = find_field(b.children, child.name);
           return other && is_wider(child, *other);
         });
}

void make_optional(Fields& fields) {
  for (Field& field : fields) {
    field.required = false;
    if (field.type == Type::record) make_optional(field.children);
  }
}

// With the fields of both, and the types of the one that has widened any.
Schema united(const Schema& a, const Schema& b) {
  const bool keeps_first = !is_wider({.children = b.fields}, {.children = a.fields});
  Fields others = (keeps_first ? b : a).fields;
  make_optional(others);
  return with_fields(keeps_first ? a : b, others);
}

std::string footer_schema(const Table& table) {
  std::optional<DataFile> latest;
  for (const Slice& slice : list_slices(table)) {
    if (slice.base && (!latest || slice.base->instant > latest->instant)) latest = slice.base;
  }
  if (!latest) return "";
  const auto file = std::make_shared<ArrowFile>(table.store->open(latest->object));
  try {
    const auto notes = parquet::ReadMetaData(file)->key_value_metadata();
    return notes ? notes->Get("parquet.avro.schema").ValueOr("") : "";
  } catch (const std::exception& error) {
    file->rethrow_read_error();
    table.refuse_file(latest->object.url, error.what());
  }
}

Schema parse_schema(const Table& table, std::string_view file, const std::string& json) {
  try {
    return Schema(json);
  } catch (const std::exception& error) {
    table.refuse_file(file, error.what());
  }
}

bool had_completed(const Instant& earlier, const Instant& later) {
  if (!earlier.completion_time.empty()) return earlier.completion_time < later.time;
  return earlier.file.modified < (later.plan.url.empty() ? later.file : later.plan).modified;
}

// Writes that overlap each state the schema with which they began, or their own new one. Were the columns of either
// left out, the next rewrite of a file would lose their values.
std::optional<Schema> stated_schema(const Table& table) {
  std::optional<Schema> schema;
  const Instant* latest = nullptr;
  for (const Instant& write : table.timeline.instants() | std::views::reverse) {
    if (!write.is_write() || !write.is_completed() || (latest && had_completed(write, *latest))) continue;
    const std::shared_ptr<const CommitMetadata> commit = read_commit(table, write);
    if (commit->extra.contains("latest_schema") && !commit->extra.at("latest_schema").empty())
      table.refuse_file(write.file.url, "it uses schema evolution by column ids (hoodie.schema.on.read.enable).");
    const auto text = commit->extra.find("schema");
    if (text == commit->extra.end() || !text->second.contains("\"fields\"")) continue;
    if (!schema) {
      schema = parse_schema(table, write.file.url, text->second);
    } else if (text->second != schema->json) {
      schema = united(*schema, parse_schema(table, write.file.url, text->second));
    }
    // A compaction or clustering may state an older schema.
    if (!latest && !is_table_service(table, write)) latest = &write;
  }
  return schema;
}

// Files and commits lack those columns if writers drop them.
Schema with_partition_columns(const Table& table, const Schema& schema, const std::string& created) {
  Fields columns;
  for (const std::string& name : table.config.partition_fields) {
    const std::optional<Schema> first = created.empty() ? std::nullopt : std::optional(Schema(created));
    columns.push_back(first && first->find(name) ? *first->find(name) : Field{.name = name});
  }
  return with_fields(schema, columns);
}

}  // namespace

Schema read_schema(const Table& table) {
  const std::string created = table.config.text("hoodie.table.create.schema");
  std::optional<Schema> stated = stated_schema(table);
  if (!stated) {
    std::string json = footer_schema(table);
    if (json.empty()) json = created.empty() ? new_schema("empty", {}).json : created;
    stated = parse_schema(table, table.url(".hoodie/hoodie.properties"), json);
  }
  const Schema& schema = *stated;
  return table.config.drops_partition_columns ? with_partition_columns(table, schema, created) : schema;
}

}  // namespace freshet::hudi

#include "hudi/writing/create_table.h"

#include "base/failpoint.h"
#include "base/text.h"
#include "hudi/metadata/metadata_table.h"
#include "storage/url.h"

namespace freshet::hudi {
namespace {

void add_key_generator(const TableDefinition& table, Properties& properties) {
  const bool is_complex = table.key_fields.size() > 1 || table.partition_fields.size() > 1;
  const size_t kind = table.partition_fields.empty() ? 0 : is_complex ? 1 : 2;
  if (table.version > 6) {
    properties["hoodie.table.keygenerator.type"] = std::array{"NON_PARTITION", "COMPLEX", "SIMPLE"}[kind];
  } else {
    properties["hoodie.table.keygenerator.class"] =
        std::format("org.apache.hudi.keygen.{}KeyGenerator", std::array{"Nonpartitioned", "Complex", "Simple"}[kind]);
  }
}

void add_merge_rule(const TableDefinition& table, Properties& properties) {
  const bool is_ordered = !table.ordering_field.empty();
  if (is_ordered)
    properties[table.version < 9 ? "hoodie.table.precombine.field" : "hoodie.table.ordering.fields"] =
        table.ordering_field;
  if (table.version < 9) {
    properties["hoodie.compaction.payload.class"] =
        std::format("org.apache.hudi.common.model.{}",
                    is_ordered ? "DefaultHoodieRecordPayload" : "OverwriteWithLatestAvroPayload");
  }
  if (table.version == 6) return;
  properties["hoodie.record.merge.mode"] = is_ordered ? "EVENT_TIME_ORDERING" : "COMMIT_TIME_ORDERING";
  if (table.version == 8)
    properties["hoodie.record.merge.strategy.id"] = is_ordered ? kEventTimeStrategy : kCommitTimeStrategy;
}

}  // namespace

Properties properties_for(const TableDefinition& table) {
  Properties properties = {
      {"hoodie.database.name", table.database},
      {"hoodie.table.name", table.name},
      {"hoodie.table.checksum", table_checksum(table.database, table.name)},
      {"hoodie.table.version", std::to_string(table.version)},
      {"hoodie.table.type", table.is_merge_on_read ? "MERGE_ON_READ" : "COPY_ON_WRITE"},
      {"hoodie.table.base.file.format", "PARQUET"},
      {"hoodie.table.create.schema", new_schema(table.name, table.columns).json},
      {"hoodie.table.metadata.partitions", "files"},
      {"hoodie.table.timeline.timezone", table.is_in_utc ? "UTC" : "LOCAL"},
      {"hoodie.timeline.layout.version", table.version == 6 ? "1" : "2"},
      {"hoodie.archivelog.folder", "archived"},
      {"hoodie.populate.meta.fields", "true"},
      {"hoodie.datasource.write.drop.partition.columns", "false"},
      {"hoodie.datasource.write.hive_style_partitioning", "true"},
      {"hoodie.datasource.write.partitionpath.urlencode", "true"},
  };
  if (!table.key_fields.empty()) properties["hoodie.table.recordkey.fields"] = join(table.key_fields, ",");
  if (!table.partition_fields.empty()) properties["hoodie.table.partition.fields"] = join(table.partition_fields, ",");
  if (table.version > 6) {
    properties.insert({{"hoodie.table.initial.version", std::to_string(table.version)},
                       {"hoodie.timeline.path", "timeline"},
                       {"hoodie.timeline.history.path", "history"}});
  }
  add_key_generator(table, properties);
  add_merge_rule(table, properties);
  return properties;
}

void create_table(const std::shared_ptr<storage::ObjectStore>& store, const std::string& base,
                  const TableDefinition& definition) {
  const Table table{definition.database + "." + definition.name, base, store,
                    Config(properties_for(definition), "Cannot create the table")};
  const storage::FolderListing there = store->list_folder(base);
  if (is_table(*store, base)) fail(ErrorKind::conflict, "The table {} already exists.", table.name);
  if (!there.objects.empty() ||
      std::ranges::any_of(there.folders, [](const std::string& name) { return name != ".hoodie"; }))
    refuse("Cannot create the Hudi table {}: {} has other files in it.", table.name, base);
  // Hudi lists these folders without asking whether they exist.
  for (const std::string& folder :
       {table.config.archive_folder(), std::string(".hoodie/.temp"), std::string(".hoodie/.aux")}) {
    if (!storage::is_s3_url(base)) store->staging_path(table.url(folder, "any"), {});
  }
  create_metadata_table(table);
  failpoint("hudi.before_create");
  if (!store->create(table.url(".hoodie/hoodie.properties"), format_properties(table.config.properties)))
    fail(ErrorKind::conflict, "The table {} already exists.", table.name);
  failpoint("hudi.after_create");
}

}  // namespace freshet::hudi

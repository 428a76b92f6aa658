#include "iceberg/metadata_update.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/ids.h"
#include "iceberg/schema_json.h"
#include "storage/url.h"

namespace freshet::iceberg {
namespace {

using nlohmann::json;

constexpr size_t kDefaultMetadataLogLength = 100;

using FieldsById = std::map<FieldId, const Field*>;

FieldsById index_fields(const Fields& schema) {
  FieldsById index;
  for_each_field(schema, [&](const Field& field) {
    if (field.id <= FieldId{} || !index.emplace(field.id, &field).second) {
      fail(ErrorKind::internal, "the column {} has the id {}, which is not free", field.name,
           std::to_underlying(field.id));
    }
  });
  return index;
}

FieldId highest_id(const FieldsById& fields) { return fields.empty() ? FieldId{} : fields.rbegin()->first; }

void check_evolution(const TableMetadata& base, const FieldsById& after) {
  const FieldsById before = index_fields(base.schema);
  for (const auto& [id, field] : after) {
    const auto old = before.find(id);
    if (old == before.end() && id <= base.last_column_id) {
      fail(ErrorKind::conflict, "the id {} of the new column {} has been used before", std::to_underlying(id),
           field->name);
    }
    if (old != before.end() && !can_become(*old->second, *field)) {
      refuse("Iceberg cannot change the column {} from {} to {}", field->name, type_name(*old->second),
             type_name(*field));
    }
  }
  const auto check_kept = [&](FieldId id, std::string_view reason) {
    if (before.contains(id) && !after.contains(id))
      refuse("Cannot drop the column {}: {}", before.at(id)->name, reason);
  };
  for (const PartitionField& field : base.default_spec().fields) {
    if (field.transform.kind != TransformKind::always_null) check_kept(field.source, "the table is partitioned by it");
  }
  for (const json& order : base.document->value("sort-orders", json::array())) {
    if (order.at("order-id").get<int>() != base.document->value("default-sort-order-id", 0)) continue;
    for (const json& field : order.at("fields"))
      check_kept(field.at("source-id").get<FieldId>(), "the table is sorted by it");
  }
}

// Java cannot load a table in which a partition field has the name of a column other than its source. Manifests know
// partition fields by id, so the name can give way.
void rename_shadowed_partition_fields(json& document, const Fields& schema) {
  for (json& spec : document.at("partition-specs")) {
    for (json& field : spec.at("fields")) {
      auto& name = field.at("name").get_ref<std::string&>();
      for (const Field* column = find_field(schema, name); column && column->id != field.at("source-id").get<FieldId>();
           column = find_field(schema, name)) {
        name += "_" + field.at("field-id").dump();
      }
    }
  }
}

void set_schema(json& document, const TableMetadata& base, const Fields& schema) {
  const FieldsById fields = index_fields(schema);
  check_evolution(base, fields);
  json added = schema_to_json(schema);
  int32_t id = 0;
  for (const json& old : document.at("schemas")) {
    const int32_t old_id = old.value("schema-id", 0);
    id = std::max(id, old_id + 1);
    if (old_id != base.schema_id) continue;
    for (const json& key : old.value("identifier-field-ids", json::array())) {
      if (!fields.contains(key.get<FieldId>())) refuse("Cannot drop a column that is part of the table's key");
      added["identifier-field-ids"].push_back(key);
    }
  }
  added["schema-id"] = id;
  document["schemas"].push_back(std::move(added));
  document["current-schema-id"] = id;
  document["last-column-id"] = std::max(document.at("last-column-id").get<FieldId>(), highest_id(fields));
  document.erase("schema");  // A copy of the current one, left by version 1.
  rename_shadowed_partition_fields(document, schema);
}

void add_snapshot(json& document, const Snapshot& snapshot, Timestamp time) {
  json added = {{"snapshot-id", snapshot.id},      {"sequence-number", snapshot.sequence_number},
                {"timestamp-ms", to_millis(time)}, {"manifest-list", snapshot.manifest_list},
                {"summary", *snapshot.summary},    {"schema-id", document.at("current-schema-id")}};
  if (snapshot.parent) added["parent-snapshot-id"] = *snapshot.parent;
  document["snapshots"].push_back(std::move(added));
  document["snapshot-log"].push_back({{"snapshot-id", snapshot.id}, {"timestamp-ms", to_millis(time)}});
  document["current-snapshot-id"] = snapshot.id;
  document["last-sequence-number"] = snapshot.sequence_number;
  document["refs"]["main"]["snapshot-id"] = snapshot.id;
  document["refs"]["main"]["type"] = "branch";
}

void remove_snapshots(json& document, const std::set<SnapshotId>& ids) {
  const auto is_removed = [&](const json& item) { return ids.contains(item.at("snapshot-id").get<SnapshotId>()); };
  for (const char* key : {"snapshots", "statistics", "partition-statistics"}) {
    if (const auto items = document.find(key); items != document.end() && items->is_array())
      std::erase_if(items->get_ref<json::array_t&>(), is_removed);
  }
  // With a gap in the log, a read as of a time in the gap would get the wrong snapshot.
  if (const auto found = document.find("snapshot-log"); found != document.end() && found->is_array()) {
    auto& log = found->get_ref<json::array_t&>();
    log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_removed).base());
  }
}

void log_previous_file(json& document, const TableMetadata& base, const std::string& base_url) {
  size_t length = kDefaultMetadataLogLength;
  const std::string setting = base.property("write.metadata.previous-versions-max").value_or("");
  std::from_chars(setting.data(), setting.data() + setting.size(), length);
  json& log = document["metadata-log"];
  log.push_back({{"metadata-file", base_url}, {"timestamp-ms", to_millis(base.updated)}});
  // A quarter goes at once, so that few commits pay for deleting files.
  if (log.size() > length)
    log.erase(log.begin(), log.end() - static_cast<ptrdiff_t>(std::max<size_t>(length - length / 4, 1)));
}

}  // namespace

TableMetadata first_metadata(const TableDefinition& definition) {
  json schema = schema_to_json(definition.schema);
  schema["schema-id"] = 0;
  if (!definition.identifier_fields.empty()) schema["identifier-field-ids"] = definition.identifier_fields;
  FieldId last_partition_id{kFirstPartitionFieldId - 1};
  for (const Field& field : partition_fields(definition.spec, definition.schema)) {
    last_partition_id = std::max(last_partition_id, field.id);
  }
  const json spec = {{"spec-id", definition.spec.id}, {"fields", partition_fields_to_json(definition.spec)}};
  const json unsorted = {{"order-id", 0}, {"fields", json::array()}};
  return metadata_from_json({
      {"format-version", 2},
      {"table-uuid", random_uuid()},
      {"location", definition.location},
      {"last-sequence-number", 0},
      {"last-updated-ms", to_millis(now())},
      {"last-column-id", highest_id(index_fields(definition.schema))},
      {"current-schema-id", 0},
      {"schemas", json::array({schema})},
      {"default-spec-id", definition.spec.id},
      {"partition-specs", json::array({spec})},
      {"last-partition-id", last_partition_id},
      {"default-sort-order-id", 0},
      {"sort-orders", json::array({unsorted})},
      {"properties", definition.properties},
      {"current-snapshot-id", -1},
      {"refs", json::object()},
      {"snapshots", json::array()},
      {"snapshot-log", json::array()},
      {"metadata-log", json::array()},
  });
}

TableMetadata next_metadata(const TableMetadata& base, const std::string& base_url, const MetadataUpdate& update,
                            const std::optional<Snapshot>& snapshot) {
  check_writable(base);
  json document = *base.document;
  // Java refuses logs whose times step back, as they could after a writer with a fast clock.
  const Timestamp time = std::max(snapshot ? snapshot->time : now(), base.updated);
  document["last-updated-ms"] = to_millis(time);
  document["last-column-id"] = std::max(base.last_column_id, update.last_column_id);
  if (update.schema && *update.schema != base.schema) set_schema(document, base, *update.schema);

  Properties properties = base.properties;
  for (const std::string& key : update.remove_properties) properties.erase(key);
  for (const auto& [key, value] : update.set_properties) properties[key] = value;
  document["properties"] = properties;

  for (const std::string& name : update.remove_refs) document.at("refs").erase(name);
  if (!update.remove_snapshots.empty()) remove_snapshots(document, {std::from_range, update.remove_snapshots});
  if (snapshot) add_snapshot(document, *snapshot, time);
  log_previous_file(document, base, base_url);
  return metadata_from_json(std::move(document));
}

bool can_become(const Field& from, const Field& to) {
  if (from.type == Type::int32 && to.type == Type::int64) return true;
  if (from.type == Type::float32 && to.type == Type::float64) return true;
  if (from.type != to.type) return false;
  if (from.type == Type::decimal) return to.precision >= from.precision && to.scale == from.scale;
  return from.type != Type::fixed || to.precision == from.precision;
}

void check_writable(const TableMetadata& metadata) {
  if (metadata.format_version == 2) return;
  refuse(
      "Cannot write to the table at {}: it has Iceberg format version {}. Set its format-version property to 2 with "
      "the engine that made it.",
      metadata.location, metadata.format_version);
}

std::string metadata_file_url(const TableMetadata& metadata, std::string_view file_name) {
  const std::string usual = storage::join_url(metadata.location, "metadata");
  return storage::join_url(metadata.property("write.metadata.path").value_or(usual), file_name);
}

std::vector<std::string> previous_metadata_files(const TableMetadata& metadata) {
  std::vector<std::string> urls;
  for (const json& entry : metadata.document->value("metadata-log", json::array()))
    urls.push_back(entry.value("metadata-file", ""));
  return urls;
}

}  // namespace freshet::iceberg

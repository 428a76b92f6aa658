#include "iceberg/metadata.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "base/json_values.h"
#include "base/text.h"
#include "base/whole_number.h"
#include "formats/compression/codecs.h"
#include "iceberg/schema_json.h"

namespace freshet::iceberg {
namespace {

using nlohmann::json;

Properties read_properties(const json& object) {
  Properties properties;
  for (const auto& item : object.items()) {
    properties[item.key()] = item.value().is_string() ? item.value().get<std::string>() : item.value().dump();
  }
  return properties;
}

std::optional<SnapshotId> read_snapshot_id(const json& id) {
  return id.is_null() || id.get<int64_t>() == -1 ? std::nullopt : std::optional(id.get<SnapshotId>());
}

Timestamp read_time(const json& millis) { return from_micros(millis.get<int64_t>() * 1000); }

const json& current_schema(const json& document, int32_t id) {
  for (const json& schema : member_of(document, "schemas")) {
    if (schema.value("schema-id", 0) == id) return schema;
  }
  return document.at("schema");
}

std::optional<int64_t> read_count(std::string_view text) {
  const std::optional<int64_t> number = parse_whole_number<int64_t>(text);
  return number >= 0 ? number : std::nullopt;
}

}  // namespace

std::optional<int64_t> Snapshot::count(std::string_view key) const {
  const json& value = member_of(*summary, key);
  return read_count(value.is_string() ? value.get<std::string>() : value.dump());
}

const PartitionSpec& TableMetadata::spec(int32_t id) const {
  const auto found = std::ranges::find(specs, id, &PartitionSpec::id);
  if (found == specs.end()) refuse("the table at {} has no partition spec {}", location, id);
  return *found;
}

Fields TableMetadata::partition_type(int32_t spec_id) const {
  Fields sources;
  for (const PartitionField& field : spec(spec_id).fields) {
    const auto take_from = [&](const Fields& fields) {
      const Field* source = find_field(fields, field.source);
      if (source) sources.push_back(*source);
      return source != nullptr;
    };
    if (take_from(schema)) continue;
    const json& schemas = member_of(*document, "schemas");
    for (auto old = schemas.rbegin(); old != schemas.rend() && !take_from(schema_from_json(*old));) ++old;
  }
  return partition_fields(spec(spec_id), sources);
}

const Snapshot* TableMetadata::snapshot(SnapshotId id) const {
  const auto found = std::ranges::find(snapshots.rbegin(), snapshots.rend(), id, &Snapshot::id);
  return found == snapshots.rend() ? nullptr : &*found;
}

std::optional<std::string> TableMetadata::property(std::string_view key) const {
  const auto found = properties.find(key);
  return found == properties.end() ? std::nullopt : std::optional(found->second);
}

int64_t TableMetadata::count_property(std::string_view key, int64_t otherwise) const {
  const std::optional<std::string> text = property(key);
  if (!text) return otherwise;
  if (const std::optional<int64_t> number = read_count(*text)) return *number;
  refuse("The table property {} is '{}'. Set it to a whole number, 0 or more.", key, *text);
}

bool TableMetadata::flag_property(std::string_view key, bool otherwise) const {
  const std::optional<std::string> text = property(key);
  if (!text) return otherwise;
  if (equals_ignoring_case(*text, "true")) return true;
  if (equals_ignoring_case(*text, "false")) return false;
  refuse("The table property {} is '{}'. Set it to true or false.", key, *text);
}

Ancestry is_ancestor(const TableMetadata& metadata, SnapshotId id, std::optional<int64_t> sequence_number) {
  std::map<SnapshotId, const Snapshot*> unvisited;
  for (const Snapshot& snapshot : metadata.snapshots) unvisited[snapshot.id] = &snapshot;
  if (const Snapshot* known = metadata.snapshot(id)) sequence_number = known->sequence_number;

  const Snapshot* oldest = nullptr;
  std::optional<SnapshotId> next = metadata.current_snapshot_id;
  while (next && *next != id && unvisited.contains(*next)) {
    oldest = unvisited.extract(*next).mapped();
    // Ancestors have ever lower numbers, except in version 1, where all are 0.
    if (sequence_number > 0 && oldest->sequence_number <= *sequence_number) return Ancestry::no;
    next = oldest->parent;
  }
  if (next == id) return Ancestry::yes;
  // Some engines erase the link to a parent that they expire, so only the very first snapshot is surely a root.
  const bool reached_root = !next && (!oldest || oldest->sequence_number == 1);
  return reached_root ? Ancestry::no : Ancestry::history_expired;
}

TableMetadata metadata_from_json(json parsed) {
  TableMetadata metadata{.document = std::make_shared<const json>(std::move(parsed))};
  const json& document = *metadata.document;
  document.at("format-version").get_to(metadata.format_version);
  if (metadata.format_version > 2) {
    refuse("it has Iceberg format version {}, and Freshet reads versions 1 and 2", metadata.format_version);
  }
  metadata.uuid = document.value("table-uuid", "");
  document.at("location").get_to(metadata.location);
  metadata.updated = read_time(document.at("last-updated-ms"));
  metadata.properties = read_properties(member_of(document, "properties"));

  metadata.schema_id = document.value("current-schema-id", 0);
  const json& schema = current_schema(document, metadata.schema_id);
  metadata.schema = schema_from_json(schema);
  for (const json& id : member_of(schema, "identifier-field-ids"))
    metadata.identifier_fields.push_back(id.get<FieldId>());
  document.at("last-column-id").get_to(metadata.last_column_id);

  for (const json& spec : member_of(document, "partition-specs")) {
    metadata.specs.push_back({spec.at("spec-id").get<int32_t>(), partition_fields_from_json(spec.at("fields"))});
  }
  if (metadata.specs.empty()) metadata.specs.push_back({0, partition_fields_from_json(document.at("partition-spec"))});
  metadata.default_spec_id = document.value("default-spec-id", 0);

  for (const json& snapshot : member_of(document, "snapshots")) {
    metadata.snapshots.push_back({
        .id = snapshot.at("snapshot-id").get<SnapshotId>(),
        .parent = read_snapshot_id(member_of(snapshot, "parent-snapshot-id")),
        .sequence_number = snapshot.value("sequence-number", int64_t{0}),
        .time = read_time(snapshot.at("timestamp-ms")),
        .manifest_list = snapshot.at("manifest-list").get<std::string>(),
        .summary = {metadata.document, &member_of(snapshot, "summary")},
    });
  }
  metadata.current_snapshot_id = read_snapshot_id(member_of(document, "current-snapshot-id"));
  if (metadata.current_snapshot_id && !metadata.current_snapshot())
    refuse("its current snapshot is not among its snapshots");
  metadata.last_sequence_number = document.value("last-sequence-number", int64_t{0});
  return metadata;
}

TableMetadata parse_metadata(std::string_view bytes, std::string_view url) {
  try {
    return metadata_from_json(bytes.starts_with("\x1f\x8b") ? json::parse(decompress_block(Codec::gzip, bytes))
                                                            : json::parse(bytes));
  } catch (const std::exception& error) {
    refuse("Cannot use the table metadata {}: {}", url, error.what());
  }
}

std::string to_json_text(const TableMetadata& metadata) { return to_text(*metadata.document); }

}  // namespace freshet::iceberg

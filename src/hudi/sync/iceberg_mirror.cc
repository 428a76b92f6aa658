#include "hudi/sync/iceberg_mirror.h"

#include <xxhash.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "iceberg/commit.h"
#include "iceberg/expired_files.h"
#include "iceberg/expiry.h"
#include "iceberg/metadata_update.h"
#include "iceberg/name_mapping.h"
#include "iceberg/schema_json.h"
#include "iceberg/synced.h"

namespace freshet::hudi {
namespace {

// Hudi's cleaner keeps the files of ten commits by default, so older snapshots are of little use.
constexpr int64_t kKeptSnapshots = 20;
constexpr size_t kSnapshotsPerExpiry = 10;

// What the sync left, by which the work of another engine is noticed.
struct SyncMark {
  std::string run;
  int64_t snapshot = 0;
  std::string columns;

  static SyncMark of(const iceberg::TableMetadata& table) {
    const auto stored = nlohmann::json::parse(table.property(iceberg::kSyncMarkProperty).value_or(""), nullptr, false);
    if (!stored.is_object()) return {};
    return {stored.value("run-id", ""), stored.value("snapshot-id", int64_t{0}), stored.value("columns", "")};
  }
  std::string text() const {
    return nlohmann::json{{"run-id", run}, {"snapshot-id", snapshot}, {"columns", columns}}.dump();
  }
};

std::string digest_of_columns(const Fields& columns) {
  std::string outline;
  for (const Field& column : columns) outline += std::format("{}:{},", column.name, type_name(column));
  return std::format("{:016x}", XXH64(outline.data(), outline.size(), 0));
}

// Fields keep their ids by name. One that Hudi has dropped stays, since files may still have it.
Fields merge_columns(const Fields& existing, Fields wanted, FieldId& last_id, const iceberg::TableName& table) {
  for (Field& field : wanted) {
    const auto known = std::ranges::find(existing, field.name, &Field::name);
    const bool is_new = known == existing.end();
    if (!is_new && !iceberg::can_become(*known, field)) {
      refuse(
          "The column {} has changed from {} to {}, which Iceberg does not allow. Once Hudi has rewritten the older "
          "files, drop the sync and the table {}, and create the sync again.",
          field.name, type_name(*known), type_name(field), table.text());
    }
    field.id = is_new ? last_id = FieldId{std::to_underlying(last_id) + 1} : known->id;
    field.children = merge_columns(is_new ? Fields() : known->children, std::move(field.children), last_id, table);
  }
  for (const Field& field : existing) {
    if (!std::ranges::contains(wanted, field.name, &Field::name)) wanted.push_back(field);
  }
  return wanted;
}

nlohmann::json name_mapping_of(const Fields& fields) {
  nlohmann::json mapping = nlohmann::json::array();
  for (const Field& field : fields) {
    nlohmann::json entry = {{"field-id", field.id}, {"names", nlohmann::json::array({field.name})}};
    if (field.is_nested()) entry["fields"] = name_mapping_of(field.children);
    mapping.push_back(std::move(entry));
  }
  return mapping;
}

void require_synced_from(const iceberg::Table& target, const Table& source) {
  const std::optional<std::string> from = target.metadata.property(iceberg::kSyncedFromProperty);
  if (from == source.base) return;
  refuse("The table {} exists, and is {}. Drop it, or sync into another name.", target.name.text(),
         from ? "synced from " + *from : "not one that a metadata sync made");
}

class IcebergMirror final : public Mirror {
 public:
  IcebergMirror(iceberg::Catalog& catalog, iceberg::Table table) : catalog_(catalog), table_(std::move(table)) {}

  std::string last_run() const override { return SyncMark::of(table_.metadata).run; }

  SyncPlan plan(const SyncSource& source) override {
    const iceberg::TableMetadata& metadata = table_.metadata;
    require_synced_from(table_, source.table);
    require_untouched();
    require_partitioning(source.partition_columns);
    FieldId last_id = metadata.last_column_id;
    const Fields columns = merge_columns(metadata.schema, synced_columns(source.schema), last_id, table_.name);
    if (columns != metadata.schema) change_.schema = columns;

    std::map<std::string, iceberg::PlannedFile> listed;
    for (iceberg::PlannedFile& planned : iceberg::plan_scan(table_).files) listed[planned.file.url] = planned;
    std::vector<BaseFile> added;
    for (const BaseFile& file : source.files) {
      if (listed.erase(file.object.url) == 0) added.push_back(file);
    }
    SyncPlan plan{std::ssize(added), std::ssize(listed), 0, 0, change_.schema.has_value()};
    std::vector<DescribedFile> described = source.describe(added, columns, true);
    for (auto&& [file, facts] : std::views::zip(added, described)) {
      plan.rows_added += facts.metrics.rows;
      change_.added.push_back(
          {file.object.url, metadata.default_spec_id, std::move(facts.partition), std::move(facts.metrics)});
    }
    for (iceberg::PlannedFile& planned : listed | std::views::values) {
      plan.rows_removed += planned.file.metrics.rows;
      change_.removed.push_back(std::move(planned));
    }
    using enum iceberg::Operation;
    change_.operation = listed.empty() ? append : added.empty() ? remove : overwrite;
    return plan;
  }

  void commit(const std::string& run) override {
    const Fields columns = change_.schema.value_or(table_.metadata.schema);
    const bool changes_files = !change_.added.empty() || !change_.removed.empty();
    change_.summary = {{"freshet.run-id", run}};
    change_.set_properties[std::string(iceberg::kNameMappingProperty)] = iceberg::to_text(name_mapping_of(columns));
    if (changes_files) plan_expiry();
    table_ = iceberg::commit(catalog_, table_.name, [&](const iceberg::Attempt& attempt) {
      const iceberg::TableMetadata& now = attempt.table.metadata;
      const iceberg::TableMetadata& base = table_.metadata;
      if (now.uuid != base.uuid || now.current_snapshot_id != base.current_snapshot_id || now.schema != base.schema)
        fail(ErrorKind::conflict, "Another process changed {} while it was being synced.", table_.name.text());
      const bool makes_snapshot = changes_files || !catalog_.guards_properties();
      const SyncMark mark{run, makes_snapshot ? std::to_underlying(attempt.snapshot_id) : SyncMark::of(now).snapshot,
                          digest_of_columns(columns)};
      change_.set_properties[std::string(iceberg::kSyncMarkProperty)] = mark.text();
      return change_;
    });
  }

  void tidy() override {
    if (change_.remove_snapshots.empty()) return;
    iceberg::ExpiredFiles files = iceberg::find_expired_files(table_, iceberg::read_expiry_notes(table_), now());
    files.data.clear();  // They are Hudi's.
    iceberg::delete_expired_files(table_, files);
  }

 private:
  void require_untouched() const {
    const iceberg::TableMetadata& metadata = table_.metadata;
    const SyncMark mark = SyncMark::of(metadata);
    const int64_t current = std::to_underlying(metadata.current_snapshot_id.value_or(iceberg::SnapshotId{}));
    if (current == mark.snapshot && mark.columns == digest_of_columns(metadata.schema)) return;
    refuse(
        "Another engine has {} {}, which breaks the single-format rule: the Hudi table knows nothing of that. Stop "
        "that writer and copy out what it added. Then drop the sync and the table, and create the sync again.",
        current == mark.snapshot ? "changed the columns of" : "written through", table_.name.text());
  }

  void require_partitioning(const std::vector<std::string>& columns) const {
    if (std::ranges::equal(table_.metadata.default_spec().fields, columns, {}, &iceberg::PartitionField::name)) return;
    refuse("The table {} is not partitioned as the sync would have it. Drop both, and create the sync again.",
           table_.name.text());
  }

  void plan_expiry() {
    std::vector<iceberg::SnapshotId> due =
        iceberg::plan_expiry(table_.metadata, {.time = now(), .most_snapshots = kKeptSnapshots}).remove_snapshots;
    if (due.size() < kSnapshotsPerExpiry) return;
    iceberg::write_expiry_note(table_, iceberg::make_expiry_note(table_.metadata, due, now()));
    change_.remove_snapshots = std::move(due);
    change_.merges_manifests = true;
  }

  iceberg::Catalog& catalog_;
  iceberg::Table table_;
  iceberg::Change change_;
};

}  // namespace

void provide_iceberg_mirror(iceberg::Catalog& catalog, const iceberg::TableName& name, const Table& source,
                            const Schema& schema, bool keeps_partitions, const std::string& location) {
  if (const std::optional<iceberg::Table> existing = catalog.find(name)) return require_synced_from(*existing, source);
  iceberg::TableDefinition definition{.schema = synced_columns(schema), .location = location};
  std::vector<iceberg::PartitionTerm> terms;
  for (const std::string& column : synced_partition_columns(source.config, schema)) {
    if (keeps_partitions) terms.push_back({{column}, {iceberg::TransformKind::identity}});
  }
  definition.spec = iceberg::make_partition_spec(definition.schema, terms);
  // The name mapping waits for the first commit, since a REST catalog may give the fields other ids.
  definition.properties = {
      {std::string(iceberg::kSyncedFromProperty), source.base},
      {std::string(iceberg::kSyncMarkProperty), SyncMark{.columns = digest_of_columns(definition.schema)}.text()},
      {"gc.enabled", "false"},  // Every engine then leaves the data files alone.
      {"write.metadata.delete-after-commit.enabled", "true"}};
  catalog.create(name, std::move(definition));
}

std::unique_ptr<Mirror> open_iceberg_mirror(iceberg::Catalog& catalog, const iceberg::TableName& name) {
  std::optional<iceberg::Table> table = catalog.find(name);
  return table ? std::make_unique<IcebergMirror>(catalog, std::move(*table)) : nullptr;
}

}  // namespace freshet::hudi

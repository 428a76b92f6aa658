#include "iceberg/commit.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/failpoint.h"
#include "base/ids.h"
#include "iceberg/manifest_edit.h"
#include "iceberg/name_mapping.h"
#include "iceberg/synced.h"
#include "iceberg/table_files.h"
#include "storage/background_writes.h"

namespace freshet::iceberg {
namespace {

constexpr int kMostAttempts = 40;
constexpr std::array<const char*, 4> kOperationNames = {"append", "replace", "overwrite", "delete"};

void pause_before_retry(int attempt) {
  const uint64_t longest_millis = 4U << std::min(attempt, 8);
  std::this_thread::sleep_for(std::chrono::milliseconds(random_bits() % longest_millis));
}

void check_change(const Table& table, const Change& change) {
  const auto is_data = [](const DataFile& file) { return file.content == Content::data; };
  if (change.operation == Operation::append &&
      (!change.removed.empty() || !change.removed_deletes.empty() || !std::ranges::all_of(change.added, is_data))) {
    fail(ErrorKind::internal, "an append to {} would delete rows", table.name.text());
  }
  for (const DataFile& file : change.added) {
    if (file.partition.size() != table.metadata.spec(file.spec_id).fields.size() ||
        file.content == Content::equality_deletes) {
      fail(ErrorKind::internal, "{} does not suit the table {}", file.url, table.name.text());
    }
  }
}

bool changes_metadata(const TableMetadata& metadata, const MetadataUpdate& update) {
  return (update.schema && *update.schema != metadata.schema) || update.last_column_id > metadata.last_column_id ||
         !update.set_properties.empty() || !update.remove_properties.empty() || !update.remove_refs.empty() ||
         !update.remove_snapshots.empty();
}

Properties summarize(const Change& change, std::span<const DataFile> removed_deletes, const Snapshot* parent) {
  struct Count {
    const char* added_key;
    const char* removed_key;
    const char* total_key;
    int64_t added = 0;
    int64_t removed = 0;
  };
  Count data_files{"added-data-files", "deleted-data-files", "total-data-files"};
  Count records{"added-records", "deleted-records", "total-records"};
  Count bytes{"added-files-size", "removed-files-size", "total-files-size"};
  Count delete_files{"added-delete-files", "removed-delete-files", "total-delete-files"};
  Count positions{"added-position-deletes", "removed-position-deletes", "total-position-deletes"};
  Count position_files{"added-position-delete-files", "removed-position-delete-files", nullptr};
  Count equalities{"added-equality-deletes", "removed-equality-deletes", "total-equality-deletes"};
  const auto tally = [&](const DataFile& file, int64_t Count::* side) {
    const bool is_data = file.content == Content::data;
    const bool is_positions = file.content == Content::position_deletes;
    (is_data ? data_files : delete_files).*side += 1;
    (is_data ? records : is_positions ? positions : equalities).*side += file.metrics.rows;
    position_files.*side += is_positions ? 1 : 0;
    bytes.*side += file.metrics.bytes;
  };
  for (const DataFile& file : change.added) tally(file, &Count::added);
  for (const PlannedFile& planned : change.removed) tally(planned.file, &Count::removed);
  for (const DataFile& file : removed_deletes) tally(file, &Count::removed);

  Properties summary = change.summary;
  summary["operation"] = kOperationNames[std::to_underlying(change.operation)];
  for (const Count& count : {data_files, records, bytes, delete_files, position_files, positions, equalities}) {
    if (count.added > 0) summary[count.added_key] = std::to_string(count.added);
    if (count.removed > 0) summary[count.removed_key] = std::to_string(count.removed);
    if (!count.total_key) continue;
    // A total that another engine left out stays unknown.
    const std::optional<int64_t> before = parent ? parent->count(count.total_key) : 0;
    if (before) summary[count.total_key] = std::to_string(*before + count.added - count.removed);
  }
  return summary;
}

// Writes the manifests and manifest list of each attempt, and remembers them so that unused ones can be deleted.
class SnapshotWriter {
 public:
  SnapshotId id() const { return id_; }

  // Nothing if the change needs no snapshot, and none `is_required`.
  std::optional<Snapshot> write(const Table& base, const Change& change, bool is_required) {
    const bool changes_files = !change.added.empty() || !change.removed.empty() || !change.removed_deletes.empty();
    if (!changes_files && !change.merges_manifests && !is_required) return std::nullopt;
    check_change(base, change);
    check_writable(base.metadata);
    store_ = base.store;
    const auto writes = std::make_shared<storage::BackgroundWrites>(store_);
    // Manifests describe their files by the schema that is committed with them.
    const Table table{base.name, base.metadata_url,
                      change.schema ? next_metadata(base.metadata, base.metadata_url, change, {}) : base.metadata,
                      writes};

    const Snapshot* parent = table.metadata.current_snapshot();
    Snapshot snapshot{.id = id_,
                      .parent = table.metadata.current_snapshot_id,
                      .sequence_number = table.metadata.last_sequence_number + 1};
    std::vector<Manifest> manifests = parent ? read_manifest_list(table, *parent) : std::vector<Manifest>();
    std::erase_if(manifests, [](const Manifest& manifest) { return manifest.live_files() == 0; });

    failpoint("iceberg.before_manifests");
    const ManifestEdit edit =
        edit_manifests(table, id_, change, manifests,
                       [&](std::span<const ManifestEntry> entries) { return write_entries(table, snapshot, entries); });
    const bool is_empty = !changes_files && !edit.rewrote_any;
    if (is_empty && !is_required) return std::nullopt;
    Properties summary = summarize(change, edit.removed_deletes, parent);
    // Every engine passes over an append of nothing.
    if (is_empty) summary["operation"] = kOperationNames[std::to_underlying(Operation::append)];
    snapshot.summary = std::make_shared<const nlohmann::json>(std::move(summary));
    if (change.added != added_files_ || table.metadata.uuid != table_uuid_) add_files(table, snapshot, change.added);
    for (Manifest& manifest : added_manifests_) {
      manifest.sequence_number = manifest.min_sequence_number = snapshot.sequence_number;
      in_use_.push_back(manifest.url);
    }
    manifests.insert(manifests.begin(), added_manifests_.begin(), added_manifests_.end());

    snapshot.manifest_list =
        new_url(table, std::format("snap-{}-{}-{}.avro", std::to_underlying(id_), written_.size(), uuid_));
    write_manifest_list(table, snapshot, manifests);
    writes->finish();
    snapshot.time = now();
    return snapshot;
  }

  // The last attempt is known not to have been applied.
  void abandon_attempt() { in_use_.clear(); }

  void delete_unused() {
    std::erase_if(written_, [&](const std::string& url) { return std::ranges::contains(in_use_, url); });
    if (!written_.empty()) remove_leftovers(*store_, written_);
  }

 private:
  std::string new_url(const Table& table, const std::string& name) {
    written_.push_back(metadata_file_url(table.metadata, name));
    return in_use_.emplace_back(written_.back());
  }

  Manifest write_entries(const Table& table, const Snapshot& snapshot, std::span<const ManifestEntry> entries) {
    return write_manifest(table, snapshot, new_url(table, std::format("{}-m{}.avro", uuid_, written_.size())), entries);
  }

  void add_files(const Table& table, const Snapshot& snapshot, const std::vector<DataFile>& files) {
    std::map<std::pair<int32_t, Content>, std::vector<ManifestEntry>> groups;
    for (const DataFile& file : files)
      groups[{file.spec_id, file.content}].push_back({.snapshot_id = id_, .file = file});
    added_manifests_.clear();
    for (const auto& [key, entries] : groups) added_manifests_.push_back(write_entries(table, snapshot, entries));
    added_files_ = files;
    table_uuid_ = table.metadata.uuid;
  }

  SnapshotId id_{static_cast<int64_t>(random_bits() >> 1)};
  std::string uuid_ = random_uuid();
  std::shared_ptr<storage::ObjectStore> store_;
  std::vector<std::string> written_;
  std::vector<std::string> in_use_;  // By the last attempt.

  // Reused while the files to add stay the same.
  std::string table_uuid_;
  std::vector<DataFile> added_files_;
  std::vector<Manifest> added_manifests_;
};

Table commit_with(SnapshotWriter& writer, Catalog& catalog, const TableName& name,
                  const std::function<Change(const Attempt&)>& describe) {
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    Table table = catalog.load(name);
    Change change = describe({table, writer.id(), table.metadata.last_sequence_number + 1});
    if (!change.set_properties.contains(kSyncMarkProperty)) require_not_synced(table);
    extend_name_mapping(table.metadata, change);
    // A writer that read the old properties is stopped only by a branch that has moved.
    const bool moves_branch =
        !catalog.guards_properties() && (!change.set_properties.empty() || !change.remove_properties.empty());
    const std::optional<Snapshot> snapshot = writer.write(table, change, moves_branch);
    if (!snapshot && !changes_metadata(table.metadata, change)) return table;
    if (std::optional<Table> committed = catalog.swap(table, change, snapshot)) return std::move(*committed);
    writer.abandon_attempt();
    pause_before_retry(attempt);
  }
  fail(ErrorKind::conflict, "Cannot commit to {}: other writers got in first {} times in a row", name.text(),
       kMostAttempts);
}

}  // namespace

Table commit(Catalog& catalog, const TableName& name, const std::function<Change(const Attempt&)>& describe) {
  SnapshotWriter writer;
  try {
    Table table = commit_with(writer, catalog, name, describe);
    writer.delete_unused();
    return table;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::outcome_unknown) throw;
    writer.abandon_attempt();
    writer.delete_unused();
    throw;
  }
}

}  // namespace freshet::iceberg

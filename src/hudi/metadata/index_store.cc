#include "hudi/metadata/index_store.h"

#include "base/failpoint.h"
#include "formats/avro/json_codec.h"
#include "hudi/instant_clock.h"
#include "hudi/log_block.h"
#include "hudi/metadata/hfile.h"
#include "hudi/metadata/indexed_columns.h"
#include "hudi/slices.h"
#include "hudi/write_traces.h"
#include "storage/url.h"

namespace freshet::hudi {
namespace {

using State = Instant::State;

constexpr std::string_view kMetadataFolder = ".hoodie/metadata";
constexpr std::string_view kDeltaCommit = "deltacommit";
constexpr std::string_view kIndexWriteToken = "0-0-0";

std::string metadata_table_name(const Table& data) { return data.name + " (its metadata table)"; }

Properties metadata_properties(const Config& data) {
  const std::string name = data.text("hoodie.table.name") + "_metadata";
  Properties properties = {{"hoodie.table.name", name},
                           {"hoodie.table.checksum", table_checksum("", name)},
                           {"hoodie.table.version", std::to_string(data.version)},
                           {"hoodie.table.type", "MERGE_ON_READ"},
                           {"hoodie.table.base.file.format", "HFILE"},
                           {"hoodie.table.recordkey.fields", "key"},
                           {"hoodie.populate.meta.fields", "false"},
                           {"hoodie.datasource.write.drop.partition.columns", "false"},
                           {"hoodie.compaction.payload.class", "org.apache.hudi.metadata.HoodieMetadataPayload"}};
  if (const std::string zone = data.text("hoodie.table.timeline.timezone"); !zone.empty())
    properties["hoodie.table.timeline.timezone"] = zone;
  if (data.version == 6) {
    properties.insert({{"hoodie.timeline.layout.version", "1"},
                       {"hoodie.archivelog.folder", "archived"},
                       {"hoodie.table.keygenerator.class", "org.apache.hudi.metadata.HoodieTableMetadataKeyGenerator"},
                       {"hoodie.compaction.record.merger.strategy", std::string(kEventTimeStrategy)}});
  } else {
    properties.insert({{"hoodie.timeline.layout.version", "2"},
                       {"hoodie.archivelog.folder", "history"},
                       {"hoodie.timeline.path", "timeline"},
                       {"hoodie.timeline.history.path", "history"},
                       {"hoodie.table.initial.version", std::to_string(data.version)},
                       {"hoodie.table.keygenerator.type", "HOODIE_TABLE_METADATA"},
                       {"hoodie.record.merge.mode", "CUSTOM"},
                       {"hoodie.record.merge.strategy.id", std::string(kPayloadStrategy)}});
  }
  return properties;
}

// It grows from release to release, and a compaction drops the fields that the latest commit does not state.
std::string latest_record_schema(const Table& table) {
  for (const Instant* write : table.timeline.completed_writes() | std::views::reverse) {
    const std::shared_ptr<const CommitMetadata> commit = read_commit(table, *write);
    const auto schema = commit->extra.find("schema");
    if (schema != commit->extra.end() && !schema->second.empty()) return schema->second;
  }
  return metadata_record_schema(table.config.version);
}

std::string encode_record(const avro::Schema& schema, const nlohmann::json& record) {
  avro::Encoder out;
  avro::encode_json(schema.root(), record, out);
  return out.bytes();
}

// In the order of their ids.
std::vector<Slice> groups_of(const Table& table, std::string_view index) {
  std::vector<Slice> groups = list_slices_in(table, {std::string(index)});
  if (groups.empty()) {
    refuse("Cannot write the Hudi table {}: the index {} is declared but has no files. Have Hudi build it again.",
           table.name, index);
  }
  return groups;
}

std::string state_url(const Table& table, const std::string& instant, State state, std::string_view completion = "") {
  return table.timeline_url(instant_file_name(instant, kDeltaCommit, state, completion));
}

void create_state(const Table& table, const std::string& url, std::string_view bytes) {
  if (!table.store->create(url, bytes))
    fail(ErrorKind::conflict, "Another writer made {} of the Hudi table {}.", url, table.name);
}

std::string marker_url(const Table& table, const std::string& instant, const WriteStat& log) {
  return std::format("{}/{}/{}.marker.{}", table.url(marker_folder(instant)), log.group.partition, log.file,
                     table.config.version == 6 ? "APPEND" : "CREATE");
}

void remove_traces(const Table& table, const std::string& instant, const std::vector<WriteStat>& logs) {
  std::vector<std::string> urls = {heartbeat_url(table, instant)};
  for (const WriteStat& log : logs) urls.push_back(marker_url(table, instant, log));
  table.store->remove(urls);
  if (storage::is_s3_url(table.base)) return;
  std::error_code ignored;
  std::filesystem::remove_all(storage::local_path(table.url(marker_folder(instant))), ignored);
}

// The HFiles in a log, newest first, but for those of writes that have not completed.
std::vector<std::string> hfiles_in(const Table& data, const DataFile& log) {
  const std::shared_ptr<storage::ObjectReader> file = data.store->open(log.object);
  std::vector<std::string> contents;
  const auto on_block = [&](const LogBlock& block) {
    const Instant* write = data.timeline.find_write(block.get(LogBlock::Key::instant));
    if (block.kind == LogBlock::Kind::hfile && (!write || write->is_completed()))
      contents.insert(contents.begin(), block.read_content(*file));
  };
  read_log(*file, on_block, [](const LogDamage& damage) { refuse("it is damaged at byte {}.", damage.offset); });
  return contents;
}

}  // namespace

std::optional<IndexStore> IndexStore::open(const Table& data) {
  if (!has_index(data, kFilesIndex)) return std::nullopt;
  std::optional<Table> table = open_table(data.store, data.url(kMetadataFolder), metadata_table_name(data));
  if (!table || table->timeline.completed_writes().empty()) return std::nullopt;
  return IndexStore(data, std::move(*table));
}

void IndexStore::create(const Table& data) {
  const IndexStore self(data, {metadata_table_name(data), data.url(kMetadataFolder), data.store,
                               Config(metadata_properties(data.config), data.name)});
  const Table& table = self.table_;
  const int version = table.config.version;
  const std::string instant = version == 6 ? "00000000000000010" : "00000000000000000";
  const std::string schema = metadata_record_schema(version);
  const std::string stored = with_meta_columns(schema);
  const auto [key, record] = *file_list_records({}).begin();
  const std::string file = encode_hfile({{key, encode_record(avro::Schema(stored), record)}}, stored);
  const WriteStat stat{.group = {std::string(kFilesIndex), "files-0000-0"},
                       .file = std::format("files-0000-0_{}_{}.hfile", kIndexWriteToken, instant),
                       .bytes = std::ssize(file),
                       .writes = 1,
                       .inserts = 1};
  failpoint("hudi.before_metadata_creation");
  // What an earlier attempt left is the same, and a reader may have it open.
  create_state(table, table.url(kFilesIndex, kPartitionMarker),
               format_properties({{"commitTime", instant}, {"partitionDepth", "1"}}));
  create_state(table, table.url(kFilesIndex, stat.file), file);
  create_state(table, state_url(table, instant, State::requested), "");
  create_state(table, state_url(table, instant, State::inflight), "");
  create_state(table, table.url(".hoodie", "hoodie.properties"), format_properties(table.config.properties));
  if (reload(table).timeline.completed_writes().empty()) {
    create_state(table, state_url(table, instant, State::completed, version == 6 ? "" : self.next_time()),
                 encode_commit({"BULK_INSERT", {stat}, {}, {{"schema", schema}}}, kDeltaCommit, version));
  }
  failpoint("hudi.after_metadata_creation");
}

std::string IndexStore::next_time() const {
  return time_after(std::max(data_->timeline.last_time(), table_.timeline.last_time()), data_->config, table_.name);
}

void IndexStore::commit(const std::string& instant, const RecordsByIndex& records) {
  const int version = table_.config.version;
  const std::string schema = latest_record_schema(table_);
  const std::string stored = with_meta_columns(schema);
  const avro::Schema parsed(stored);
  CommitMetadata commit{.operation = "UPSERT_PREPPED", .extra = {{"schema", schema}}};
  std::vector<std::string> logs;
  for (const auto& [index, of_index] : records) {
    if (of_index.empty()) continue;
    const std::vector<Slice> groups = groups_of(table_, index);
    std::map<size_t, Cells> cells;
    for (const auto& [key, record] : of_index)
      cells[file_group_of(key, groups.size())][key] = encode_record(parsed, record);
    for (const auto& [number, of_group] : cells) {
      const Slice& slice = groups[number];
      const int log_version = version == 6 ? slice.last_log_version + 1 : 1;
      logs.push_back(encode_block(LogBlock::Kind::hfile,
                                  {{LogBlock::Key::instant, instant}, {LogBlock::Key::schema, stored}},
                                  encode_hfile(of_group, stored)));
      commit.stats.push_back({.group = slice.group,
                              .file = log_file_name(slice.group.file_id, version == 6 ? slice.base_instant : instant,
                                                    log_version, kIndexWriteToken),
                              .previous_commit = slice.base_instant,
                              .bytes = std::ssize(logs.back()),
                              .writes = std::ssize(of_group),
                              .updates = std::ssize(of_group),
                              .log_version = log_version,
                              .base_file = slice.base && !slice.awaits_compaction ? slice.base->name() : ""});
    }
  }
  // The inflight file names the logs too, which is how `revert` finds them.
  const std::string summary = encode_commit(commit, kDeltaCommit, version);
  failpoint("hudi.before_metadata_instant");
  // From 1.1 Hudi may clean up the metadata table without the lock, and rolls back a commit that has no heartbeat.
  if (version > 6) table_.store->put(heartbeat_url(table_, instant), "");
  create_state(table_, state_url(table_, instant, State::requested), "");
  create_state(table_, state_url(table_, instant, State::inflight), summary);
  failpoint("hudi.before_metadata_logs");
  for (const auto& [stat, log] : std::views::zip(commit.stats, logs)) {
    table_.store->put(marker_url(table_, instant, stat), "");
    create_state(table_, table_.url(stat.group.partition, stat.file), log);
  }
  failpoint("hudi.before_metadata_commit");
  table_ = reload(table_);
  if (!table_.timeline.find_write(instant))
    fail(ErrorKind::conflict, "Another writer rolled back {} of the Hudi table {}.", instant, table_.name);
  create_state(table_, state_url(table_, instant, State::completed, version == 6 ? "" : next_time()), summary);
  failpoint("hudi.after_metadata_commit");
  remove_traces(table_, instant, commit.stats);
}

bool IndexStore::revert(const std::string& instant) {
  const Instant* write = table_.timeline.find_write(instant);
  if (!write) {
    remove_traces(table_, instant, {});
    return true;
  }
  const bool may_be_compacted = std::ranges::any_of(table_.timeline.instants(), [&](const Instant& other) {
    return other.time > instant && other.is_write() && is_table_service(table_, other);
  });
  if (may_be_compacted) return false;
  const std::vector<WriteStat> logs = parse_commit(table_.store->get(write->file.url)).stats;
  std::vector<std::string> urls;
  urls.reserve(logs.size());
  for (const WriteStat& log : logs) urls.push_back(table_.url(log.group.partition, log.file));
  failpoint("hudi.before_metadata_revert");
  if (write->is_completed()) table_.store->remove({&write->file.url, 1});
  table_.store->remove(urls);
  remove_traces(table_, instant, logs);
  table_.store->remove(
      std::array{state_url(table_, instant, State::inflight), state_url(table_, instant, State::requested)});
  failpoint("hudi.after_metadata_revert");
  return true;
}

void IndexStore::read_back(std::string_view index, const std::set<std::string>& keys, View view,
                           const std::function<bool(const std::string&, const nlohmann::json&)>& visit) const {
  if (keys.empty()) return;
  const std::vector<Slice> groups = groups_of(table_, index);
  std::map<size_t, std::set<std::string, std::less<>>> wanted_by_group;
  for (const std::string& key : keys) wanted_by_group[file_group_of(key, groups.size())].insert(key);
  for (auto& [number, wanted] : wanted_by_group) {
    const auto search = [&](const std::string& hfile) {
      std::optional<avro::Schema> schema;
      read_hfile(hfile, [&](std::string_view key, std::string_view value) {
        const auto found = wanted.find(key);
        if (found == wanted.end()) return;
        if (!schema) schema.emplace(hfile_schema(hfile));
        avro::Decoder in(value);
        if (!visit(*found, avro::decode_json(schema->root(), in))) wanted.erase(found);
      });
    };
    std::vector<DataFile> files;
    if (view == View::real_time) files.assign(groups[number].logs.rbegin(), groups[number].logs.rend());
    if (groups[number].base) files.push_back(*groups[number].base);
    for (const DataFile& file : files) {
      if (wanted.empty()) break;
      try {
        std::ranges::for_each(
            file.log_version == 0 ? std::vector{table_.store->get(file.object.url)} : hfiles_in(*data_, file), search);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::user) throw;
        table_.refuse_file(file.object.url, error.what());
      }
    }
  }
}

}  // namespace freshet::hudi

#include "hudi/commit_metadata.h"

#include <mutex>

#include "base/json_values.h"
#include "formats/avro/container.h"
#include "formats/avro/json_codec.h"

namespace freshet::hudi {
namespace {

using Json = nlohmann::json;

// Of the files, whose parsed form is smaller.
constexpr int64_t kRememberedBytes = 64 << 20;

Json nullable(const char* name, const Json& type) {
  return {{"name", name}, {"type", Json::array({"null", type})}, {"default", nullptr}};
}

Json avro_record(const char* name, Json fields) {
  return {
      {"type", "record"}, {"name", name}, {"namespace", "org.apache.hudi.avro.model"}, {"fields", std::move(fields)}};
}

Json map_of(const Json& type) { return {{"type", "map"}, {"values", type}}; }
Json array_of(const Json& type) { return {{"type", "array"}, {"items", type}}; }

Json version_field() { return {{"name", "version"}, {"type", Json::array({"int", "null"})}, {"default", 1}}; }

constexpr auto kZeroCounts = std::to_array<const char*>(
    {"totalWriteErrors", "totalLogRecords", "totalLogFilesCompacted", "totalLogSizeCompacted",
     "totalUpdatedRecordsCompacted", "totalLogBlocks", "totalCorruptLogBlock", "totalRollbackBlocks"});

// Only the fields that are written. Hudi's readers fill in the rest.
std::string commit_schema(bool replaces) {
  Json stat = Json::array();
  for (const char* name : {"fileId", "path", "prevCommit", "partitionPath", "baseFile"})
    stat.push_back(nullable(name, "string"));
  for (const char* name :
       {"numWrites", "numDeletes", "numUpdateWrites", "numInserts", "totalWriteBytes", "fileSizeInBytes", "logOffset"})
    stat.push_back(nullable(name, "long"));
  for (const char* name : kZeroCounts) stat.push_back(nullable(name, "long"));
  stat.push_back(nullable("logVersion", "int"));
  stat.push_back(nullable("logFiles", array_of("string")));
  Json fields = {nullable("partitionToWriteStats", map_of(array_of(avro_record("HoodieWriteStat", stat)))),
                 nullable("compacted", "boolean"), nullable("extraMetadata", map_of("string")), version_field(),
                 nullable("operationType", "string")};
  if (replaces) fields.push_back(nullable("partitionToReplaceFileIds", map_of(array_of("string"))));
  return avro_record(replaces ? "HoodieReplaceCommitMetadata" : "HoodieCommitMetadata", fields).dump();
}

Json stat_to_json(const WriteStat& stat) {
  const std::string& partition = stat.group.partition;
  Json json = {{"fileId", stat.group.file_id}, {"partitionPath", partition},    {"prevCommit", stat.previous_commit},
               {"numWrites", stat.writes},     {"numInserts", stat.inserts},    {"numUpdateWrites", stat.updates},
               {"numDeletes", stat.deletes},   {"totalWriteBytes", stat.bytes}, {"fileSizeInBytes", stat.bytes}};
  for (const char* name : kZeroCounts) json[name] = 0;
  if (!stat.file.empty()) json["path"] = partition.empty() ? stat.file : partition + "/" + stat.file;
  if (stat.log_version == 0) return json;
  json.update({{"logVersion", stat.log_version},
               {"logOffset", 0},
               {"baseFile", stat.base_file},
               {"logFiles", Json::array({stat.file})}});
  return json;
}

template <class T>
T value_in(const Json& object, const char* name) {
  const Json& value = member_of(object, name);
  return value.is_null() ? T() : value.get<T>();
}

Json decode_document(std::string bytes) {
  if (bytes.empty()) return {};
  return bytes.starts_with(avro::kMagic) ? avro::read_document(std::move(bytes)) : Json::parse(bytes);
}

template <class Parse>
auto parse_file(const Table& table, const storage::ObjectInfo& file, const Parse& parse) {
  std::string bytes = file.url.empty() ? "" : table.store->get(file.url);
  try {
    return parse(decode_document(std::move(bytes)));
  } catch (const std::exception& error) {
    table.refuse_file(file.url, std::format("it is damaged. {}", error.what()));
  }
}

// Every kind of plan names a slice by these two members.
void find_groups(const Json& node, std::set<FileGroupId>& groups) {
  if (member_of(node, "fileId").is_string())
    groups.insert({value_in<std::string>(node, "partitionPath"), node["fileId"]});
  if (!node.is_structured()) return;
  for (const Json& child : node) find_groups(child, groups);
}

}  // namespace

CommitMetadata commit_from_json(const Json& document) {
  CommitMetadata commit{.operation = value_in<std::string>(document, "operationType")};
  for (const auto& [partition, stats] : member_of(document, "partitionToWriteStats").items()) {
    for (const Json& stat : stats) {
      const auto path = value_in<std::string>(stat, "path");
      commit.stats.push_back({.group = {partition, value_in<std::string>(stat, "fileId")},
                              .file = path.substr(path.rfind('/') + 1),
                              .previous_commit = value_in<std::string>(stat, "prevCommit"),
                              .bytes = value_in<int64_t>(stat, "fileSizeInBytes"),
                              .writes = value_in<int64_t>(stat, "numWrites"),
                              .inserts = value_in<int64_t>(stat, "numInserts"),
                              .updates = value_in<int64_t>(stat, "numUpdateWrites"),
                              .deletes = value_in<int64_t>(stat, "numDeletes"),
                              .log_version = value_in<int>(stat, "logVersion"),
                              .base_file = value_in<std::string>(stat, "baseFile")});
    }
  }
  for (const auto& [partition, ids] : member_of(document, "partitionToReplaceFileIds").items()) {
    for (const Json& id : ids) commit.replaced.insert({partition, id});
  }
  for (const auto& [key, value] : member_of(document, "extraMetadata").items()) {
    if (value.is_string()) commit.extra[key] = value;
  }
  return commit;
}

CommitMetadata parse_commit(std::string bytes) { return commit_from_json(decode_document(std::move(bytes))); }

std::shared_ptr<const CommitMetadata> read_commit(const Table& table, const Instant& instant) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const CommitMetadata>> remembered;
  static int64_t bytes = 0;
  const std::string key = instant.file.url + " " + instant.file.version;
  if (const std::scoped_lock lock(mutex); remembered.contains(key)) return remembered[key];
  const auto commit = std::make_shared<const CommitMetadata>(parse_file(table, instant.file, commit_from_json));
  const std::scoped_lock lock(mutex);
  bytes += instant.file.size;
  if (bytes > kRememberedBytes) {
    remembered.clear();
    bytes = instant.file.size;
  }
  return remembered[key] = commit;
}

std::string encode_commit(const CommitMetadata& commit, std::string_view action, int table_version) {
  const bool replaces = action == "replacecommit";
  Json json = {{"partitionToWriteStats", Json::object()},
               {"compacted", false},
               {"extraMetadata", commit.extra},
               {"operationType", commit.operation}};
  for (const WriteStat& stat : commit.stats)
    json["partitionToWriteStats"][stat.group.partition].push_back(stat_to_json(stat));
  if (replaces) json["partitionToReplaceFileIds"] = Json::object();
  for (const FileGroupId& group : commit.replaced)
    json["partitionToReplaceFileIds"][group.partition].push_back(group.file_id);
  if (table_version == 6) return json.dump(2);
  json["version"] = 1;
  return avro::write_document(commit_schema(replaces), json);
}

std::string encode_replace_request(std::string_view operation) {
  const Json fields = {nullable("operationType", "string"), nullable("extraMetadata", map_of("string")),
                       version_field()};
  return avro::write_document(avro_record("HoodieRequestedReplaceMetadata", fields).dump(),
                              {{"operationType", operation}, {"extraMetadata", Json::object()}, {"version", 1}});
}

std::set<FileGroupId> planned_groups(const Table& table, const Instant& pending) {
  std::set<FileGroupId> groups;
  parse_file(table, pending.plan, [&](const Json& plan) { find_groups(plan, groups); });
  if (pending.state != Instant::State::inflight || !groups.empty()) return groups;
  CommitMetadata announced = parse_file(table, pending.file, commit_from_json);
  for (const WriteStat& stat : announced.stats) announced.replaced.insert(stat.group);
  return std::move(announced.replaced);
}

bool is_table_service(const Table& table, const Instant& instant) {
  const auto is_service = [](std::string_view operation) {
    return operation == "CLUSTER" || operation.ends_with("COMPACT");
  };
  if (instant.is_completed()) return is_service(read_commit(table, instant)->operation);
  if (instant.action != "replacecommit")
    return instant.action == "clustering" || instant.action.ends_with("compaction");
  return parse_file(table, instant.plan,
                    [&](const Json& plan) { return is_service(value_in<std::string>(plan, "operationType")); });
}

}  // namespace freshet::hudi

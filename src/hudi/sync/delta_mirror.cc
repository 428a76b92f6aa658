#include "hudi/sync/delta_mirror.h"

#include <ranges>

#include "base/ids.h"
#include "hudi/sync/delta_log.h"
#include "hudi/sync/delta_text.h"

namespace freshet::hudi {
namespace {

// Readers pass over a writer feature that they do not know, and writers refuse the table.
constexpr const char* kOnlyForReaders = "freshetMetadataSync";
constexpr const char* kRunMember = "freshetRunId";

// A feature is never taken away again.
nlohmann::json delta_protocol(const Fields& columns, const nlohmann::json& before) {
  bool needs_local_times = before.contains("readerFeatures");
  for_each_field(columns, [&](const Field& field) { needs_local_times |= field.type == Type::timestamp; });
  nlohmann::json protocol = {
      {"minReaderVersion", 1}, {"minWriterVersion", 7}, {"writerFeatures", nlohmann::json::array({kOnlyForReaders})}};
  if (!needs_local_times) return protocol;
  protocol["minReaderVersion"] = 3;
  for (const char* features : {"readerFeatures", "writerFeatures"}) protocol[features].push_back("timestampNtz");
  return protocol;
}

int64_t rows_of_add(const nlohmann::json& add) {
  const auto stats = nlohmann::json::parse(add.value("stats", ""), nullptr, false);
  return stats.is_object() ? stats.value("numRecords", int64_t{0}) : 0;
}

class DeltaMirror final : public Mirror {
 public:
  explicit DeltaMirror(const Table& source) : log_(source.store, source.base), folder_(source.url("_delta_log")) {}

  std::string last_run() const override {
    const nlohmann::json& info = log_.state().commit_info;
    return info.contains(kRunMember) && info[kRunMember].is_string() ? info.value(kRunMember, "") : "";
  }

  // The sync never goes on from another engine's entry, so only the last can be one.
  void require_untouched() const {
    if (log_.state().version < 0 || !last_run().empty()) return;
    refuse(
        "Another engine has written {}, which breaks the single-format rule: the Hudi table knows nothing of that. "
        "Stop that writer and copy out what it added. Then delete the folder {}, and the sync starts again.",
        log_.entry_url(log_.state().version), folder_);
  }

  SyncPlan plan(const SyncSource& source) override {
    require_untouched();
    const DeltaLog::State& state = log_.state();
    const Fields columns = synced_columns(source.schema);
    SyncPlan plan{.changes_columns = plan_metadata(source, columns)};

    std::set<std::string> unwanted(std::from_range, state.files | std::views::keys);
    std::vector<BaseFile> added;
    for (const BaseFile& file : source.files) {
      if (unwanted.erase(path_of(file)) == 0) added.push_back(file);
    }
    // The files that stay must suit the new types too.
    if (plan.changes_columns && !state.files.empty()) source.describe(source.files, columns, false);
    for (const std::string& path : unwanted) {
      const nlohmann::json& add = state.files.at(path);
      plan.rows_removed += rows_of_add(add);
      actions_.push_back({{"remove",
                           {{"path", path},
                            {"deletionTimestamp", to_millis(now())},
                            {"dataChange", true},
                            {"extendedFileMetadata", true},
                            {"partitionValues", add.at("partitionValues")},
                            {"size", add.at("size")}}}});
    }
    Fields measured = columns;
    std::erase_if(measured,
                  [&](const Field& each) { return std::ranges::contains(source.partition_columns, each.name); });
    const std::vector<DescribedFile> described = source.describe(added, columns, false);
    for (const auto& [file, facts] : std::views::zip(added, described)) {
      plan.rows_added += facts.metrics.rows;
      actions_.push_back({{"add",
                           {{"path", path_of(file)},
                            {"partitionValues", partition_of(source, file, facts.partition)},
                            {"size", file.object.size},
                            {"modificationTime", to_millis(file.object.modified)},
                            {"dataChange", true},
                            {"stats", delta_stats(measured, facts.metrics)}}}});
    }
    plan.files_added = std::ssize(added);
    plan.files_removed = std::ssize(unwanted);
    return plan;
  }

  void commit(const std::string& run) override {
    const nlohmann::json info = {{"timestamp", to_millis(now())},
                                 {"operation", "METADATA SYNC"},
                                 {"operationParameters", nlohmann::json::object()},
                                 {"engineInfo", "Freshet/" FRESHET_VERSION},
                                 {kRunMember, run}};
    actions_.insert(actions_.begin(), nlohmann::json{{"commitInfo", info}});
    log_.append(actions_);
  }

  void tidy() override { log_.tidy(); }

 private:
  static std::string path_of(const BaseFile& file) {
    const std::string name = file.object.url.substr(file.object.url.rfind('/') + 1);
    return delta_path(file.partition.empty() ? name : file.partition + "/" + name);
  }

  static nlohmann::json partition_of(const SyncSource& source, const BaseFile& file, const iceberg::Partition& values) {
    nlohmann::json partition = nlohmann::json::object();
    for (const auto& [name, value] : std::views::zip(source.partition_columns, values)) {
      partition[name] = nullptr;
      if (iceberg::is_null(value)) continue;
      const std::string text = delta_partition_value(*find_field(source.schema.fields, name), value);
      if (text.empty()) {
        source.table.refuse_file(file.object.url,
                                 std::format("its partition column {} is empty, which Delta would take for null. Sync "
                                             "the table anew with KEEP_PARTITIONS = FALSE.",
                                             name));
      }
      partition[name] = text;
    }
    return partition;
  }

  // Returns whether it changes.
  bool plan_metadata(const SyncSource& source, const Fields& columns) {
    const DeltaLog::State& state = log_.state();
    nlohmann::json metadata = state.metadata;
    if (metadata.is_null()) {
      metadata = {{"id", random_uuid()},
                  {"format", {{"provider", "parquet"}, {"options", nlohmann::json::object()}}},
                  {"partitionColumns", source.partition_columns},
                  {"configuration", nlohmann::json::object()},
                  {"createdTime", to_millis(now())}};
    }
    if (metadata["partitionColumns"] != nlohmann::json(source.partition_columns))
      refuse("The log in {} is not partitioned as the sync would have it. Delete that folder.", folder_);
    metadata["schemaString"] = delta_schema(columns);
    if (metadata == state.metadata) return false;
    const nlohmann::json protocol = delta_protocol(columns, state.protocol);
    if (protocol != state.protocol) actions_.push_back({{"protocol", protocol}});
    actions_.push_back({{"metaData", std::move(metadata)}});
    return true;
  }

  DeltaLog log_;
  std::string folder_;
  std::vector<nlohmann::json> actions_;
};

}  // namespace

void check_delta_mirror(const Table& source, const Schema& schema) {
  delta_schema(schema.fields);
  DeltaMirror(source).require_untouched();
}

std::unique_ptr<Mirror> open_delta_mirror(const Table& source) { return std::make_unique<DeltaMirror>(source); }

}  // namespace freshet::hudi

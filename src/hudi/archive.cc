#include "hudi/archive.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <charconv>
#include <mutex>

#include "base/text.h"
#include "formats/avro/json_codec.h"
#include "hudi/big_endian.h"
#include "hudi/log_block.h"
#include "iceberg/file_scan.h"

namespace freshet::hudi {
namespace {

using OnArchived = std::function<void(std::string_view time, const CommitMetadata&)>;

constexpr size_t kRememberedFiles = 100'000;

// In version 8, only the files of the current manifest count.
std::vector<storage::ObjectInfo> archive_files(const Table& table) {
  const std::string folder = table.url(table.config.archive_folder());
  std::vector<storage::ObjectInfo> files = table.store->list_folder(folder).objects;
  if (table.config.version == 6) {
    std::erase_if(files, [](const auto& file) { return !file.url.contains("/.commits_.archive."); });
    return files;
  }
  if (std::ranges::none_of(files, [](const auto& file) {
        return file.url.ends_with("/manifest_1") || file.url.ends_with("/_version_");
      }))
    return {};
  const std::string manifest = std::format("{}/manifest_{}", folder, trim(table.store->get(folder + "/_version_")));
  const auto listed = nlohmann::json::parse(table.store->get(manifest), nullptr, false);
  if (!listed.contains("files")) table.refuse_file(manifest, "it is damaged.");
  files.clear();
  for (const nlohmann::json& file : listed["files"])
    files.push_back({std::format("{}/{}", folder, file.value("fileName", "")), file.value("fileLen", int64_t{0})});
  return files;
}

// Calls `visit` with the time and the other column of each write.
void read_history(const Table& table, const storage::ObjectInfo& file, const Field& other,
                  const std::function<void(std::string_view, std::string_view)>& visit) {
  const Fields columns = {{FieldId{1}, "instantTime"}, {FieldId{2}, "action"}, other};
  const iceberg::NextBatch next = iceberg::FileScan(*table.store, file, columns, {.ignores_ids = true}).read_all();
  while (const Batch batch = next()) {
    const auto column = [&](int index) -> auto& {
      return static_cast<const arrow::BinaryArray&>(*batch->column(index));
    };
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (Instant{.action = column(1).GetString(row)}.is_write()) visit(column(0).GetView(row), column(2).GetView(row));
    }
  }
}

void read_archived_block(const LogBlock& block, storage::ObjectReader& file, const OnArchived& visit) {
  const avro::Schema schema(block.get(LogBlock::Key::schema));
  const std::string content = block.read_content(file);
  BigEndianReader records(content);
  records.read<int32_t>();  // The content's version.
  for (auto count = records.read<int32_t>(); count > 0; --count) {
    avro::Decoder in(records.take_sized());
    nlohmann::json entry = avro::decode_json(schema.root(), in);
    if (entry["actionState"] != "COMPLETED") continue;
    for (const char* name : {"hoodieCommitMetadata", "hoodieReplaceCommitMetadata"}) {
      if (entry[name].is_object()) visit(entry["commitTime"].get<std::string>(), commit_from_json(entry[name]));
    }
  }
}

void read_archive_file(const Table& table, const storage::ObjectInfo& file, const OnArchived& visit) {
  if (table.config.version > 6) {
    return read_history(
        table, file, {FieldId{3}, "metadata", Type::binary},
        [&](std::string_view time, std::string_view bytes) { visit(time, parse_commit(std::string(bytes))); });
  }
  // An archiver that died has left its instants active, so a damaged block hides none.
  const auto reader = table.store->open(file);
  const auto on_block = [&](const LogBlock& block) {
    if (block.kind == LogBlock::Kind::avro) read_archived_block(block, *reader, visit);
  };
  read_log(*reader, on_block, [](const LogDamage&) {});
}

}  // namespace

std::map<std::string, std::string> archived_completion_times(const Table& table) {
  std::map<std::string, std::string> times;
  if (table.config.version == 6) return times;
  for (const storage::ObjectInfo& file : archive_files(table)) {
    read_history(table, file, {FieldId{3}, "completionTime"},
                 [&](std::string_view time, std::string_view completion) { times.emplace(time, completion); });
  }
  return times;
}

bool has_archive(const Table& table) { return !archive_files(table).empty(); }

std::set<std::string> archived_writes_from(const Table& table, const std::string& first) {
  // Version 6 numbers its files. Later ones name each after its first and last instant.
  const auto rank_of = [&](const storage::ObjectInfo& file) {
    const std::string_view name = std::string_view(file.url).substr(file.url.rfind('/') + 1);
    const std::string_view number = name.substr((table.config.version == 6 ? name.rfind('.') : name.find('_')) + 1);
    int64_t rank = 0;
    std::from_chars(number.begin(), number.end(), rank);
    return rank;
  };
  std::vector<storage::ObjectInfo> files = archive_files(table);
  std::ranges::sort(files, std::greater(), rank_of);
  std::set<std::string> times;
  for (const storage::ObjectInfo& file : files) {
    std::set<std::string> found;
    const auto add = [&](std::string_view time, const auto& /*detail*/) { found.emplace(time); };
    table.config.version == 6 ? read_archive_file(table, file, add)
                              : read_history(table, file, {FieldId{3}, "completionTime"}, add);
    if (!found.empty() && *found.rbegin() < first) break;
    times.insert(found.lower_bound(first), found.end());
  }
  return times;
}

std::vector<ArchivedValue> archived_values(const Table& table, const std::string& key,
                                           const std::function<int64_t(const std::string&)>& rank) {
  static std::mutex mutex;
  static std::map<std::string, std::optional<ArchivedValue>> remembered;
  std::vector<ArchivedValue> values;
  for (const storage::ObjectInfo& file : archive_files(table)) {
    const std::string question = std::format("{} {} {}", file.url, file.size, key);
    std::unique_lock lock(mutex);
    if (!remembered.contains(question)) {
      lock.unlock();
      std::optional<ArchivedValue> best;
      read_archive_file(table, file, [&](std::string_view time, const CommitMetadata& commit) {
        const auto found = commit.extra.find(key);
        if (found != commit.extra.end() && (!best || rank(found->second) > rank(best->value)))
          best = {std::string(time), found->second};
      });
      lock.lock();
      if (remembered.size() >= kRememberedFiles) remembered.clear();
      remembered[question] = std::move(best);
    }
    if (const std::optional<ArchivedValue>& best = remembered[question]) values.push_back(*best);
  }
  return values;
}

}  // namespace freshet::hudi

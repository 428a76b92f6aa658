#include "hudi/slices.h"

#include <re2/re2.h>

#include <mutex>
#include <ranges>

#include "base/parallel.h"
#include "hudi/archive.h"
#include "storage/url.h"

namespace freshet::hudi {
namespace {

constexpr size_t kListingsAtOnce = 16;
// Of so many of the latest writes, the files are checked against what their commits say.
constexpr size_t kCheckedWrites = 100;

size_t listers_for(const Table& table) { return storage::is_s3_url(table.base) ? kListingsAtOnce : 1; }

// Thread-safe.
class SliceFinder {
 public:
  explicit SliceFinder(const Table& table) : table_(table) {
    for (const Instant& instant : table.timeline.instants()) {
      if (instant.is_completed() && instant.action == "replacecommit")
        replaced_.insert_range(read_commit(table, instant)->replaced);
      if (instant.action != "compaction") continue;
      for (const FileGroupId& group : planned_groups(table, instant)) compactions_[group] = instant.time;
    }
    const std::vector writes(
        std::from_range, table.timeline.completed_writes() | std::views::reverse | std::views::take(kCheckedWrites));
    commits_.resize(writes.size());
    parallel_for(writes.size(), listers_for(table), [&](size_t i) { commits_[i] = read_commit(table, *writes[i]); });
    for (const auto& [write, commit] : std::views::zip(writes, commits_)) {
      for (const WriteStat& stat : commit->stats) {
        if (!stat.file.empty()) expected_[stat.group.partition][stat.group.file_id].emplace_back(write, &stat);
      }
    }
  }

  void add_partition(const std::string& partition, std::vector<storage::ObjectInfo> objects) {
    std::map<std::string, std::vector<DataFile>> groups;
    for (storage::ObjectInfo& object : objects) {
      if (std::optional<DataFile> file = data_file_of(std::move(object)))
        groups[file->file_id].push_back(std::move(*file));
    }
    static const std::map<std::string, Written> kNone;
    const auto& expected = expected_.contains(partition) ? expected_.at(partition) : kNone;
    for (const std::string& file_id : expected | std::views::keys) groups[file_id];
    for (auto& [file_id, files] : groups) {
      if (replaced_.contains({partition, file_id})) continue;
      Slice slice = latest_slice({partition, file_id}, std::move(files));
      if (expected.contains(file_id)) find_lost_files(expected.at(file_id), slice);
      const std::scoped_lock lock(mutex_);
      if (slice.base || !slice.logs.empty() || !slice.lost_log.empty()) slices_.push_back(std::move(slice));
    }
  }

  // Those that recent commits wrote to.
  auto known_partitions() const { return expected_ | std::views::keys; }

  std::vector<Slice> finish() {
    std::ranges::sort(slices_, {}, &Slice::group);
    return std::move(slices_);
  }

 private:
  using Written = std::vector<std::pair<const Instant*, const WriteStat*>>;

  void find_lost_files(const Written& written, Slice& slice) const {
    const std::string since = slice.base ? slice.base->instant : "";
    for (const auto& [write, stat] : written) {
      const std::string url = table_.url(slice.group.partition, stat->file);
      const std::optional<DataFile> named = data_file_of({url});
      if (!named || write->time <= since || named->instant < since) continue;
      if (named->log_version == 0)
        throw BaseFileLost(table_.unreadable(url, "a completed commit wrote it, but it is gone."));
      const auto log = std::ranges::find(slice.logs, stat->file, &DataFile::name);
      if (log == slice.logs.end() || log->object.size < stat->bytes) slice.lost_log = url;
    }
  }

  Slice latest_slice(FileGroupId group, std::vector<DataFile> files) {
    std::ranges::sort(files, {},
                      [](const DataFile& file) { return std::tie(file.instant, file.log_version, file.token); });
    Slice slice{std::move(group)};
    const auto base = std::ranges::find_if(files.rbegin(), files.rend(), [&](const DataFile& file) {
      return file.log_version == 0 && table_.timeline.is_committed(file.instant) &&
             is_named_by_its_commit(file, slice, files);
    });
    if (base != files.rend()) slice.base = *base;
    const std::string since = slice.base ? slice.base->instant : "";
    const auto compaction = compactions_.find(slice.group);
    slice.awaits_compaction = compaction != compactions_.end() && compaction->second > since;
    slice.base_instant = slice.awaits_compaction ? compaction->second : since;
    for (DataFile& file : files) {
      if (file.log_version == 0 || !applies(file, since, slice)) continue;
      if (slice.base_instant.empty() || (table_.config.version == 6 && file.instant > slice.base_instant))
        slice.base_instant = file.instant;
      slice.logs.push_back(std::move(file));
    }
    for (const DataFile& log : slice.logs) {
      if (log.instant == slice.base_instant) slice.last_log_version = log.log_version;
    }
    return slice;
  }

  // A task that was tried twice can leave two files of one instant.
  bool is_named_by_its_commit(const DataFile& file, const Slice& slice, const std::vector<DataFile>& files) const {
    const auto is_twin = [&](const DataFile& other) { return other.log_version == 0 && other.instant == file.instant; };
    const Instant* write = table_.timeline.find_write(file.instant);
    if (!write || std::ranges::count_if(files, is_twin) == 1) return true;
    return std::ranges::any_of(read_commit(table_, *write)->stats, [&](const WriteStat& stat) {
      return stat.group == slice.group && stat.file == file.name();
    });
  }

  // Whether a log comes after the base file of the instant `since`.
  bool applies(const DataFile& log, const std::string& since, const Slice& slice) {
    const bool is_committed = table_.timeline.is_committed(log.instant);
    if (table_.config.version == 6)
      return log.instant >= since && (is_committed || (slice.awaits_compaction && log.instant == slice.base_instant));
    return is_committed && (log.instant >= since || completion_of(log.instant) > since);
  }

  std::string completion_of(const std::string& time) {
    if (const Instant* write = table_.timeline.find_write(time)) return write->completion_time;
    std::call_once(has_read_archive_, [&] { archived_ = archived_completion_times(table_); });
    const auto found = archived_.find(time);
    return found == archived_.end() ? time : found->second;
  }

  const Table& table_;
  std::set<FileGroupId> replaced_;
  std::map<FileGroupId, std::string> compactions_;
  std::vector<std::shared_ptr<const CommitMetadata>> commits_;
  std::map<std::string, std::map<std::string, Written>> expected_;  // By partition and file id.
  std::once_flag has_read_archive_;
  std::map<std::string, std::string> archived_;
  std::mutex mutex_;
  std::vector<Slice> slices_;
};

bool is_partition(const storage::FolderListing& folder) {
  return std::ranges::any_of(folder.objects, [](const storage::ObjectInfo& object) {
    return std::string_view(object.url).substr(object.url.rfind('/') + 1).starts_with(kPartitionMarker);
  });
}

}  // namespace

std::optional<DataFile> data_file_of(storage::ObjectInfo object) {
  static const RE2 kBase(R"(([^._][^_]*)_(\d+-\d+-\d+)_(\d+)\.(?:parquet|hfile|orc|lance))");
  static const RE2 kLog(R"(\.([^._][^_]*)_(\d+)\.log\.(\d+)(?:_(\d+-\d+-\d+))?)");
  DataFile file{std::move(object)};
  const std::string name = file.name();
  if (RE2::FullMatch(name, kBase, &file.file_id, &file.token, &file.instant)) return file;
  if (RE2::FullMatch(name, kLog, &file.file_id, &file.instant, &file.log_version, &file.token)) return file;
  return std::nullopt;
}

std::string log_file_name(std::string_view file_id, std::string_view instant, int version, std::string_view token) {
  return std::format(".{}_{}.log.{}_{}", file_id, instant, version, token);
}

std::vector<Slice> list_slices(const Table& table, const FolderFilter& may_match) {
  SliceFinder finder(table);
  std::mutex mutex;
  std::set<std::string> found;
  for (std::vector<std::string> level{""}; !level.empty();) {
    const std::vector<std::string> folders = std::exchange(level, {});
    parallel_for(folders.size(), listers_for(table), [&](size_t i) {
      storage::FolderListing listing = table.store->list_folder(table.url(folders[i]));
      // A value with a slash in it puts one partition inside another.
      if (is_partition(listing)) {
        finder.add_partition(folders[i], std::move(listing.objects));
        const std::scoped_lock lock(mutex);
        found.insert(folders[i]);
      }
      for (const std::string& name : listing.folders) {
        std::string folder = folders[i].empty() ? name : folders[i] + "/" + name;
        if (name.starts_with(".hoodie") || (may_match && !may_match(folder))) continue;
        const std::scoped_lock lock(mutex);
        level.push_back(std::move(folder));
      }
    });
  }
  for (const std::string& partition : finder.known_partitions()) {
    if (!found.contains(partition) && (!may_match || may_match(partition)))
      finder.add_partition(partition, table.store->list_folder(table.url(partition)).objects);
  }
  return finder.finish();
}

std::vector<Slice> list_slices_in(const Table& table, const std::vector<std::string>& partitions) {
  SliceFinder finder(table);
  parallel_for(partitions.size(), listers_for(table), [&](size_t i) {
    finder.add_partition(partitions[i], table.store->list_folder(table.url(partitions[i])).objects);
  });
  return finder.finish();
}

}  // namespace freshet::hudi

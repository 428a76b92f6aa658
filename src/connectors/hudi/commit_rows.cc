#include "connectors/hudi/commit_rows.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "storage/forwarding_store.h"

namespace freshet::connectors {
namespace {

class ListingMemory final : public storage::ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;

  storage::FolderListing list_folder(const std::string& folder) override { return listing_of(folder); }

  std::optional<storage::ObjectInfo> stat(const std::string& url) override {
    const std::vector<storage::ObjectInfo>& objects = listing_of(url.substr(0, url.rfind('/'))).objects;
    const auto found = std::ranges::lower_bound(objects, url, {}, &storage::ObjectInfo::url);
    return found != objects.end() && found->url == url ? std::optional(*found) : std::nullopt;
  }

 private:
  const storage::FolderListing& listing_of(const std::string& folder) {
    if (const std::scoped_lock lock(mutex_); listings_.contains(folder)) return listings_.at(folder);
    storage::FolderListing listing = ForwardingStore::list_folder(folder);
    std::ranges::sort(listing.objects, {}, &storage::ObjectInfo::url);
    const std::scoped_lock lock(mutex_);
    return listings_.try_emplace(folder, std::move(listing)).first->second;
  }

  std::mutex mutex_;
  std::map<std::string, storage::FolderListing> listings_;
};

bool names_earlier_slice(const hudi::WriteStat& stat) {
  return !stat.previous_commit.empty() && is_digit(stat.previous_commit[0]);
}

bool has_written_base(const hudi::Table& table, const std::string& instant, const hudi::FileGroupId& group) {
  const hudi::Instant* write = table.timeline.find_write(instant);
  return write && std::ranges::any_of(hudi::read_commit(table, *write)->stats, [&](const hudi::WriteStat& stat) {
           return stat.group == group && stat.log_version == 0;
         });
}

bool is_log_file(const hudi::WriteStat& stat) { return stat.file.starts_with('.'); }

std::expected<std::vector<hudi::Slice>, std::string> slices_unless_cleaned(
    const std::function<std::vector<hudi::Slice>()>& list) {
  try {
    return list();
  } catch (const hudi::BaseFileLost& error) {
    return std::unexpected(std::format("{} The table's cleaner may keep too few commits.", error.what()));
  }
}

// Null if there is none. `slices` are sorted.
const hudi::Slice* slice_of_group(const std::vector<hudi::Slice>& slices, const hudi::FileGroupId& group) {
  const auto found = std::ranges::lower_bound(slices, group, {}, &hudi::Slice::group);
  return found != slices.end() && found->group == group ? &*found : nullptr;
}

}  // namespace

// Version 6 has no completion times, but of two writes to a group that overlap in time, one fails.
std::vector<const hudi::Instant*> writes_in_order(const hudi::Table& table) {
  std::vector<const hudi::Instant*> writes = table.timeline.completed_writes();
  if (table.config.version == 6) std::ranges::sort(writes, {}, &hudi::Instant::time);
  return writes;
}

// An instant that is not in UTC is in its writer's zone, which is not known.
Timestamp completion_of(const hudi::Table& table, const hudi::Instant& write) {
  const bool is_in_utc = equals_ignoring_case(table.config.text("hoodie.table.timeline.timezone"), "UTC");
  const auto stated = is_in_utc ? hudi::parse_instant(write.completion_time, table.config) : std::nullopt;
  return stated.value_or(std::chrono::floor<std::chrono::milliseconds>(write.file.modified));
}

iceberg::SnapshotId snapshot_id_of(std::string_view instant) {
  int64_t id = 0;
  std::from_chars(instant.begin(), instant.end(), id);
  return iceberg::SnapshotId{id};
}

CommitEffect effect_of(const hudi::Table& table, const hudi::Instant& write) {
  // Some writers state no operation for a compaction.
  const bool is_compaction = write.plan.url.ends_with("compaction.requested");
  if (is_compaction || hudi::is_table_service(table, write)) return CommitEffect::none;
  const auto commit = hudi::read_commit(table, write);
  CommitEffect effect = commit->replaced.empty() ? CommitEffect::none : CommitEffect::deletes;
  for (const hudi::WriteStat& stat : commit->stats) {
    CommitEffect own = CommitEffect::inserts;
    // The writer of a log need not know whether its keys are new.
    if (stat.updates > 0 || is_log_file(stat)) own = CommitEffect::updates;
    if (!table.config.has_meta_fields && (names_earlier_slice(stat) || is_log_file(stat))) own = CommitEffect::rewrites;
    effect = std::max(effect, stat.deletes > 0 ? CommitEffect::deletes : own);
  }
  return effect;
}

CommitRows::CommitRows(hudi::Table table, std::vector<std::string> line)
    : table_(std::move(table)), line_(std::move(line)), listings_(std::make_shared<ListingMemory>(table_.store)) {}

hudi::Table CommitRows::table_at(size_t index) const {
  return {table_.name, table_.base, table_.store, table_.config,
          table_.timeline.without(std::span(line_).subspan(index + 1))};
}

const CommitRows::Groups& CommitRows::groups_of(size_t index, bool is_whole) const {
  const std::scoped_lock lock(mutex_);
  const std::pair key(index, is_whole);
  if (!groups_.contains(key)) groups_.emplace(key, is_whole ? all_groups(index) : written_groups(index));
  return groups_.at(key);
}

std::string CommitRows::cleaned(size_t index, const std::string& what) const {
  return std::format(
      "The Hudi table {} no longer has {}, which held rows as of the commit {}. Its cleaner may keep too few commits.",
      table_.name, what, line_[index]);
}

CommitRows::Groups CommitRows::written_groups(size_t index) const {
  const auto commit = hudi::read_commit(table_, *table_.timeline.find_write(line_[index]));
  std::map<hudi::FileGroupId, GroupRows> groups;
  std::set<std::string> with_logs;  // Partitions.
  for (const hudi::WriteStat& stat : commit->stats) {
    if (stat.file.empty()) continue;
    const std::string url = table_.url(stat.group.partition, stat.file);
    const std::optional<storage::ObjectInfo> file = listings_->stat(url);
    if (!file) return std::unexpected(cleaned(index, url));
    GroupRows& rows = groups.try_emplace(stat.group, hudi::Slice{stat.group}).first->second;
    rows.has_older_rows |= table_.config.has_meta_fields && (is_log_file(stat) || names_earlier_slice(stat));
    rows.expected_rows += stat.inserts + stat.updates;
    if (is_log_file(stat)) {
      with_logs.insert(stat.group.partition);
      continue;
    }
    rows.slice.base = hudi::data_file_of(*file);
    if (!rows.slice.base) table_.refuse_file(url, "a commit names it, but it is not named as a base file is.");
  }

  // A log's record may lose against an older one, or be completed by it.
  hudi::Table then = table_at(index);
  then.store = listings_;
  const auto slices = slices_unless_cleaned([&] {
    return with_logs.empty() ? std::vector<hudi::Slice>() : hudi::list_slices_in(then, {std::from_range, with_logs});
  });
  if (!slices) return std::unexpected(slices.error());
  for (const hudi::WriteStat& stat : commit->stats | std::views::filter(is_log_file)) {
    const hudi::Slice* slice = slice_of_group(*slices, stat.group);
    if (!slice || !slice->lost_log.empty() || (!slice->base && !stat.base_file.empty()))
      return std::unexpected(
          cleaned(index, "all the files of the group " + table_.url(stat.group.partition, stat.group.file_id)));
    groups.at(stat.group).slice = *slice;
  }
  return std::vector(std::from_range, groups | std::views::values);
}

// The cleaner deletes only what a later write has superseded, so those writes tell what must still be there.
CommitRows::Groups CommitRows::all_groups(size_t index) const {
  const hudi::Table then = table_at(index);
  auto listed = slices_unless_cleaned([&] { return hudi::list_slices(then); });
  if (!listed) return std::unexpected(listed.error());
  std::vector<hudi::Slice>& slices = *listed;
  std::set<hudi::FileGroupId> made_later;
  std::set<hudi::FileGroupId> replaced_later;
  const auto lost = [&](const hudi::FileGroupId& group) {
    return std::unexpected(
        cleaned(index, "an earlier version of the file group " + table_.url(group.partition, group.file_id)));
  };
  for (const std::string& instant : line_ | std::views::drop(index + 1)) {
    const auto commit = hudi::read_commit(table_, *table_.timeline.find_write(instant));
    replaced_later.insert_range(commit->replaced);
    for (const hudi::WriteStat& stat : commit->stats) {
      const hudi::Slice* slice = slice_of_group(slices, stat.group);
      if (!names_earlier_slice(stat) || !then.timeline.is_committed(stat.previous_commit)) {
        made_later.insert(stat.group);
      } else if (!slice || (slice->base ? !is_log_file(stat) && slice->base->instant < stat.previous_commit
                                        : has_written_base(then, stat.previous_commit, stat.group))) {
        return lost(stat.group);
      }
    }
  }
  for (const hudi::FileGroupId& group : replaced_later) {
    if (!made_later.contains(group) && !slice_of_group(slices, group)) return lost(group);
  }
  std::vector<GroupRows> groups;
  groups.reserve(slices.size());
  for (hudi::Slice& slice : slices) {
    if (!slice.lost_log.empty()) return std::unexpected(cleaned(index, slice.lost_log));
    groups.push_back({std::move(slice)});
  }
  return groups;
}

}  // namespace freshet::connectors

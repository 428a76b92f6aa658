#include "connectors/upkeep/compaction.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/failpoint.h"
#include "base/ids.h"
#include "connectors/lake/position_deletes.h"
#include "iceberg/commit.h"
#include "iceberg/table_files.h"

namespace freshet::connectors {
namespace {

using LiveFiles = std::map<std::string, iceberg::PlannedFile>;

struct Rewritten {
  const FileGroup* inputs = nullptr;
  std::vector<int64_t> live_rows;  // Of each input.
  std::vector<iceberg::DataFile> outputs;
};

Rewritten balanced(const iceberg::Table& table, const FileGroup& group, Copy copy) {
  const int64_t expected = std::ranges::fold_left(copy.live_rows, int64_t{0}, std::plus());
  int64_t written = 0;
  for (const iceberg::DataFile& output : copy.outputs) written += output.metrics.rows;
  if (written != expected) {
    refuse("Cannot compact {}: its manifests count {} rows in the files from {} on, but {} were read.",
           table.name.text(), expected, group[0].file.url, written);
  }
  return {&group, std::move(copy.live_rows), std::move(copy.outputs)};
}

// Describes one attempt to commit.
class Replacer {
 public:
  Replacer(FileFamily& family, const iceberg::Table& current) : family_(family), current_(current) {
    const iceberg::TableMetadata& planned = family.table().metadata;
    if (current.metadata.uuid != planned.uuid)
      fail(ErrorKind::conflict, "The table {} was replaced while it was being compacted.", current.name.text());
    if (current.metadata.current_snapshot_id == planned.current_snapshot_id) return;
    live_.emplace();
    for (iceberg::PlannedFile& file : iceberg::plan_scan(current).files) {
      std::string url = file.file.url;
      live_->emplace(std::move(url), std::move(file));
    }
  }

  // False if the group has to stay as it is.
  bool add(const Rewritten& group, iceberg::Change& change) const {
    const std::optional<std::vector<int64_t>> late = live_ ? deleted_meanwhile(group) : std::vector<int64_t>();
    if (!late) return false;
    for (const iceberg::PlannedFile& input : *group.inputs)
      change.removed.push_back(live_ ? live_->at(input.file.url) : input);
    TableRows deleted;
    auto next = late->begin();
    int64_t first = 0;
    for (const iceberg::DataFile& output : group.outputs) {
      std::vector<int64_t> positions;
      for (; next != late->end() && *next < first + output.metrics.rows; ++next) positions.push_back(*next - first);
      first += output.metrics.rows;
      if (std::ssize(positions) == output.metrics.rows) continue;
      change.added.push_back(output);
      if (positions.empty()) continue;
      for (RowSet& rows = deleted.of({output, kUncommitted}); const int64_t position : positions) rows.add(position);
    }
    delete_rows(family_, deleted, 1, change);
    return true;
  }

 private:
  // The rows that other writers have deleted, by their places among all that the group's outputs hold. Nothing if the
  // outputs cannot stand for the inputs any more.
  std::optional<std::vector<int64_t>> deleted_meanwhile(const Rewritten& group) const {
    std::vector<int64_t> places;
    int64_t next_first = 0;
    for (const auto& [input, live_rows] : std::views::zip(*group.inputs, group.live_rows)) {
      const int64_t first = std::exchange(next_first, next_first + live_rows);
      const auto found = live_->find(input.file.url);
      if (found == live_->end()) return std::nullopt;
      const auto url = &iceberg::DeleteFile::url;
      if (std::ranges::is_permutation(input.deletes, found->second.deletes, {}, url, url) &&
          input.equality_deletes.last_sequence_number == found->second.equality_deletes.last_sequence_number)
        continue;

      const std::vector<int64_t> before = dead_positions(current_, input);
      const std::vector<int64_t> after = dead_positions(current_, found->second);
      if (!std::ranges::includes(after, before)) return std::nullopt;  // A rollback has brought rows back.
      for (const int64_t position : after) {
        const auto earlier = std::ranges::lower_bound(before, position);
        if (earlier == before.end() || *earlier != position)
          places.push_back(first + position - (earlier - before.begin()));
      }
    }
    // Under another spec, the rows were dealt out to several partitions.
    const bool kept_order = group.inputs->front().file.spec_id == family_.table().metadata.default_spec_id &&
                            std::ranges::all_of(group.outputs, [&](const iceberg::DataFile& output) {
                              return output.partition == group.outputs[0].partition;
                            });
    return places.empty() || kept_order ? std::optional(places) : std::nullopt;
  }

  FileFamily& family_;
  const iceberg::Table& current_;
  std::optional<LiveFiles> live_;  // Nothing if no other writer has changed the files.
};

void count_change(const iceberg::Change& change, Compacted& totals) {
  for (const iceberg::PlannedFile& input : change.removed) {
    totals.files_removed += 1;
    totals.bytes_removed += input.file.metrics.bytes;
    totals.dead_rows += input.file.metrics.rows;
  }
  for (const iceberg::DataFile& output : change.added) {
    if (output.content != iceberg::Content::data) continue;
    totals.files_added += 1;
    totals.bytes_added += output.metrics.bytes;
    totals.dead_rows -= output.metrics.rows;
  }
}

}  // namespace

bool may_merge_manifests(const iceberg::TableMetadata& table) {
  return table.flag_property("commit.manifest-merge.enabled", true);
}

void compact(iceberg::Catalog& catalog, const iceberg::Table& table, std::span<const FileGroup> groups, FileWork& work,
             const std::filesystem::path& scratch, Compacted& totals) {
  iceberg::check_writable(table.metadata);
  FileFamily family(table, "compacted-" + random_uuid(), scratch);
  std::set<std::string> unused;
  Compacted outcome;
  try {
    std::vector<CopyOrder> orders;
    orders.reserve(groups.size());
    for (const FileGroup& group : groups) orders.push_back({group});
    std::vector<Rewritten> rewritten;
    for (Copy& copy : work.copy(family, orders))
      rewritten.push_back(balanced(table, groups[rewritten.size()], std::move(copy)));
    failpoint("upkeep.after_rewrite");
    for (const Rewritten& group : rewritten) {
      for (const iceberg::DataFile& output : group.outputs) unused.insert(output.url);
    }

    std::vector<std::string> used;
    iceberg::commit(catalog, table.name, [&](const iceberg::Attempt& attempt) {
      iceberg::Change change{.operation = iceberg::Operation::replace,
                             .merges_manifests = may_merge_manifests(attempt.table.metadata)};
      outcome = totals;
      const Replacer replacer(family, attempt.table);
      for (const Rewritten& group : rewritten) {
        if (!replacer.add(group, change)) outcome.files_left += std::ssize(*group.inputs);
      }
      count_change(change, outcome);
      used.assign_range(change.added | std::views::transform(&iceberg::DataFile::url));
      unused.insert_range(used);
      return change;
    });
    for (const std::string& url : used) unused.erase(url);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::outcome_unknown) family.delete_all();
    throw;
  }
  totals = outcome;
  iceberg::remove_leftovers(*table.store, std::vector(std::from_range, unused));
}

}  // namespace freshet::connectors

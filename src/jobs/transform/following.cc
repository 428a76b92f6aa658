#include "jobs/transform/following.h"

#include <algorithm>
#include <ranges>

#include "jobs/transform/planner.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

Bookmarks bookmarks_of(const ledger::Ledger& ledger, const JobId& job) {
  const std::optional<ledger::RunRecord> run = ledger.latest_run(job);
  return run ? bookmarks_in(run->snapshots, run->has_committed()) : Bookmarks();
}

}  // namespace

Following::Following(const Job& job, const QueryShape& shape, Tables& tables, const std::optional<JobId>& standing,
                     const FeedRules& rules)
    : job_(job), shape_(shape), stored_(bookmarks_of(job.home.ledger, standing.value_or(job.record.id))) {
  for (const TimePredicate& input : shape.inputs) {
    const sql::Path name = full_path(input.table->name);
    const auto stored = stored_.find(sql::to_sql(name));
    if (!tables.is_external(name) || feeds_.contains(name)) continue;
    Bookmark bookmark = standing && stored != stored_.end() ? stored->second : Bookmark();
    // The job got its position in a table of ours that had this name.
    if (standing && stored == stored_.end() && job.record.position)
      bookmark = {.table_uuid = "not external", .first = iceberg::SnapshotId{}};
    tables.set_followed(name, feeds_.try_emplace(name, tables.stored(name), bookmark, rules).first->second.rows());
  }
}

Following::Following(const Job& job, const QueryShape& shape, Tables& tables, const ledger::RunRecord& run,
                     const FeedRules& rules)
    : job_(job), shape_(shape), stored_(bookmarks_to_redo(run.snapshots)) {
  for (const TimePredicate& input : shape.inputs) {
    const sql::Path name = full_path(input.table->name);
    if (!tables.is_external(name) || feeds_.contains(name)) continue;
    const Feed& feed = feeds_.try_emplace(name, tables.stored(name), stored_[sql::to_sql(name)], rules).first->second;
    tables.set_followed(name, feed.rows());
  }
}

const Feed::Obstacle* Following::obstacle() const {
  const Feed::Obstacle* first = nullptr;
  for (const Feed& feed : feeds_ | std::views::values) {
    if (feed.obstacle() && (!first || feed.obstacle()->time < first->time)) first = &*feed.obstacle();
  }
  return first;
}

void Following::refuse_obstacle() const {
  const std::string name = sql::to_sql(sql::Path{job_.record.name});
  const bool has_rows = job_.target && !job_.record.last_run.text.empty();
  const std::string anew = std::format(
      "To start again from the table's rows as they are, DROP JOB {} and create it "
      "again with START_FROM = BEGINNING{}.",
      name, has_rows ? " ON_EXISTING_ROWS = RELOAD" : "");
  if (obstacle()->kind == Feed::Obstacle::Kind::change) {
    refuse("{} To go on without it, ALTER JOB {} SET ON_SOURCE_CHANGE = SKIP, or TAKE_ADDED_ROWS. {}",
           obstacle()->cause, name, anew);
  }
  refuse("{} {} To take only later rows, give it a later START_FROM{} instead.", obstacle()->cause, anew,
         has_rows ? " and ON_EXISTING_ROWS = APPEND" : "");
}

ledger::Position Following::first_needed_in(const sql::Path& table, ledger::Position position) const {
  ledger::Position first = position;
  for (const auto& [input, reach] : std::views::zip(shape_.inputs, shape_.reaches)) {
    if (full_path(input.table->name) == table) first = std::min(first, first_needed(position, reach, shape_.interval));
  }
  return first;
}

void Following::require_rows_from(ledger::Position position) const {
  for (const auto& [name, feed] : feeds_) {
    const ledger::Position first = first_needed_in(name, position);
    if (first == position || feed.bookmark().passed_rows_time < first.time) continue;
    refuse(
        "The job looks back further than it did, but has kept its place in {} only after {}. Give it its earlier "
        "time predicate, or drop it and create it again.",
        sql::to_sql(name), format_timestamp(feed.bookmark().passed_rows_time));
  }
}

Bookmarks Following::bookmarks_after(const ledger::Range& range) const {
  Bookmarks marks;
  for (const auto& [name, feed] : feeds_) {
    marks[sql::to_sql(name)] = feed.bookmark_at(range.end, first_needed_in(name, range.end), range.start != range.end);
  }
  return marks;
}

bool Following::can_move_on(ledger::Position position) const {
  const Bookmarks after = bookmarks_after({position, position});
  return std::ranges::any_of(
      feeds_, [&](const auto& each) { return after.at(sql::to_sql(each.first)) != each.second.bookmark(); });
}

// Files that a failed run has published are replaced by the next, which must therefore start from the same snapshot.
std::string Following::with_bookmarks(const std::string& snapshots, const ledger::Range& range) const {
  if (feeds_.empty()) return snapshots;
  Bookmarks before = stored_;
  const Bookmarks after = bookmarks_after(range);
  Bookmarks again;
  for (const auto& [name, feed] : feeds_) {
    const std::string key = sql::to_sql(name);
    const std::optional<Bookmark> repeating = feed.bookmark_to_repeat(after.at(key));
    if (!job_.target) {
      before[key] = repeating.value_or(feed.bookmark());
    } else if (repeating) {
      again[key] = *repeating;
    }
  }
  return jobs::with_bookmarks(snapshots, before, after, again);
}

std::string Following::to_repeat(const std::string& snapshots, const ledger::Range& range) const {
  const Bookmarks after = bookmarks_after(range);
  Bookmarks again;
  for (const auto& [name, feed] : feeds_) {
    const std::string key = sql::to_sql(name);
    again[key] = feed.bookmark_to_repeat(after.at(key)).value_or(feed.bookmark());
  }
  return feeds_.empty() ? snapshots : jobs::with_bookmarks(snapshots, {}, after, again);
}

std::vector<std::string> Following::warnings(const ledger::Range& range) const {
  const Bookmarks after = bookmarks_after(range);
  std::vector<std::string> warnings;
  for (const auto& [name, feed] : feeds_) warnings.append_range(feed.warnings_up_to(after.at(sql::to_sql(name))));
  return warnings;
}

const connectors::NumberedRows* Following::rows_of(const sql::Path& table) const {
  const auto found = feeds_.find(table);
  return found == feeds_.end() ? nullptr : found->second.rows().get();
}

std::vector<iceberg::SnapshotId> Following::needed_snapshots(const sql::Path& table) const {
  const auto found = feeds_.find(table);
  return found == feeds_.end() ? std::vector<iceberg::SnapshotId>() : found->second.needed_snapshots();
}

}  // namespace freshet::jobs

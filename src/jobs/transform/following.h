// The external tables that one job or view follows.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jobs/job.h"
#include "jobs/transform/feed.h"
#include "jobs/transform/job_text.h"

namespace freshet::jobs {

// All that it is given must outlive it.
class Following {
 public:
  // Makes `tables.followed` give the rows ahead of the bookmarks that the runs of `standing` have left. Without such a
  // job, it is at its start.
  Following(const Job& job, const QueryShape& shape, Tables& tables, const std::optional<JobId>& standing,
            const FeedRules& rules);
  // The same, from where the job stood before this run.
  Following(const Job& job, const QueryShape& shape, Tables& tables, const ledger::RunRecord& run,
            const FeedRules& rules);

  // The earliest. Null if there is none.
  const Feed::Obstacle* obstacle() const;
  // Says why the job stops there, and how it can go on.
  [[noreturn]] void refuse_obstacle() const;
  // Refuses a look-back that has been made longer, and now reaches rows that the job has let go of.
  void require_rows_from(ledger::Position position) const;

  // Whether snapshots without rows for the job have come. A run without rows then moves its bookmarks past them, before
  // they expire.
  bool can_move_on(ledger::Position position) const;
  // For the record of a run over this range.
  std::string with_bookmarks(const std::string& snapshots, const ledger::Range& range) const;
  // The same for another process, which is to follow just as this does, even if this has started over.
  std::string to_repeat(const std::string& snapshots, const ledger::Range& range) const;
  std::vector<std::string> warnings(const ledger::Range& range) const;

  // Null unless the job follows this table by its snapshots.
  const connectors::NumberedRows* rows_of(const sql::Path& table) const;
  std::vector<iceberg::SnapshotId> needed_snapshots(const sql::Path& table) const;

 private:
  ledger::Position first_needed_in(const sql::Path& table, ledger::Position position) const;
  Bookmarks bookmarks_after(const ledger::Range& range) const;

  const Job& job_;
  const QueryShape& shape_;
  Bookmarks stored_;
  std::map<sql::Path, Feed> feeds_;
};

}  // namespace freshet::jobs

// The steps of upkeep on one table. Each adds what it did to a report. Unless it is a dry run, the caller holds the
// runner's lock.
#pragma once

#include <optional>
#include <set>

#include "connectors/upkeep/compaction_plan.h"
#include "connectors/upkeep/retention.h"
#include "iceberg/expired_files.h"
#include "iceberg/expiry.h"
#include "jobs/upkeep.h"

namespace freshet::jobs {

// What the runs that delete old rows are called in the ledger and in the table's mark.
constexpr std::string_view kRetentionJob = "$retention";

class TableUpkeep {
 public:
  TableUpkeep(Home& home, const iceberg::TableName& name, bool dry_run, UpkeepReport& report);

  // As of the last step.
  const iceberg::Table& table() const { return table_; }
  bool is_ours() const { return is_ours_; }
  // The defaults, if the table is not ours.
  const sql::Options& options() const { return options_; }

  // False if something is due but has to wait.
  bool retain();

  // Commits after about a gigabyte. Unless the policy is thorough it then stops, and returns false if more is due.
  bool compact(const connectors::CompactionPolicy& policy);
  void merge_manifests();

  // Only on a table of ours is history bounded by its length.
  iceberg::ExpiryPolicy expiry_policy() const;
  void expire_snapshots(const iceberg::ExpiryPolicy& policy);
  void delete_expired_files(sql::Duration delay);
  void delete_orphans(sql::Duration min_age);

 private:
  void commit_retention(const connectors::RetentionPlan& plan);
  bool hides_a_rollback();
  // Of an external table: those that are due, and that no job which follows it needs.
  std::set<iceberg::SnapshotId> snapshots_free_to_expire(const iceberg::ExpiryPolicy& policy);
  size_t threads() const;
  // `verb` is in the past tense, and `would_verb` follows "Would".
  void did(std::string_view verb, std::string_view would_verb, const std::string& rest);

  Home& home_;
  bool dry_run_;
  UpkeepReport& report_;
  iceberg::Table table_;
  bool is_ours_ = false;
  sql::Options options_;
  std::optional<iceberg::ExpiryNote> unwritten_note_;  // Of a dry run.
};

}  // namespace freshet::jobs

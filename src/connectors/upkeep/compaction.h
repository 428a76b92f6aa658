// Replaces groups of data files by files of their live rows. Safe beside any other writer.
#pragma once

#include <filesystem>
#include <span>

#include "connectors/lake/file_work.h"
#include "connectors/upkeep/compaction_plan.h"
#include "iceberg/catalog.h"

namespace freshet::connectors {

struct Compacted {
  int64_t files_removed = 0;
  int64_t bytes_removed = 0;
  int64_t files_added = 0;
  int64_t bytes_added = 0;
  int64_t dead_rows = 0;   // Deleted earlier, and now gone from the files.
  int64_t files_left = 0;  // As another writer had replaced some of their group.
};

// Makes one commit, which also merges manifests. The groups were planned from `table`. Rows that other writers delete
// meanwhile are deleted from the new files too. Adds what it did to `totals`.
void compact(iceberg::Catalog& catalog, const iceberg::Table& table, std::span<const FileGroup> groups, FileWork& work,
             const std::filesystem::path& scratch, Compacted& totals);

// What `commit.manifest-merge.enabled` says.
bool may_merge_manifests(const iceberg::TableMetadata& table);

}  // namespace freshet::connectors

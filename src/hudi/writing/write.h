// One write to a table: planned and written when it is made, and invisible until it commits.
#pragma once

#include <filesystem>

#include "hudi/writing/planner.h"
#include "hudi/writing/transaction.h"

namespace freshet::hudi {

class Write {
 public:
  // `extra` is for the commit's metadata, and has `kWriterKey`. If `schema` is not the table's, the write has no rows.
  Write(Table basis, Schema schema, TakeLock take_lock, Changes changes, Properties extra,
        const std::filesystem::path& scratch);

  const WriteCounts& counts() const { return plan_.counts; }

  // The table as the write would leave its basis, and the groups that would be gone from it.
  Table preview() const;
  const std::set<FileGroupId>& replaced() const { return plan_.replaced; }

  // `validate` is called under the lock, as for a transaction.
  void commit(const std::function<void(const Table& current, Properties& extra)>& validate);

 private:
  void require_keys_unclaimed(const Table& current, const std::set<FileGroupId>& changed) const;

  Table basis_;
  Schema schema_;
  Changes changes_;
  Incoming incoming_;
  WritePlan plan_;
  Transaction transaction_;
  std::vector<WrittenFile> files_;
};

}  // namespace freshet::hudi

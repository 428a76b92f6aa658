// A job's table, as a verification reads it back.
#pragma once

#include "connectors/sql_targets/sql_target.h"
#include "jobs/job.h"

namespace freshet::jobs {

struct TargetRows {
  // A lake table stays as it is now. Any other is read anew each time.
  explicit TargetRows(const Job& job);
  TargetRows() = default;

  // `take` may be called from several threads at once. With `runs`, rows of others may be left out.
  void read(std::span<const RunId> runs, const std::function<void(const Batch&)>& take, Portion portion = {}) const;

  const Fields& fields() const { return lake ? lake->metadata.schema : sql.fields; }

  connectors::TargetState state;
  std::optional<iceberg::Table> lake;
  connectors::SqlTableRows sql;
  size_t threads = 1;
};

}  // namespace freshet::jobs

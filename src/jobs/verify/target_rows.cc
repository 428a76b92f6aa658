#include "jobs/verify/target_rows.h"

#include "base/parallel.h"
#include "connectors/lake/query_table.h"
#include "connectors/system_columns.h"

namespace freshet::jobs {

// The mark is not checked: a table that has been rolled back is one to find the differences in.
TargetRows::TargetRows(const Job& job) : threads(job.home.settings.threads) {
  std::optional<connectors::TargetState> found = job.target->state();
  state = found && found->identity == job.record.target_identity ? *std::move(found) : job.checked_state();
  if (job.definition.writes_sql_table()) {
    sql = sql_rows_of(job.home, job.definition);
  } else {
    lake = job.home.lake.load(connectors::lake_table_name(job.definition.target));
  }
}

void TargetRows::read(std::span<const RunId> runs, const std::function<void(const Batch&)>& take,
                      Portion portion) const {
  if (!lake) return sql.read(take);
  std::vector<engine::Predicate> predicates;
  if (const Field* column = find_field(fields(), field_of(connectors::SystemColumn::run_id).name);
      column && !runs.empty())
    predicates.push_back(
        {column->id, engine::Predicate::Test::in, {std::from_range, runs | std::views::transform(&RunId::text)}});

  const std::shared_ptr<const engine::Table> table = connectors::query_table(*lake);
  std::vector<engine::Split> splits = table->scan_portion(fields(), predicates, portion);
  parallel_for(splits.size(), threads, [&](size_t i) {
    engine::Split split = std::move(splits[i]);
    while (const Batch batch = split()) take(batch);
  });
}

}  // namespace freshet::jobs

#include "jobs/replication/outline.h"

#include <algorithm>

namespace freshet::jobs::replication {

// Only two changes leave the rows as they were: dropping columns, and adding new ones that start as null. Both at once
// may be a renaming.
Drift drift_between(const Outline& before, Outline& after) {
  if (before.columns.empty()) return {.changes_target = true};
  Drift drift{.is_rekeyed = before.key != after.key};
  after.dropped = before.dropped;
  after.dropped_types = before.dropped_types;
  bool has_added = false;
  auto last_kept = before.columns.begin();
  for (const Outline::Column& column : after.columns) {
    const auto old = std::ranges::find(before.columns, column.name, &Outline::Column::name);
    if (old == before.columns.end()) {
      const bool has_returned = after.dropped.erase(column.name) > 0;
      if (has_returned) drift.retyped.insert(column.name);
      drift.changes_rows |= !column.type.empty() && (column.has_default || has_returned);
      has_added = true;
      continue;
    }
    if (old->type != column.type) drift.retyped.insert(column.name);
    const bool may_be_converted = old->native_type != column.native_type && after.storage_version.empty();
    drift.changes_rows |=
        old->type != column.type || old->source_name != column.source_name || may_be_converted || old < last_kept;
    last_kept = old;
  }

  int64_t dropped = 0;
  for (const Outline::Column& column : before.columns) {
    if (std::ranges::contains(after.columns, column.name, &Outline::Column::name)) continue;
    after.dropped.insert(column.name);
    if (!column.type.empty()) after.dropped_types[column.name] = column.type;
    ++dropped;
  }
  const bool hides_drops = after.dropped_columns >= 0 && after.dropped_columns - before.dropped_columns != dropped;
  const bool is_rewritten =
      before.storage_version != after.storage_version && before.columns_version != after.columns_version;
  drift.changes_rows |= drift.is_rekeyed || before.identity != after.identity || (has_added && dropped > 0) ||
                        hides_drops || is_rewritten;
  drift.changes_target = has_added || drift.is_rekeyed || !drift.retyped.empty();
  return drift;
}

}  // namespace freshet::jobs::replication

// Rows that were taken in, and became no row of their own: superseded, duplicates or deletes.
import type { Counts } from "../../api/types.ts";

const mergedCounts = ["rows_superseded", "rows_deduplicated", "deletes_applied"] as const;

/** Over a row of `system.audit.runs`. */
export const mergedSql = mergedCounts.join(" + ");

export function mergedOf(counts: Counts): number {
  return mergedCounts.reduce((sum, name) => sum + counts[name], 0);
}

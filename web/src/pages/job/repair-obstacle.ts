import { useJobs, useResource } from "../../api/queries.ts";
import type { TableDetails } from "../../api/types.ts";
import { isTableName } from "../../sql/quoting.ts";

/** Why the server would refuse to replay or undo any run of the job, where that can be told beforehand. */
export function useRepairObstacle(jobName: string | undefined): string | undefined {
  const { target = "", is_view } = useJobs().data?.jobs.find(({ job_name }) => job_name === jobName) ?? {};
  const table = useResource<TableDetails>(`tables/${encodeURIComponent(target)}`, {}, { enabled: isTableName(target) });
  if (is_view) return "A view follows its table. Repair the job that loads that.";
  if (table.data?.format !== "hudi") return undefined;
  return "The job writes a Hudi table, which lacks the system columns that a replay or an undo needs.";
}

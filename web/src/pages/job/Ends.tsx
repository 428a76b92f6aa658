import { Fragment, type ReactNode } from "react";
import type { Lineage } from "../../api/lineage.ts";
import type { Job } from "../../api/types.ts";
import { Dataset } from "../../ui/values.tsx";

interface EndsProps {
  job: Job;
  end: "source" | "target";
  /** Until it has loaded, the job's own summary stands in. */
  lineage: Lineage | undefined;
  most: number;
}

/** A job's sources, or its targets. */
export function Ends({ job, end, lineage, most }: EndsProps): ReactNode {
  const edges = lineage?.edges.filter(({ job_name }) => job_name === job.job_name) ?? [job];
  const names = [...new Set(edges.map((edge) => edge[end]))];
  return (
    <>
      {names.slice(0, most).map((name, index) => (
        <Fragment key={name}>
          {index > 0 && " + "}
          <Dataset name={name} />
        </Fragment>
      ))}
      {names.length > most && (
        <span className="muted" title={names.slice(most).join("\n")}>
          {" "}
          + {names.length - most} more
        </span>
      )}
    </>
  );
}

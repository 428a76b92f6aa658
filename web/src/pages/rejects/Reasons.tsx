import type { ReactNode } from "react";
import { pace, useRows } from "../../api/queries.ts";
import { formatCount } from "../../format.ts";
import { quoteText } from "../../sql/quoting.ts";
import { DataTable } from "../../ui/DataTable.tsx";
import { Loaded } from "../../ui/feedback.tsx";
import { Ago } from "../../ui/values.tsx";

interface Reason {
  reason: string;
  records: number;
  last_seen: string;
}

/** The commonest reasons among a job's open rejects, of which there are `records`. */
export function Reasons({ job, records }: { job: string; records: number }): ReactNode {
  const query = useRows<Reason>(
    `SELECT reason, count(*) AS records, max(started_at) AS last_seen FROM system.audit.rejects
     WHERE job_name = ${quoteText(job)} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5`,
    // The query reads every reject.
    { refetchInterval: records < 100_000 ? pace.steady : pace.slow },
  );
  return (
    <Loaded query={query}>
      {(reasons) => (
        <DataTable
          label="Commonest reasons"
          rows={reasons}
          columns={[
            { title: "Commonest reasons", kind: "prose", cell: (row) => row.reason },
            { title: "Share", cell: (row) => <progress aria-label="Share" value={row.records} max={records} /> },
            { title: "Records", kind: "number", cell: (row) => formatCount(row.records) },
            { title: "Last seen", kind: "number", cell: (row) => <Ago time={row.last_seen} /> },
          ]}
        />
      )}
    </Loaded>
  );
}

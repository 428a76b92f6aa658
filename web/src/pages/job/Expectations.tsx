import { ListChecks } from "lucide-react";
import type { ReactNode } from "react";
import { useCanChange } from "../../api/context.ts";
import { pace, useRows } from "../../api/queries.ts";
import type { Job } from "../../api/types.ts";
import { formatCount } from "../../format.ts";
import { quoteName, quoteText } from "../../sql/quoting.ts";
import { DataTable } from "../../ui/DataTable.tsx";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Ago, Badge, Score } from "../../ui/values.tsx";
import { openInWorksheet } from "../worksheet/sheets.ts";

interface Expectation {
  expectation_name: string;
  expectation: string;
  action: string;
  records_checked: number;
  triggered_count: number;
  last_checked_at: string | null;
}

export function Expectations({ job }: { job: Job }): ReactNode {
  const canAdd = useCanChange() && !job.is_view;
  const query = useRows<Expectation>(
    `SELECT * FROM system.monitoring.expectations WHERE job_name = ${quoteText(job.job_name)}`,
    { refetchInterval: pace.steady },
  );
  const template = `ALTER JOB ${quoteName(job.job_name)}\n  ADD EXPECTATION has_id EXPECT id IS NOT NULL ON VIOLATION WARN;\n`;
  const addButton = canAdd && (
    <button className="button" onClick={() => openInWorksheet("Expectation", template)}>
      Write one in the worksheet
    </button>
  );
  return (
    <Loaded query={query}>
      {(expectations) => (
        <DataTable
          label="Expectations"
          rows={expectations}
          empty={
            <Empty icon={ListChecks} title="No expectations" actions={addButton}>
              An expectation is a condition on each record. One that violates it is counted, dropped or rejected, or
              stops the run.
            </Empty>
          }
          columns={[
            { title: "Name", cell: (row) => <span className="name">{row.expectation_name}</span> },
            { title: "Condition", kind: "prose", cell: (row) => <code>{row.expectation}</code> },
            { title: "On violation", cell: (row) => <Badge label={row.action} /> },
            { title: "Checked", kind: "number", cell: (row) => formatCount(row.records_checked) },
            { title: "Violations", kind: "number", cell: (row) => formatCount(row.triggered_count) },
            {
              title: "Met by",
              kind: "number",
              cell: (row) => (
                <Score score={row.records_checked ? 1 - row.triggered_count / row.records_checked : null} />
              ),
            },
            { title: "Last checked", kind: "number", cell: (row) => <Ago time={row.last_checked_at} /> },
          ]}
        />
      )}
    </Loaded>
  );
}

import { History } from "lucide-react";
import { useState, type ReactNode } from "react";
import { pace, useResource, useRows } from "../../api/queries.ts";
import { runStatuses, type Balance, type Run } from "../../api/types.ts";
import { capitalised, formatCount, formatDuration, formatTime } from "../../format.ts";
import { links } from "../../routes.ts";
import { quoteText } from "../../sql/quoting.ts";
import { Pager } from "../../ui/controls.tsx";
import { DataTable, type Column } from "../../ui/DataTable.tsx";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Select } from "../../ui/fields.tsx";
import { Badge, Dataset } from "../../ui/values.tsx";
import { mergedOf } from "./merged.ts";
import { kindText, secondsTaken, statusBadge } from "./run-status.ts";
import { BalanceSummary } from "./RunBalance.tsx";

const pageSize = 20;
const statusOptions = [["", "Any status"] as const, ...runStatuses.map((name) => [name, capitalised(name)] as const)];

/** What a transformation's query gave, which is what a join or an aggregate must account for. */
const producedColumn: Column<Run> = {
  title: "Produced",
  kind: "number",
  cell: (run) => formatCount(run.rows_produced),
};

const mergedColumn: Column<Run> = { title: "Merged", kind: "number", cell: (run) => formatCount(mergedOf(run)) };

const targetColumn: Column<Run> = { title: "Target", cell: (run) => <Dataset name={run.target} /> };

function useVerdicts(runs: readonly Run[]): Map<string, boolean> {
  const ended = runs.filter(({ status }) => status !== "running").map(({ run_id }) => quoteText(run_id));
  const { data } = useRows<Pick<Balance, "run_id" | "passed">>(
    `SELECT run_id, bool_and(passed) AS passed FROM system.audit.balances
     WHERE run_id IN (${ended.join(", ")}) AND kind = 'rows' GROUP BY 1`,
    { enabled: ended.length > 0, keepsPrevious: true },
  );
  return new Map(data?.map(({ run_id, passed }) => [run_id, passed]));
}

export function Runs({ job }: { job: string }): ReactNode {
  const [status, setStatus] = useState("");
  const [offset, setOffset] = useState(0);
  const query = useResource<{ runs: Run[]; has_more: boolean }>(
    "runs",
    { job, status: status || undefined, limit: pageSize, offset },
    // Older pages hold still while they are read.
    { refetchInterval: offset === 0 ? pace.live : undefined, keepsPrevious: true },
  );
  const verdicts = useVerdicts(query.data?.runs ?? []);
  return (
    <>
      <div className="toolbar row">
        <span className="muted">
          A run commits only if each row that it took is written, filtered, rejected or merged.
        </span>
        <Select
          aria-label="Status"
          value={status}
          options={statusOptions}
          onChange={(chosen) => {
            setStatus(chosen);
            setOffset(0);
          }}
        />
      </div>
      <Loaded query={query}>
        {({ runs, has_more }) => (
          <>
            <DataTable
              label="Runs"
              rows={runs}
              rowKey={(run) => run.run_id}
              empty={
                <Empty icon={History} title={status ? `No ${status} runs` : "No runs yet"}>
                  A job makes a run each time that it finds something new.
                </Empty>
              }
              columns={[
                {
                  title: "Started (UTC)",
                  cell: (run) => (
                    <a className="name" href={links.job(job, run.run_id)}>
                      {formatTime(run.started_at)}
                    </a>
                  ),
                },
                { title: "Status", cell: (run) => <Badge {...statusBadge(run.status)} /> },
                { title: "Kind", cell: kindText },
                ...(new Set(runs.map((run) => run.target)).size > 1 ? [targetColumn] : []),
                { title: "Took", kind: "number", cell: (run) => formatDuration(secondsTaken(run)) },
                { title: "Read", kind: "number", cell: (run) => formatCount(run.rows_read) },
                ...(runs.some((run) => run.rows_produced > 0) ? [producedColumn] : []),
                { title: "Written", kind: "number", cell: (run) => formatCount(run.rows_written) },
                ...(runs.some((run) => mergedOf(run) > 0) ? [mergedColumn] : []),
                { title: "Filtered", kind: "number", cell: (run) => formatCount(run.rows_filtered) },
                { title: "Rejected", kind: "number", cell: (run) => formatCount(run.rows_rejected) },
                { title: "Balance", cell: (run) => <BalanceSummary run={run} passed={verdicts.get(run.run_id)} /> },
              ]}
            />
            <Pager offset={offset} pageSize={pageSize} shown={runs.length} hasMore={has_more} onChange={setOffset} />
          </>
        )}
      </Loaded>
    </>
  );
}

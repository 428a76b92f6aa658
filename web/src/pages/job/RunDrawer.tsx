import { Inbox, RotateCw, Stethoscope, Undo2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useCanChange } from "../../api/context.ts";
import { pace, useResource } from "../../api/queries.ts";
import type { Run, RunDetails } from "../../api/types.ts";
import { capitalised, formatBytes, formatCount, formatDuration, formatScore, formatTime } from "../../format.ts";
import { links } from "../../routes.ts";
import { quoteText } from "../../sql/quoting.ts";
import { DataTable } from "../../ui/DataTable.tsx";
import { Dialog } from "../../ui/Dialog.tsx";
import { Callout, Loaded } from "../../ui/feedback.tsx";
import { Card, Facts } from "../../ui/layout.tsx";
import { Badge, Dataset, Position, Tail } from "../../ui/values.tsx";
import { openInWorksheet } from "../worksheet/sheets.ts";
import { Findings } from "./Findings.tsx";
import { useRepairObstacle } from "./repair-obstacle.ts";
import { kindText, secondsTaken, statusBadge } from "./run-status.ts";
import { BalanceEquation } from "./RunBalance.tsx";

function RunFacts({ run }: { run: Run }): ReactNode {
  const runLink = (id: string | null): ReactNode => id && <a href={links.job(run.job_name, id)}>{id}</a>;
  const ifAny = (count: number): ReactNode => (count > 0 ? formatCount(count) : null);
  return (
    <Facts
      facts={{
        Status: <Badge {...statusBadge(run.status)} />,
        Id: <code>{run.run_id}</code>,
        Kind: kindText(run),
        Started: `${formatTime(run.started_at)} UTC, by ${run.started_by}`,
        Took: formatDuration(secondsTaken(run)),
        Source: <Dataset name={run.source} />,
        Target: run.target,
        Cluster: run.cluster,
        Quality:
          run.quality_after === null ? null : `${formatScore(run.quality_before)} → ${formatScore(run.quality_after)}`,
        Repairs: runLink(run.replay_of),
        "Rejects retried by": runLink(run.retried_by),
        "Rows replaced or deleted": ifAny(run.rows_removed),
        "Rows restored": ifAny(run.rows_restored),
        "Late rows": ifAny(run.rows_late),
        "Rows that a join missed": ifAny(run.rows_unmatched),
        "Failed casts": ifAny(run.failed_casts),
      }}
    />
  );
}

function Remedies({ run }: { run: Run }): ReactNode {
  const canChange = useCanChange();
  const [isDiagnosing, setDiagnosing] = useState(false);
  const id = quoteText(run.run_id);
  const obstacle = useRepairObstacle(run.job_name);
  const stands = run.status === "committed";
  return (
    <>
      <div className="row">
        {stands && run.rows_rejected > 0 && run.retried_by === null && (
          <a className="button" href={links.rejects(run.job_name, run.run_id)}>
            <Inbox /> See its rejects
          </a>
        )}
        {canChange && run.status !== "running" && (
          <>
            <button className="button" onClick={() => setDiagnosing(true)}>
              <Stethoscope /> Diagnose
            </button>
            <button
              className="button"
              disabled={obstacle !== undefined}
              onClick={() => openInWorksheet("Replay", `REPLAY RUN ${id} CASCADE;\n`)}
            >
              <RotateCw /> Replay in the worksheet
            </button>
          </>
        )}
        {canChange && stands && (
          <button
            className="button"
            disabled={obstacle !== undefined}
            onClick={() => openInWorksheet("Undo", `UNDO RUN ${id} CASCADE;\n`)}
          >
            <Undo2 /> Undo in the worksheet
          </button>
        )}
      </div>
      {canChange && obstacle && <p className="muted">{obstacle}</p>}
      {isDiagnosing && <Findings statement={`DIAGNOSE RUN ${id}`} activity="Diagnosing…" />}
    </>
  );
}

function Details({ run, balances, tasks, errors, has_more }: RunDetails): ReactNode {
  const rowBalance = balances.find(({ kind }) => kind === "rows");
  return (
    <>
      {run.error && <Callout tone="bad">{run.error}</Callout>}
      <RunFacts run={run} />
      <Remedies run={run} />
      {balances.length > 0 && (
        <Card title="Balance">
          {/* The counts of a run that did not commit are all zero. */}
          {rowBalance && !["failed", "abandoned"].includes(run.status) && (
            <BalanceEquation run={run} balance={rowBalance} />
          )}
          <DataTable
            label="Comparisons"
            rows={balances}
            columns={[
              {
                title: "Comparison",
                cell: ({ kind, name }) => (kind === "rows" ? "Row counts" : `${capitalised(kind)} ${name}`),
              },
              {
                title: "Outcome",
                cell: ({ passed }) => <Badge tone={passed ? "good" : "warn"} label={passed ? "Holds" : "Violated"} />,
              },
              { title: "Checked", kind: "number", cell: ({ checked }) => formatCount(checked) },
              { title: "Failed", kind: "number", cell: ({ failed }) => formatCount(failed) },
              {
                title: "Detail",
                kind: "prose",
                cell: ({ detail, expected, actual }) =>
                  detail ?? (actual === null ? expected : `Expected ${expected ?? "nothing"}, found ${actual}`),
              },
            ]}
          />
        </Card>
      )}
      {tasks.length > 0 && (
        <Card title="Tasks">
          <DataTable
            label="Tasks"
            rows={tasks}
            columns={[
              { title: "Input", cell: ({ name }) => <Tail text={name} /> },
              { title: "Status", cell: ({ status }) => <Badge {...statusBadge(status)} /> },
              { title: "Size", kind: "number", sortBy: (task) => task.bytes, cell: (task) => formatBytes(task.bytes) },
              { title: "Read", kind: "number", cell: (task) => formatCount(task.rows_read) },
              { title: "Written", kind: "number", cell: (task) => formatCount(task.rows_written) },
              { title: "Rejected", kind: "number", cell: (task) => formatCount(task.rows_rejected) },
            ]}
          />
        </Card>
      )}
      {errors.length > 0 && (
        <Card title="Errors" note="These did not stop the run.">
          <DataTable
            label="Errors"
            rows={errors}
            columns={[
              { title: "Kind", cell: ({ kind }) => capitalised(kind) },
              { title: "Subject", cell: ({ subject }) => subject && <Position text={subject} /> },
              { title: "Message", kind: "prose", cell: ({ message }) => message },
              { title: "Records", kind: "number", cell: ({ records }) => formatCount(records) },
            ]}
          />
        </Card>
      )}
      {has_more && <p className="muted">Long lists are cut short here. The tables of system.audit have every row.</p>}
    </>
  );
}

export function RunDrawer({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const query = useResource<RunDetails>(`runs/${encodeURIComponent(id)}`, {}, { refetchInterval: pace.steady });
  return (
    <Dialog title={query.data ? `Run of ${query.data.run.job_name}` : "Run"} isDrawer onClose={onClose}>
      <Loaded query={query}>{(details) => <Details {...details} />}</Loaded>
    </Dialog>
  );
}

import type { ReactNode } from "react";
import { useLineage } from "../../api/lineage.ts";
import { useFailingChecks, useJobs, useOpenRejects, useTableHealth } from "../../api/queries.ts";
import type { Job, TableHealth } from "../../api/types.ts";
import { countOf, formatCount, formatDuration, formatScore } from "../../format.ts";
import { healthOf, needsAttention, type Health } from "../../health.ts";
import { links } from "../../routes.ts";
import { DataTable } from "../../ui/DataTable.tsx";
import { Callout, Loaded } from "../../ui/feedback.tsx";
import { Card, Page, Stat, Stats } from "../../ui/layout.tsx";
import { Ago, Badge } from "../../ui/values.tsx";
import { NewJobButton, NoJobs } from "../job/NoJobs.tsx";
import { GraphView } from "./GraphView.tsx";

function Overview({ jobs, tables }: { jobs: readonly Job[]; tables: readonly TableHealth[] }): ReactNode {
  const rejects = useOpenRejects().data;
  const rejected = rejects?.reduce((sum, { records }) => sum + records, 0);
  const troubled = jobs.filter(needsAttention).length;
  const paused = jobs.filter(({ state }) => state === "paused").length;
  const [slowest] = jobs.toSorted((a, b) => (b.lag_seconds ?? -1) - (a.lag_seconds ?? -1));
  const scores = tables.flatMap(({ score }) => score ?? []);
  const total = (count: "rows_written" | "runs"): number => jobs.reduce((sum, job) => sum + job[count], 0);
  const exceptions = [troubled ? `${troubled} in trouble` : [], paused ? `${paused} paused` : []].flat().join(", ");
  return (
    <Stats>
      <Stat label="Healthy jobs" note={exceptions || "All is well"}>
        {jobs.length - troubled - paused} of {jobs.length}
      </Stat>
      <Stat label="Greatest lag" note={slowest?.lag_seconds ? slowest.job_name : "No backlog is known"}>
        {formatDuration(slowest?.lag_seconds)}
      </Stat>
      <Stat label="Rows written" note={`In ${countOf(total("runs"), "run")}`}>
        {formatCount(total("rows_written"))}
      </Stat>
      <Stat
        label="Open rejects"
        tone={rejected ? "warn" : undefined}
        note={rejects?.length ? `From ${countOf(rejects.length, "job")}` : "Nothing to replay"}
      >
        <a href={links.rejects()}>{formatCount(rejected)}</a>
      </Stat>
      <Stat label="Quality" note={`The mean of ${countOf(scores.length, "table")}`}>
        {formatScore(scores.length ? scores.reduce((sum, score) => sum + score) / scores.length : null)}
      </Stat>
    </Stats>
  );
}

interface Trouble {
  name: string;
  link: string;
  health: Health;
  problem: string;
  lastCommit: string | null | undefined;
}

function Troubles({ jobs, tables }: { jobs: readonly Job[]; tables: readonly TableHealth[] }): ReactNode {
  const checks = useFailingChecks().data ?? [];
  const troubles = [
    ...jobs.filter(needsAttention).map((job): Trouble => ({
      name: job.job_name,
      link: links.job(job.job_name),
      health: healthOf(job),
      problem: job.last_error ?? `Its lag is ${formatDuration(job.lag_seconds)}.`,
      lastCommit: job.last_commit_at,
    })),
    ...Array.from(new Set(checks.map(({ table_name }) => table_name)), (name): Trouble => ({
      name,
      link: links.table(name),
      health: { label: "Check fails", tone: "bad" },
      problem: checks
        .filter(({ table_name }) => table_name === name)
        .map(({ check_name, detail }) => `${check_name}: ${detail ?? "It does not hold."}`)
        .join(" "),
      lastCommit: tables.find(({ table_name }) => table_name === name)?.last_commit_at,
    })),
  ];
  if (troubles.length === 0) return null;
  return (
    <Card title="Needs attention">
      <DataTable
        label="Jobs and tables that need attention"
        rows={troubles}
        rowKey={({ link }) => link}
        columns={[
          {
            title: "Job or table",
            cell: ({ name, link }) => (
              <a className="name" href={link}>
                {name}
              </a>
            ),
          },
          { title: "State", cell: ({ health }) => <Badge {...health} /> },
          { title: "Problem", kind: "prose", cell: ({ problem }) => problem },
          { title: "Last commit", kind: "number", cell: ({ lastCommit }) => <Ago time={lastCommit} /> },
        ]}
      />
    </Card>
  );
}

function Pipeline({ jobs }: { jobs: readonly Job[] }): ReactNode {
  const tables = useTableHealth().data ?? [];
  const lineage = useLineage(jobs);
  return (
    <>
      <Overview jobs={jobs} tables={tables} />
      <Loaded query={lineage}>
        {({ edges, has_more }) => (
          <>
            {has_more && <Callout tone="warn">The pipeline has more edges than are drawn here.</Callout>}
            <GraphView lineage={edges} jobs={jobs} tables={tables} />
          </>
        )}
      </Loaded>
      <Troubles jobs={jobs} tables={tables} />
    </>
  );
}

export function PipelinePage(): ReactNode {
  const jobs = useJobs();
  return (
    <Page
      title="Pipeline"
      summary="Where your data comes from, where it goes, and how it is doing now."
      actions={jobs.data?.jobs.length ? <NewJobButton /> : null}
    >
      <Loaded query={jobs}>{(data) => (data.jobs.length === 0 ? <NoJobs /> : <Pipeline jobs={data.jobs} />)}</Loaded>
    </Page>
  );
}

import { SearchX } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useLineage } from "../../api/lineage.ts";
import { useJobs, useOpenRejects } from "../../api/queries.ts";
import type { Job } from "../../api/types.ts";
import { countOf, formatCount } from "../../format.ts";
import { healthOf, lagText } from "../../health.ts";
import { links } from "../../routes.ts";
import { matchesSearch, SearchBox } from "../../ui/controls.tsx";
import { DataTable } from "../../ui/DataTable.tsx";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/layout.tsx";
import { Ago, Badge, Tail } from "../../ui/values.tsx";
import { Ends } from "./Ends.tsx";
import { NewJobButton, NoJobs } from "./NoJobs.tsx";

function JobList({ jobs }: { jobs: readonly Job[] }): ReactNode {
  const [search, setSearch] = useState("");
  const lineage = useLineage(jobs).data;
  const rejects = new Map(useOpenRejects().data?.map(({ job_name, records }) => [job_name, records]));
  return (
    <Card
      title={countOf(jobs.length, "job")}
      actions={<SearchBox label="Filter jobs" value={search} onChange={setSearch} />}
    >
      <DataTable
        label="Jobs"
        rows={jobs.filter((job) => matchesSearch(search, job.job_name, job.target, healthOf(job).label))}
        rowKey={(job) => job.job_name}
        empty={
          <Empty icon={SearchX} title="No job matches">
            The filter looks at names, states and targets.
          </Empty>
        }
        columns={[
          {
            title: "Job",
            sortBy: (job) => job.job_name,
            cell: (job) => (
              <a className="name" href={links.job(job.job_name)}>
                <Tail text={job.job_name} />
              </a>
            ),
          },
          { title: "State", sortBy: (job) => healthOf(job).label, cell: (job) => <Badge {...healthOf(job)} /> },
          { title: "Source", cell: (job) => <Ends job={job} end="source" lineage={lineage} most={1} /> },
          {
            title: "Target",
            sortBy: (job) => job.target,
            cell: (job) => <Ends job={job} end="target" lineage={lineage} most={1} />,
          },
          { title: "Lag", kind: "number", sortBy: (job) => job.lag_seconds, cell: lagText },
          {
            title: "Rows written",
            kind: "number",
            sortBy: (job) => job.rows_written,
            cell: (job) => formatCount(job.rows_written),
          },
          {
            title: "Rejects",
            kind: "number",
            sortBy: (job) => rejects.get(job.job_name),
            cell: ({ job_name }) =>
              rejects.has(job_name) ? <a href={links.rejects(job_name)}>{formatCount(rejects.get(job_name))}</a> : 0,
          },
          {
            title: "Last commit",
            kind: "number",
            sortBy: (job) => job.last_commit_at,
            cell: (job) => <Ago time={job.last_commit_at} />,
          },
        ]}
      />
    </Card>
  );
}

export function JobsPage(): ReactNode {
  const jobs = useJobs();
  return (
    <Page
      title="Jobs"
      summary="Everything that loads, transforms or keeps a view."
      actions={jobs.data?.jobs.length ? <NewJobButton /> : null}
    >
      <Loaded query={jobs}>{(data) => (data.jobs.length === 0 ? <NoJobs /> : <JobList jobs={data.jobs} />)}</Loaded>
    </Page>
  );
}

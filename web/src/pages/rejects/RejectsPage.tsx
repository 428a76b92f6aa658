import { CircleCheck, RotateCw } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useCanChange } from "../../api/context.ts";
import { useJobs, useOpenRejects, type OpenRejects } from "../../api/queries.ts";
import { countOf, formatCount } from "../../format.ts";
import { links } from "../../routes.ts";
import { Callout, Empty, Loaded } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/layout.tsx";
import { EditJobButton } from "../job/EditJobButton.tsx";
import { useRepairObstacle } from "../job/repair-obstacle.ts";
import { Reasons } from "./Reasons.tsx";
import { RejectList } from "./RejectList.tsx";
import { ReplayDialog } from "./ReplayDialog.tsx";
import "./rejects.css";

function JobPicker({ jobs, chosen }: { jobs: readonly OpenRejects[]; chosen: string }): ReactNode {
  return (
    <nav className="row job-picker" aria-label="Jobs with rejects">
      {jobs.map(({ job_name, records }) => (
        <a key={job_name} className="button" href={links.rejects(job_name)} aria-current={job_name === chosen}>
          <span className="clipped">{job_name}</span> <span className="badge warn">{formatCount(records)}</span>
        </a>
      ))}
    </nav>
  );
}

export function RejectsPage({ job, run }: { job: string | undefined; run: string | undefined }): ReactNode {
  const canChange = useCanChange();
  const query = useOpenRejects();
  const jobs = useJobs().data?.jobs;
  // It is kept here, so that the outcome stays in view when a replay leaves the job with no rejects.
  const [replaying, setReplaying] = useState<string>();
  const chosen = job === undefined ? query.data?.[0] : query.data?.find(({ job_name }) => job_name === job);
  const obstacle = useRepairObstacle(chosen?.job_name);

  function renderJob({ job_name: name, records }: OpenRejects): ReactNode {
    const exists = jobs?.some(({ job_name }) => job_name === name);
    const actions = canChange && exists && (
      <>
        <EditJobButton job={name} />
        <button className="button primary" disabled={obstacle !== undefined} onClick={() => setReplaying(name)}>
          <RotateCw /> Replay rejects
        </button>
      </>
    );
    const note = exists ? <a href={links.job(name)}>Go to the job</a> : "The job has been dropped.";
    return (
      <>
        {obstacle && (
          <Callout tone="neutral" title="These rejects cannot be replayed">
            {obstacle}
          </Callout>
        )}
        <Card title={`${countOf(records, "reject")} of ${name}`} note={note} actions={actions}>
          <Reasons job={name} records={records} />
        </Card>
        {run && (
          <Callout tone="accent">
            Only the records of run {run} are listed. <a href={links.rejects(name)}>List all</a>
          </Callout>
        )}
        <RejectList key={`${name} ${run ?? ""}`} job={name} run={run} />
      </>
    );
  }

  return (
    <Page title="Rejects" summary="Records that could not be loaded. Fix the cause, then replay them.">
      <Loaded query={query}>
        {(open) => (
          <>
            {open.length > 0 && <JobPicker jobs={open} chosen={chosen?.job_name ?? ""} />}
            {chosen ? (
              renderJob(chosen)
            ) : (
              <div className="card card-body">
                <Empty icon={CircleCheck} title={job === undefined ? "No rejects" : `${job} has no rejects`}>
                  A record that cannot be read, does not fit its column or violates an expectation is kept here with the
                  reason, while its neighbours load.
                </Empty>
              </div>
            )}
          </>
        )}
      </Loaded>
      {replaying !== undefined && <ReplayDialog job={replaying} onClose={() => setReplaying(undefined)} />}
    </Page>
  );
}

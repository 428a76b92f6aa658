import { useMutation, useQueryClient } from "@tanstack/react-query";
import { ArrowRight, Pause, Play, SearchX, ShieldCheck } from "lucide-react";
import { useState, type ReactNode } from "react";
import { isNotFound } from "../../api/client.ts";
import { useCanChange, useClient } from "../../api/context.ts";
import { useLineage } from "../../api/lineage.ts";
import { pace, useOpenRejects, useResource } from "../../api/queries.ts";
import type { Job } from "../../api/types.ts";
import { SqlText } from "../../editor/SqlText.tsx";
import { countOf, formatBytes, formatCount, formatDuration } from "../../format.ts";
import { healthOf } from "../../health.ts";
import { links, navigate } from "../../routes.ts";
import { quoteName } from "../../sql/quoting.ts";
import { Dialog } from "../../ui/Dialog.tsx";
import { Callout, Empty, Loaded } from "../../ui/feedback.tsx";
import { Page, Stat, Stats } from "../../ui/layout.tsx";
import { Tabs } from "../../ui/Tabs.tsx";
import { toast } from "../../ui/Toasts.tsx";
import { Ago, Badge, messagesOf } from "../../ui/values.tsx";
import { EditJobButton } from "./EditJobButton.tsx";
import { Ends } from "./Ends.tsx";
import { Expectations } from "./Expectations.tsx";
import { Findings } from "./Findings.tsx";
import { mergedOf } from "./merged.ts";
import { RunDrawer } from "./RunDrawer.tsx";
import { Runs } from "./Runs.tsx";
import { Throughput } from "./Throughput.tsx";

function Actions({ job }: { job: Job }): ReactNode {
  const client = useClient();
  const queries = useQueryClient();
  const [isVerifying, setVerifying] = useState(false);
  const isPaused = job.state === "paused";
  const toggle = useMutation({
    mutationFn: () => client.actOnJob(job.job_name, isPaused ? "resume" : "pause"),
    onSuccess: (results) => toast("good", messagesOf(results)),
    onError: (error) => toast("bad", error.message),
    onSettled: () => queries.invalidateQueries(),
  });
  return (
    <>
      {!job.is_view && (
        <>
          <EditJobButton job={job.job_name} />
          <button className="button" onClick={() => setVerifying(true)}>
            <ShieldCheck /> Verify
          </button>
        </>
      )}
      <button
        className={isPaused ? "button primary" : "button"}
        aria-disabled={toggle.isPending}
        onClick={() => toggle.isPending || toggle.mutate()}
      >
        {isPaused ? <Play /> : <Pause />} {isPaused ? "Resume" : "Pause"}
      </button>
      {isVerifying && (
        <Dialog title={`Verify ${job.job_name}`} onClose={() => setVerifying(false)}>
          <Findings statement={`VERIFY JOB ${quoteName(job.job_name)}`} activity="Reading source and target again…" />
        </Dialog>
      )}
    </>
  );
}

function Flow({ job }: { job: Job }): ReactNode {
  const lineage = useLineage([job]).data;
  return (
    <>
      <Ends job={job} end="source" lineage={lineage} most={2} />
      <ArrowRight aria-label="to" />
      <Ends job={job} end="target" lineage={lineage} most={2} />
    </>
  );
}

function Totals({ job }: { job: Job }): ReactNode {
  const rejects = useOpenRejects().data;
  const rejected = rejects && (rejects.find(({ job_name }) => job_name === job.job_name)?.records ?? 0);
  const merged = mergedOf(job);
  const filtered = `${formatCount(job.rows_filtered)} filtered`;
  const lastLook = job.last_polled_at && (
    <>
      Last looked <Ago time={job.last_polled_at} />
    </>
  );
  return (
    <Stats>
      <Stat label="Lag" note={job.lag_records ? `${countOf(job.lag_records, "message")} left` : lastLook}>
        {formatDuration(job.lag_seconds)}
      </Stat>
      <Stat label="Last commit" note={`${countOf(job.runs, "run")} committed`}>
        <Ago time={job.last_commit_at} />
      </Stat>
      <Stat label="Rows read" note={job.bytes_read > 0 && formatBytes(job.bytes_read)}>
        {formatCount(job.rows_read)}
      </Stat>
      <Stat label="Rows written" note={merged > 0 ? `${formatCount(merged)} merged, ${filtered}` : `${filtered} out`}>
        {formatCount(job.rows_written)}
      </Stat>
      <Stat
        label="Open rejects"
        tone={rejected ? "warn" : undefined}
        note={rejected ? <a href={links.rejects(job.job_name)}>Inspect them</a> : "Nothing to replay"}
      >
        {formatCount(rejected)}
      </Stat>
    </Stats>
  );
}

const problemTitles: Partial<Record<Job["state"], string>> = {
  failing: "The last turn failed. The job keeps trying.",
  waiting: "A service is out of reach. The job goes on when it is back.",
};

export function JobPage({ name, openRun }: { name: string; openRun: string | undefined }): ReactNode {
  const canChange = useCanChange();
  const path = `jobs/${encodeURIComponent(name)}`;
  const query = useResource<Job & { definition: string }>(path, {}, { refetchInterval: pace.live });
  const parent = { label: "Jobs", link: links.jobs };
  const drawer = openRun && <RunDrawer key={openRun} id={openRun} onClose={() => navigate(links.job(name))} />;

  if (isNotFound(query.error)) {
    return (
      <Page title={name} parent={parent}>
        <div className="card">
          <Empty icon={SearchX} title="There is no job of this name">
            If it was dropped, its runs are still in the audit, and are listed here.
          </Empty>
        </div>
        <Tabs label="History" panels={{ Runs: <Runs job={name} /> }} />
        {drawer}
      </Page>
    );
  }

  const job = query.data;
  return (
    <Page
      title={name}
      parent={parent}
      badges={job && <Badge {...healthOf(job)} />}
      actions={job && canChange && <Actions job={job} />}
      summary={job && <Flow job={job} />}
    >
      <Loaded query={query}>
        {(job) => (
          <>
            {job.last_error && (
              <Callout tone={job.state === "failing" ? "bad" : "warn"} title={problemTitles[job.state]}>
                {job.last_error}
              </Callout>
            )}
            {job.progress && <Callout tone="accent">{job.progress}</Callout>}
            <Totals job={job} />
            <Throughput job={job} />
            <Tabs
              label="Details of the job"
              panels={{
                Runs: <Runs job={name} />,
                Expectations: <Expectations job={job} />,
                Definition: (
                  <div className="card-body">
                    <SqlText sql={job.definition} />
                  </div>
                ),
              }}
            />
          </>
        )}
      </Loaded>
      {drawer}
    </Page>
  );
}

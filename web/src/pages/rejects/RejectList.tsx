import { CircleCheck } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useCanChange } from "../../api/context.ts";
import { pace, useResource } from "../../api/queries.ts";
import type { Reject } from "../../api/types.ts";
import { formatTime } from "../../format.ts";
import { links } from "../../routes.ts";
import { CopyButton, Pager } from "../../ui/controls.tsx";
import { DataTable, type Column } from "../../ui/DataTable.tsx";
import { Dialog } from "../../ui/Dialog.tsx";
import { Callout, Empty, Loaded } from "../../ui/feedback.tsx";
import { Card, Facts } from "../../ui/layout.tsx";
import { Dataset, Position } from "../../ui/values.tsx";

const pageSize = 25;

function RejectDrawer({ reject, onClose }: { reject: Reject; onClose: () => void }): ReactNode {
  const { reason, position, target, job_name, run_id, started_at, raw } = reject;
  const whyNoRecord = useCanChange()
    ? "The job keeps no bytes of its rejects. See its option KEEP_RAW_REJECTS."
    : "A read-only token cannot see rejected records.";
  return (
    <Dialog title="Rejected record" isDrawer onClose={onClose}>
      <Callout tone="warn">{reason}</Callout>
      <Facts
        facts={{
          Position: position,
          Target: <Dataset name={target} />,
          Run: <a href={links.job(job_name, run_id)}>{run_id}</a>,
          Rejected: `${formatTime(started_at)} UTC`,
        }}
      />
      <Card title="Record" actions={raw && <CopyButton text={raw} label="Copy the record" />}>
        <div className="card-body">
          {raw == null ? <p className="muted">{whyNoRecord}</p> : <pre className="code-block">{raw}</pre>}
        </div>
      </Card>
    </Dialog>
  );
}

export function RejectList({ job, run }: { job: string; run: string | undefined }): ReactNode {
  const canSeeRecords = useCanChange();
  const [offset, setOffset] = useState(0);
  const [inspected, setInspected] = useState<Reject>();
  const query = useResource<{ rejects: Reject[]; has_more: boolean }>(
    "rejects",
    { job, run, limit: pageSize, offset },
    { refetchInterval: offset === 0 ? pace.steady : undefined, keepsPrevious: true },
  );
  const recordColumn: Column<Reject> = {
    title: "Record",
    cell: ({ raw }) => <code className="record clipped">{raw?.slice(0, 200)}</code>,
  };
  return (
    <Card title="Records">
      <Loaded query={query}>
        {({ rejects, has_more }) => (
          <>
            <DataTable
              label="Rejected records"
              rows={rejects}
              empty={<Empty icon={CircleCheck} title="No rejects are left here" />}
              columns={[
                {
                  title: "Position",
                  cell: (reject) => (
                    <button className="text-button" onClick={() => setInspected(reject)}>
                      <Position text={reject.position} />
                    </button>
                  ),
                },
                { title: "Reason", kind: "prose", cell: (reject) => reject.reason },
                ...(canSeeRecords ? [recordColumn] : []),
                { title: "Rejected (UTC)", kind: "number", cell: (reject) => formatTime(reject.started_at) },
              ]}
            />
            <Pager offset={offset} pageSize={pageSize} shown={rejects.length} hasMore={has_more} onChange={setOffset} />
          </>
        )}
      </Loaded>
      {inspected && <RejectDrawer reject={inspected} onClose={() => setInspected(undefined)} />}
    </Card>
  );
}

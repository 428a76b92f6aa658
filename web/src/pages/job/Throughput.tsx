import { ChartColumn } from "lucide-react";
import type { ReactNode } from "react";
import { pace, useRows } from "../../api/queries.ts";
import type { Job } from "../../api/types.ts";
import { countOf, formatCount, formatShortCount } from "../../format.ts";
import { quoteText } from "../../sql/quoting.ts";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Card } from "../../ui/layout.tsx";
import { useTimeRange } from "../../ui/time-range.tsx";
import { TimeChart, type ChartStyle } from "../../ui/TimeChart.tsx";
import { mergedSql } from "./merged.ts";

interface Bucket {
  start: number;
  merged: number;
  rejected: number;
  filtered: number;
  written: number;
}

const chartStyle: ChartStyle = {
  shape: "stacked bars",
  series: [
    { label: "Rejected", colour: "amber" },
    { label: "Filtered", colour: "line-strong" },
    { label: "Written", colour: "teal" },
  ],
  formatValue: formatCount,
  formatTick: (rows) => (Number.isInteger(rows) ? formatShortCount(rows) : ""),
  range: (_min, max) => [0, Math.max(4, max * 1.1)],
};

const mergingStyle: ChartStyle = {
  ...chartStyle,
  series: [{ label: "Merged", colour: "violet" }, ...chartStyle.series],
};

export function Throughput({ job }: { job: Job }): ReactNode {
  const range = useTimeRange(job.last_commit_at);
  const query = useRows<Bucket>(
    `SELECT ${range.bucketSql("started_at")} AS start, sum(rows_rejected)::bigint AS rejected,
       sum(rows_filtered)::bigint AS filtered, sum(rows_written)::bigint AS written,
       sum(${mergedSql})::bigint AS merged
     FROM system.audit.runs
     WHERE job_name = ${quoteText(job.job_name)} AND started_at >= ${range.startSql} AND status = 'committed' GROUP BY 1`,
    { refetchInterval: pace.steady, keepsPrevious: true },
  );
  const written = query.data?.reduce((sum, bucket) => sum + bucket.written, 0);
  const total = written === undefined ? "" : `${countOf(written, "row")} written in this time`;
  const byStart = new Map(query.data?.map((bucket) => [bucket.start, bucket]));
  const hasMerged = query.data?.some((bucket) => bucket.merged > 0);
  const counts = ["rejected", "filtered", "written"] as const;
  const values = (hasMerged ? (["merged", ...counts] as const) : counts).map((count) =>
    range.buckets.map((start) => byStart.get(start)?.[count] ?? 0),
  );
  if (job.last_commit_at === null) {
    return (
      <Card title="Throughput">
        <Empty icon={ChartColumn} title="Nothing committed yet">
          The chart starts with the job's first commit.
        </Empty>
      </Card>
    );
  }
  return (
    <Card title="Throughput" note={`Rows per ${range.bucketName}${total && ` · ${total}`}`} actions={range.picker}>
      <Loaded query={query}>
        {() => (
          <TimeChart
            label={`Throughput: ${total}`}
            style={hasMerged ? mergingStyle : chartStyle}
            times={range.buckets}
            values={values}
          />
        )}
      </Loaded>
    </Card>
  );
}

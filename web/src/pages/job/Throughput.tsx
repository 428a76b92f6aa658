import type { ReactNode } from "react";
import { pace, useRows } from "../../api/queries.ts";
import type { Job } from "../../api/types.ts";
import { countOf, formatCount, formatShortCount } from "../../format.ts";
import { quoteText } from "../../sql/quoting.ts";
import { Loaded } from "../../ui/feedback.tsx";
import { Card } from "../../ui/layout.tsx";
import { useTimeRange } from "../../ui/time-range.tsx";
import { TimeChart, type ChartStyle } from "../../ui/TimeChart.tsx";

interface Bucket {
  start: number;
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

export function Throughput({ job }: { job: Job }): ReactNode {
  const range = useTimeRange(job.last_commit_at);
  const query = useRows<Bucket>(
    `SELECT ${range.bucketSql("started_at")} AS start, sum(rows_rejected)::bigint AS rejected,
       sum(rows_filtered)::bigint AS filtered, sum(rows_written)::bigint AS written
     FROM system.audit.runs
     WHERE job_name = ${quoteText(job.job_name)} AND started_at >= ${range.startSql} AND status = 'committed' GROUP BY 1`,
    { refetchInterval: pace.steady, keepsPrevious: true },
  );
  const written = query.data?.reduce((sum, bucket) => sum + bucket.written, 0);
  const total = written === undefined ? "" : `${countOf(written, "row")} written in this time`;
  const byStart = new Map(query.data?.map((bucket) => [bucket.start, bucket]));
  const values = (["rejected", "filtered", "written"] as const).map((count) =>
    range.buckets.map((start) => byStart.get(start)?.[count] ?? 0),
  );
  return (
    <Card title="Throughput" note={`Rows per ${range.bucketName}${total && ` · ${total}`}`} actions={range.picker}>
      <Loaded query={query}>
        {() => <TimeChart label={`Throughput: ${total}`} style={chartStyle} times={range.buckets} values={values} />}
      </Loaded>
    </Card>
  );
}

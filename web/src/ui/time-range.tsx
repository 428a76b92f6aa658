// The spans of time that charts can show, each cut into buckets.
import { useState, type ReactNode } from "react";
import { epochSeconds, timeAt } from "../format.ts";
import { quoteText } from "../sql/quoting.ts";
import { Segmented } from "./controls.tsx";
import { useNow } from "./values.tsx";

const ranges = [
  { label: "5 min", seconds: 300, bucket: 5, bucketName: "5 seconds" },
  { label: "1 h", seconds: 3600, bucket: 60, bucketName: "minute" },
  { label: "24 h", seconds: 86_400, bucket: 1200, bucketName: "20 minutes" },
  { label: "7 days", seconds: 604_800, bucket: 10_800, bucketName: "3 hours" },
  { label: "30 days", seconds: 2_592_000, bucket: 43_200, bucketName: "12 hours" },
] as const;

export interface TimeRange {
  bucketName: string;
  /** The start of each bucket, up to the one that holds the present. */
  buckets: number[];
  /** SQL for the start of the first bucket. */
  startSql: string;
  /** SQL for the start of the bucket that a timestamp falls in, in seconds. */
  bucketSql: (column: string) => string;
  picker: ReactNode;
}

/** Until one is picked, the range is the shortest that reaches back to `reach`. */
export function useTimeRange(reach: string | null | undefined): TimeRange {
  const [picked, setPicked] = useState<string>();
  const now = useNow(5000);
  const age = reach ? now - epochSeconds(reach) : 0;
  const fitting = ranges.find(({ label, seconds }) => (picked ? label === picked : age < seconds));
  const { label, seconds, bucket, bucketName } = fitting ?? ranges[4];
  const start = Math.floor(now / bucket) * bucket - seconds;
  const options = ranges.map((range) => ({ value: range.label, label: range.label }));
  return {
    bucketName,
    buckets: Array.from({ length: seconds / bucket + 1 }, (_, index) => start + index * bucket),
    startSql: `TIMESTAMP ${quoteText(timeAt(start))}`,
    bucketSql: (column) => `floor(epoch(${column}) / ${bucket})::bigint * ${bucket}`,
    picker: <Segmented<string> label="Time range" value={label} options={options} onChange={setPicked} />,
  };
}

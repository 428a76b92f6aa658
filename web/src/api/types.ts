// What the HTTP API and the system tables give. Times are UTC text, as in `2026-01-08 06:00:02.123456`.

export interface Failure {
  message: string;
  kind: string;
  /** From 1, within the SQL that was sent. Columns count code points. */
  line?: number;
  column?: number;
}

export interface Server {
  version: string;
  token: { name: string; is_read_only: boolean };
  working_folder: string | null;
}

export interface ResultColumn {
  name: string;
  type: string;
  is_numeric: boolean;
}

export interface StatementResult {
  line: number;
  column: number;
  message: string | null;
  differences: string[];
  notices: string[];
  changed: boolean;
  columns?: ResultColumn[];
  rows?: unknown[][];
  is_truncated?: boolean;
}

export interface ScriptOutcome {
  /** Of the statements that ran before any error. */
  results: StatementResult[];
  error: Failure | null;
}

export interface Counts {
  rows_read: number;
  rows_written: number;
  rows_filtered: number;
  rows_rejected: number;
  rows_produced: number;
  rows_superseded: number;
  rows_deduplicated: number;
  rows_restored: number;
  rows_removed: number;
  rows_late: number;
  rows_unmatched: number;
  deletes_applied: number;
  failed_casts: number;
  bytes_read: number;
}

export type JobState = "new" | "running" | "idle" | "paused" | "failing" | "waiting" | "interrupted";

export interface Job extends Counts {
  job_name: string;
  state: JobState;
  source: string;
  target: string;
  is_view: boolean;
  runs: number;
  lag_seconds: number | null;
  lag_records: number | null;
  last_commit_at: string | null;
  last_polled_at: string | null;
  last_error: string | null;
  cluster: string | null;
  progress: string | null;
}

export const runStatuses = ["running", "committed", "failed", "abandoned", "undone", "replaced"] as const;

export interface Run extends Counts {
  run_id: string;
  job_name: string;
  status: (typeof runStatuses)[number];
  kind: string;
  started_by: string;
  started_at: string;
  ended_at: string | null;
  source: string;
  target: string;
  cluster: string | null;
  error: string | null;
  replay_of: string | null;
  retried_by: string | null;
  quality_before: number | null;
  quality_after: number | null;
}

export interface Balance {
  run_id: string;
  kind: "rows" | "expectation" | "check" | "verify";
  name: string;
  passed: boolean;
  checked: number | null;
  failed: number | null;
  expected: string | null;
  actual: string | null;
  detail: string | null;
}

export interface Task {
  kind: string;
  name: string;
  status: string;
  rows_read: number | null;
  rows_written: number | null;
  rows_rejected: number | null;
  bytes: number | null;
  error: string | null;
}

export interface RunError {
  kind: string;
  subject: string | null;
  message: string;
  records: number | null;
}

export interface RunDetails {
  run: Run;
  balances: Balance[];
  tasks: Task[];
  errors: RunError[];
  has_more: boolean;
}

export interface Reject {
  run_id: string;
  job_name: string;
  target: string;
  started_at: string;
  position: string;
  reason: string;
  /** Absent for a read-only token, and null if the job keeps no bytes. */
  raw?: string | null;
}

export interface LineageEdge {
  job_name: string;
  source: string;
  target: string;
}

export interface TableEntry {
  catalog: string;
  schema: string;
  name: string;
  is_view: boolean;
  comment: string | null;
  partitioned_by: string | null;
  /** Set for a table of a database that was crawled, which cannot be queried. */
  crawled_at: string | null;
}

export interface NamedType {
  name: string;
  type: string;
}

export interface TableColumn extends NamedType {
  /** Its partitioning, comment and the like, in words. */
  notes: string;
}

export interface Snapshot {
  id: string;
  committed_at: string;
  operation: string | null;
  added_rows: number | null;
  total_rows: number | null;
  total_files: number | null;
  total_bytes: number | null;
}

export interface DataFile {
  path: string;
  rows: number | null;
  bytes: number | null;
}

export interface TableDetails {
  name: string;
  format: "iceberg" | "hudi" | "view";
  location: string | null;
  columns: TableColumn[];
  snapshots: Snapshot[];
  file_count: number | null;
  total_bytes: number | null;
  files: DataFile[];
}

export const qualityDimensions = ["accuracy", "completeness", "consistency", "integrity", "timeliness"] as const;
export type QualityScores = Record<(typeof qualityDimensions)[number], number | null>;

export interface TableHealth extends QualityScores {
  table_name: string;
  written_by: string | null;
  last_commit_at: string | null;
  score: number | null;
  failing_checks: string | null;
  is_stale: boolean;
  repair: string | null;
}

export interface Connection {
  name: string;
  type: string;
}

export interface Preview {
  source: string;
  is_stream: boolean;
  files_matched: number | null;
  pending_files: number | null;
  pending_bytes: number | null;
  records_examined: number;
  schema: NamedType[];
  columns: ResultColumn[];
  rows: unknown[][];
  rejects: { position: string; reason: string }[];
  warnings: string[];
  errors: string[];
}

// Cached reads that several pages share. Polling rests while the tab is hidden.
import { keepPreviousData, queryOptions, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { quotePath } from "../sql/quoting.ts";
import type { Client } from "./client.ts";
import { useClient } from "./context.ts";
import type { Connection, Job, NamedType, TableEntry, TableHealth } from "./types.ts";

/** How often to ask again, in milliseconds. */
export const pace = { live: 2000, steady: 5000, slow: 30_000 } as const;

export interface ReadOptions {
  refetchInterval?: number;
  enabled?: boolean;
  /** Shows the last answer while a changed request is under way. */
  keepsPrevious?: boolean;
}

function useRead<T>(
  queryKey: unknown[],
  read: (signal: AbortSignal) => Promise<T>,
  { keepsPrevious, ...options }: ReadOptions,
): UseQueryResult<T> {
  return useQuery<T>({
    queryKey,
    queryFn: ({ signal }) => read(signal),
    placeholderData: keepsPrevious ? keepPreviousData : undefined,
    ...options,
  });
}

export function useResource<T>(
  path: string,
  parameters: Record<string, string | number | undefined> = {},
  options: ReadOptions = {},
): UseQueryResult<T> {
  const client = useClient();
  return useRead([path, parameters], (signal) => client.get<T>(path, parameters, signal), options);
}

export function useRows<Row>(sql: string, options: ReadOptions = {}): UseQueryResult<Row[]> {
  const client = useClient();
  return useRead(["rows", sql], (signal) => client.select<Row>(sql, signal), options);
}

export function useJobs(): UseQueryResult<{ jobs: Job[] }> {
  return useResource("jobs", {}, { refetchInterval: pace.live });
}

export function useTables(): UseQueryResult<{ tables: TableEntry[]; has_more: boolean }> {
  return useResource("tables", {}, { refetchInterval: pace.slow });
}

export function useTableHealth(): UseQueryResult<TableHealth[]> {
  return useRows("SELECT * FROM system.monitoring.tables", { refetchInterval: pace.steady });
}

export interface FailingCheck {
  check_name: string;
  table_name: string;
  detail: string | null;
}

export function useFailingChecks(): UseQueryResult<FailingCheck[]> {
  // The details are among all balances, which are read only while a check fails.
  const isAnyFailing = useTableHealth().data?.some(({ failing_checks }) => failing_checks) ?? false;
  const client = useClient();
  const sql = `SELECT check_name, table_name, arg_max(b.detail, b.checked_at) AS detail
    FROM system.monitoring.checks c
    LEFT JOIN system.audit.balances b ON b.kind = 'check' AND b.name = check_name AND NOT b.passed
    WHERE NOT c.passed GROUP BY 1, 2 ORDER BY 2, 1`;
  return useRead(
    ["failing checks", isAnyFailing],
    async (signal) => (isAnyFailing ? client.select<FailingCheck>(sql, signal) : []),
    { refetchInterval: 2 * pace.steady },
  );
}

export function useConnections(): UseQueryResult<Connection[]> {
  return useRows("SELECT name, type FROM system.information_schema.connections ORDER BY name");
}

export interface OpenRejects {
  job_name: string;
  records: number;
}

/** The rejects that still need attention, by job. They are counted from the runs, which are far fewer. */
export function useOpenRejects(): UseQueryResult<OpenRejects[]> {
  const client = useClient();
  // A job's first reject shows at once. The query reads all runs, so further ones wait for its next turn.
  const haveRejected = useJobs().data?.jobs.map((job) => job.rows_rejected > 0);
  const sql = `SELECT job_name, sum(rows_rejected)::bigint AS records FROM system.audit.runs
    WHERE status = 'committed' AND retried_by IS NULL AND rows_rejected > 0 GROUP BY 1 ORDER BY 2 DESC, 1`;
  return useRead(["open rejects", haveRejected], (signal) => client.select<OpenRejects>(sql, signal), {
    refetchInterval: 2 * pace.steady,
    enabled: haveRejected !== undefined,
    keepsPrevious: true,
  });
}

export function columnsQuery(client: Client, table: readonly string[]) {
  return queryOptions({
    queryKey: ["columns", table],
    queryFn: () => client.select<NamedType>(`DESCRIBE ${quotePath(table)}`),
    staleTime: pace.slow,
  });
}

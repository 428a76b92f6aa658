import { keepPreviousData, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { useClient } from "./context.ts";
import { pace } from "./queries.ts";
import type { Job, LineageEdge } from "./types.ts";

export interface Lineage {
  edges: LineageEdge[];
  has_more: boolean;
}

/** It has an edge for each of the jobs, or more. Lineage is dear, so it is fetched seldom, or when they change. */
export function useLineage(jobs: readonly Job[]): UseQueryResult<Lineage> {
  const client = useClient();
  // A job's first run reveals where its source is.
  const shape = jobs.map((job) => [job.job_name, job.source, job.target, job.runs > 0]);
  const job = jobs.length === 1 ? jobs[0]?.job_name : undefined;
  return useQuery({
    queryKey: ["lineage", shape],
    queryFn: ({ signal }) => client.get<Lineage>("lineage", { job }, signal),
    placeholderData: keepPreviousData,
    refetchInterval: pace.slow,
    // A job that has no lineage yet, such as a new replication job, has what its definition says.
    select: ({ edges, has_more }) => {
      const traced = new Set(edges.map((edge) => edge.job_name));
      const untraced = jobs.filter(({ job_name }) => !traced.has(job_name));
      const declared = untraced.map(({ job_name, source, target }) => ({ job_name, source, target }));
      return { edges: [...edges, ...declared], has_more };
    },
  });
}

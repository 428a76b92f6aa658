import { useQueryClient } from "@tanstack/react-query";
import { useClient } from "../../api/context.ts";
import { columnsQuery, useConnections, useJobs, useRows, useTables } from "../../api/queries.ts";
import type { Catalog } from "../../editor/completion.ts";
import type { TablePath } from "../../editor/names.ts";

/** All that can be queried, with the system tables last. */
export function useCatalog(): Catalog {
  const client = useClient();
  const queries = useQueryClient();
  const ownTables = useTables().data?.tables.filter((table) => !table.crawled_at) ?? [];
  const systemTables = useRows<{ database: string; name: string }>("SHOW TABLES IN system").data ?? [];
  return {
    tables: [
      ...ownTables.map(({ catalog, schema, name }): TablePath => [catalog, schema, name]),
      ...systemTables.map(({ database, name }): TablePath => ["system", database, name]),
    ],
    jobs: useJobs().data?.jobs.map((job) => job.job_name) ?? [],
    connections: useConnections().data?.map((connection) => connection.name) ?? [],
    columnsOf: (table) => queries.query(columnsQuery(client, table)),
  };
}

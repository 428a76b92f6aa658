// What a table's page learns by querying.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useClient } from "../../api/context.ts";
import { useRows } from "../../api/queries.ts";
import type { TableDetails } from "../../api/types.ts";
import { quotePath, quoteText, splitPath } from "../../sql/quoting.ts";

/** Counted again after each commit. A snapshot's own total takes in rows that were replaced or deleted. */
export function useRowCount({ name, snapshots }: TableDetails): number | undefined {
  const client = useClient();
  const sql = `SELECT count(*) AS total FROM ${quotePath(splitPath(name))}`;
  return useQuery({
    queryKey: ["row count", name, snapshots[0]?.id],
    queryFn: ({ signal }) => client.select<{ total: number }>(sql, signal),
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: false,
  }).data?.[0]?.total;
}

/** As paths in SQL. */
export function useKeyColumns(table: string): string[] {
  const [catalog = "", schema = "", name = ""] = splitPath(table);
  const { data = [] } = useRows<{ name: string }>(
    `SELECT name FROM system.information_schema.columns WHERE is_primary_key
     AND catalog = ${quoteText(catalog)} AND schema = ${quoteText(schema)} AND "table" = ${quoteText(name)}`,
  );
  return data.map((column) => quotePath([column.name]));
}

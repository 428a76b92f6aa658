import { useQuery } from "@tanstack/react-query";
import { Table2 } from "lucide-react";
import type { ReactNode } from "react";
import { useClient } from "../../api/context.ts";
import type { TableDetails } from "../../api/types.ts";
import { quotePath, splitPath } from "../../sql/quoting.ts";
import { Callout, Empty, Loaded } from "../../ui/feedback.tsx";
import { ResultGrid } from "../../ui/ResultGrid.tsx";

const sampleRows = 100;

export function Sample({ table }: { table: TableDetails }): ReactNode {
  const client = useClient();
  const columns = table.format === "hudi" ? "COLUMNS(c -> NOT starts_with(c, '_hoodie_'))" : "*";
  const sql = `SELECT ${columns} FROM ${quotePath(splitPath(table.name))} LIMIT ${sampleRows}`;
  const query = useQuery({
    queryKey: ["sample", sql],
    queryFn: ({ signal }) => client.runScript(sql, sampleRows, signal),
    refetchOnWindowFocus: false,
  });
  return (
    <Loaded query={query}>
      {({ results: [result], error }) => {
        if (error) {
          return (
            <Callout tone="bad" className="inset">
              {error.message}
            </Callout>
          );
        }
        if (!result?.columns || !result.rows?.length) return <Empty icon={Table2} title="The table has no rows yet" />;
        return <ResultGrid label="Sample rows" columns={result.columns} rows={result.rows} />;
      }}
    </Loaded>
  );
}

import { SearchX, SquareTerminal } from "lucide-react";
import type { ReactNode } from "react";
import { isNotFound } from "../../api/client.ts";
import { useCanChange } from "../../api/context.ts";
import { pace, useResource, useTableHealth } from "../../api/queries.ts";
import type { TableDetails, TableHealth } from "../../api/types.ts";
import { capitalised, formatBytes, formatCount, formatScore } from "../../format.ts";
import { scoreTone } from "../../health.ts";
import { links } from "../../routes.ts";
import { quotePath, splitPath } from "../../sql/quoting.ts";
import { Callout, Empty, Loaded } from "../../ui/feedback.tsx";
import { Page, Stat, Stats } from "../../ui/layout.tsx";
import { Tabs } from "../../ui/Tabs.tsx";
import { Ago, Badge, Tail } from "../../ui/values.tsx";
import { openInWorksheet } from "../worksheet/sheets.ts";
import { useRowCount } from "./contents.ts";
import { FailingChecks } from "./FailingChecks.tsx";
import { Checks, QualityChart } from "./quality.tsx";
import { Sample } from "./Sample.tsx";
import { Columns, SchemaHistory } from "./schema.tsx";
import { Files, Snapshots } from "./storage.tsx";

function Totals({ table, health }: { table: TableDetails; health: TableHealth | undefined }): ReactNode {
  const rows = useRowCount(table);
  const [latest] = table.snapshots;
  const { file_count: files, total_bytes: bytes } = table;
  return (
    <Stats>
      <Stat label="Rows">{formatCount(rows)}</Stat>
      <Stat label="Size" note={files && bytes ? `${formatBytes(bytes / files)} a file` : null}>
        {formatBytes(bytes)}
      </Stat>
      <Stat label="Files">{formatCount(files)}</Stat>
      <Stat label="Quality" tone={health?.score == null ? undefined : scoreTone(health.score)}>
        {formatScore(health?.score)}
      </Stat>
      <Stat label="Last commit" note={health?.written_by && `Written by ${health.written_by}`}>
        <Ago time={latest?.committed_at ?? health?.last_commit_at} />
      </Stat>
    </Stats>
  );
}

function Details({ table }: { table: TableDetails }): ReactNode {
  const canChange = useCanChange();
  const health = useTableHealth().data?.find(({ table_name }) => table_name === table.name);
  const repair = health?.repair;
  const repairButton = canChange && repair && (
    <button className="button" onClick={() => openInWorksheet("Repair", `${repair}\n`)}>
      Open the repair
    </button>
  );
  const stored = table.format !== "view" && {
    "Schema history": <SchemaHistory table={table.name} />,
    Files: <Files table={table} />,
    Snapshots: <Snapshots snapshots={table.snapshots} />,
  };
  return (
    <>
      {health?.is_stale && (
        <Callout tone="warn" title="This table is stale" action={repairButton}>
          A repair upstream has changed rows that it was made from.
        </Callout>
      )}
      <FailingChecks table={table.name} />
      {table.format === "view" ? (
        <Callout tone="accent">
          This materialized view is kept by <a href={links.job(table.name)}>a job of its name</a>, which has its
          definition and runs.
        </Callout>
      ) : (
        <Totals key={table.name} table={table} health={health} />
      )}
      {(table.format !== "view" || health?.score != null) && <QualityChart table={table.name} health={health} />}
      <Tabs
        label="Details of the table"
        panels={{
          Columns: <Columns table={table} />,
          ...stored,
          Checks: <Checks table={table.name} />,
          Sample: <Sample table={table} />,
        }}
      />
    </>
  );
}

export function TablePage({ name }: { name: string }): ReactNode {
  const path = `tables/${encodeURIComponent(name)}`;
  const query = useResource<TableDetails>(path, {}, { refetchInterval: 2 * pace.steady });
  const table = isNotFound(query.error) ? undefined : query.data;
  const parts = splitPath(table?.name ?? name);
  const queryButton = (
    <button
      className="button"
      onClick={() => openInWorksheet(parts.at(-1) ?? name, `SELECT *\nFROM ${quotePath(parts)}\nLIMIT 100;\n`)}
    >
      <SquareTerminal /> Query
    </button>
  );
  return (
    <Page
      title={table?.name ?? name}
      parent={{ label: "Tables", link: links.tables }}
      badges={table && <Badge tone="accent" label={capitalised(table.format)} />}
      summary={table?.location && <Tail text={table.location} />}
      actions={table && queryButton}
    >
      {isNotFound(query.error) ? (
        <div className="card">
          <Empty icon={SearchX} title="There is no table of this name">
            Only the tables of a lake have a page. <a href={links.tables}>See them all</a>
          </Empty>
        </div>
      ) : (
        <Loaded query={query}>{(details) => <Details table={details} />}</Loaded>
      )}
    </Page>
  );
}

import { SearchX, Table2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useTableHealth, useTables } from "../../api/queries.ts";
import type { TableEntry, TableHealth } from "../../api/types.ts";
import { absent, countOf } from "../../format.ts";
import { links } from "../../routes.ts";
import { quotePath, splitPath } from "../../sql/quoting.ts";
import { matchesSearch, SearchBox } from "../../ui/controls.tsx";
import { DataTable } from "../../ui/DataTable.tsx";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/layout.tsx";
import { Ago, Badge, Score, Tail } from "../../ui/values.tsx";
import { NewJobButton } from "../job/NoJobs.tsx";

function fullName({ catalog, schema, name }: TableEntry): string {
  return quotePath([catalog, schema, name]);
}

function NameCell({ table, health }: { table: TableEntry; health: TableHealth | undefined }): ReactNode {
  const name = <Tail text={`${table.schema}.${table.name}`} />;
  return (
    <>
      {table.crawled_at ? (
        name
      ) : (
        <a className="name" href={links.table(fullName(table))}>
          {name}
        </a>
      )}{" "}
      {table.is_view && <Badge label="View" />} {table.crawled_at && <Badge label="Crawled" />}{" "}
      {health?.is_stale && <Badge tone="warn" label="Stale" />}{" "}
      {health?.failing_checks && <Badge tone="bad" label="Check fails" />}
    </>
  );
}

function TableList({ tables, hasMore }: { tables: readonly TableEntry[]; hasMore: boolean }): ReactNode {
  const [search, setSearch] = useState("");
  const byName = new Map(useTableHealth().data?.map((health) => [quotePath(splitPath(health.table_name)), health]));
  const healthOf = (table: TableEntry): TableHealth | undefined => byName.get(fullName(table));
  return (
    <Card
      title={countOf(tables.length, "table")}
      note={hasMore && "There are more. system.information_schema.tables has them all."}
      actions={<SearchBox label="Filter tables" value={search} onChange={setSearch} />}
    >
      <DataTable
        label="Tables"
        rows={tables.filter((table) => matchesSearch(search, fullName(table), table.comment ?? ""))}
        rowKey={fullName}
        empty={
          <Empty icon={SearchX} title="No table matches">
            The filter looks at names and comments.
          </Empty>
        }
        columns={[
          { title: "Table", sortBy: fullName, cell: (table) => <NameCell table={table} health={healthOf(table)} /> },
          { title: "Catalog", sortBy: (table) => table.catalog, cell: (table) => table.catalog },
          { title: "Written by", cell: (table) => <Tail text={healthOf(table)?.written_by ?? absent} /> },
          { title: "Partitioned by", cell: (table) => <code>{table.partitioned_by ?? absent}</code> },
          { title: "Comment", kind: "prose", cell: (table) => <span className="muted">{table.comment}</span> },
          {
            title: "Quality",
            kind: "number",
            sortBy: (table) => healthOf(table)?.score,
            cell: (table) => <Score score={healthOf(table)?.score} />,
          },
          {
            title: "Last commit",
            kind: "number",
            sortBy: (table) => healthOf(table)?.last_commit_at,
            cell: (table) => <Ago time={healthOf(table)?.last_commit_at} />,
          },
        ]}
      />
    </Card>
  );
}

export function TablesPage(): ReactNode {
  return (
    <Page title="Tables" summary="The tables and views of every catalog.">
      <Loaded query={useTables()}>
        {({ tables, has_more }) =>
          tables.length > 0 ? (
            <TableList tables={tables} hasMore={has_more} />
          ) : (
            <div className="card card-body">
              <Empty icon={Table2} title="No tables yet" actions={<NewJobButton label="Load some data" />}>
                A job creates its table, and finds the columns in the data.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

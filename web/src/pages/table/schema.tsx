// A table's columns, as they are and as they came to be.
import { Columns3, History } from "lucide-react";
import { useState, type ReactNode } from "react";
import { pace, useRows } from "../../api/queries.ts";
import type { TableDetails } from "../../api/types.ts";
import { capitalised, formatTime } from "../../format.ts";
import type { Tone } from "../../health.ts";
import { links } from "../../routes.ts";
import { quotePath, quoteText, splitPath } from "../../sql/quoting.ts";
import { matchesSearch, SearchBox } from "../../ui/controls.tsx";
import { DataTable } from "../../ui/DataTable.tsx";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Badge, Position } from "../../ui/values.tsx";
import { useKeyColumns } from "./contents.ts";

export function Columns({ table }: { table: TableDetails }): ReactNode {
  const keys = useKeyColumns(table.name);
  const [search, setSearch] = useState("");
  return (
    <>
      <div className="toolbar row">
        <span className="muted">Nested fields are listed by their paths.</span>
        <SearchBox label="Filter columns" value={search} onChange={setSearch} />
      </div>
      <DataTable
        label="Columns"
        rows={table.columns.filter(({ name, type }) => matchesSearch(search, name, type))}
        empty={
          <Empty icon={Columns3} title={search ? "No column matches" : "No columns yet"}>
            Jobs add the columns that they find in the data.
          </Empty>
        }
        columns={[
          {
            title: "Name",
            sortBy: ({ name }) => name,
            cell: ({ name }) => (
              <>
                <code>{name}</code> {keys.includes(quotePath(splitPath(name))) && <Badge tone="accent" label="Key" />}
              </>
            ),
          },
          { title: "Type", sortBy: ({ type }) => type, cell: ({ type }) => <code className="muted">{type}</code> },
          { title: "Notes", kind: "prose", cell: ({ notes }) => <span className="muted">{capitalised(notes)}</span> },
        ]}
      />
    </>
  );
}

interface SchemaChange {
  column_name: string;
  change: string;
  data_type: string | null;
  previous: string | null;
  position: string | null;
  run_id: string | null;
  job_name: string | null;
  changed_at: string;
  changed_by: string | null;
}

const changeTones: Record<string, Tone> = { added: "good", dropped: "bad", sibling: "warn", overflow: "warn" };

function authorOf({ job_name, run_id, changed_by }: SchemaChange): ReactNode {
  return job_name === null ? changed_by : <a href={links.job(job_name, run_id ?? undefined)}>{job_name}</a>;
}

export function SchemaHistory({ table }: { table: string }): ReactNode {
  const query = useRows<SchemaChange>(
    `SELECT * FROM system.audit.schema_changes WHERE target = ${quoteText(table)} ORDER BY changed_at DESC, column_name`,
    { refetchInterval: pace.slow },
  );
  return (
    <Loaded query={query}>
      {(changes) => (
        <DataTable
          label="Schema history"
          rows={changes}
          empty={
            <Empty icon={History} title="The schema has not changed">
              Each column that is added, widened, renamed or dropped is listed here, with the record that called for it.
            </Empty>
          }
          columns={[
            { title: "When (UTC)", cell: (row) => formatTime(row.changed_at) },
            {
              title: "Change",
              cell: ({ change }) => <Badge tone={changeTones[change] ?? "accent"} label={capitalised(change)} />,
            },
            { title: "Column", kind: "prose", cell: (row) => <code>{row.column_name}</code> },
            {
              title: "Type",
              cell: ({ data_type, change, previous }) => (
                <span className="muted">
                  <code>{data_type}</code> {previous && `(${change === "sibling" ? "beside" : "was"} ${previous})`}
                </span>
              ),
            },
            { title: "By", cell: authorOf },
            { title: "First called for by", cell: ({ position }) => position && <Position text={position} /> },
          ]}
        />
      )}
    </Loaded>
  );
}

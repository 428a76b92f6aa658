import { useQuery } from "@tanstack/react-query";
import { ChevronRight } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useClient } from "../../api/context.ts";
import { columnsQuery } from "../../api/queries.ts";
import { quoteField, type TablePath } from "../../editor/names.ts";
import { quotePath, splitPath } from "../../sql/quoting.ts";
import { matchesSearch, SearchBox } from "../../ui/controls.tsx";
import { Loaded } from "../../ui/feedback.tsx";

interface Inserting {
  onInsert: (sql: string) => void;
}

function ColumnList({ table, onInsert }: Inserting & { table: TablePath }): ReactNode {
  return (
    <Loaded query={useQuery(columnsQuery(useClient(), table))}>
      {(columns) =>
        columns.map(({ name, type }) => (
          <button
            key={name}
            className="browser-column"
            title={`Insert ${name}`}
            onClick={() => onInsert(splitPath(name).map(quoteField).join("."))}
          >
            <span className="clipped">{name}</span> <small>{type.replace(/[<(].*/s, "")}</small>
          </button>
        ))
      }
    </Loaded>
  );
}

function TableItem({ table, onInsert }: Inserting & { table: TablePath }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const name = quotePath(table[0] === "lake" ? table.slice(1) : table);
  return (
    <>
      <div className="browser-table">
        <button aria-label={`Columns of ${name}`} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <ChevronRight />
        </button>
        <button className="clipped" title={`Insert ${name}`} onClick={() => onInsert(name)}>
          {table[2]}
        </button>
      </div>
      {isOpen && <ColumnList table={table} onInsert={onInsert} />}
    </>
  );
}

/** Tables by database. Choosing a table or a column puts its name at the cursor. */
export function TableBrowser({ tables, onInsert }: Inserting & { tables: readonly TablePath[] }): ReactNode {
  const [search, setSearch] = useState("");
  const matching = tables.filter((table) => matchesSearch(search, table.join(".")));
  const databases = Map.groupBy(matching, (table) => quotePath(table.slice(0, 2)));
  return (
    <aside className="table-browser" aria-label="Tables">
      <SearchBox label="Find a table" value={search} onChange={setSearch} />
      <div className="browser-list">
        {Array.from(databases, ([database, members]) => (
          <details key={database} open={search !== "" || database.startsWith("lake.")}>
            <summary className="clipped">{database}</summary>
            {members.map((table) => (
              <TableItem key={table[2]} table={table} onInsert={onInsert} />
            ))}
          </details>
        ))}
        {search !== "" && matching.length === 0 && <p className="muted">No table matches.</p>}
      </div>
    </aside>
  );
}

import { ArrowDown, ArrowUp } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Pager } from "./controls.tsx";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** Numbers align to the right. Prose wraps, and takes the room that is left. */
  kind?: "number" | "prose";
  /** Makes the column sortable. */
  sortBy?: (row: Row) => string | number | null | undefined;
}

interface DataTableProps<Row> {
  label: string;
  rows: readonly Row[];
  columns: readonly Column<Row>[];
  /** Needed if rows hold links and may move, so that the focus moves with them. */
  rowKey?: (row: Row) => string;
  /** Stands in for a table with no rows. */
  empty?: ReactNode;
}

interface Order {
  title: string;
  direction: "ascending" | "descending";
}

const pageSize = 50;

function sorted<Row>(rows: readonly Row[], columns: readonly Column<Row>[], order?: Order): readonly Row[] {
  const sortBy = columns.find(({ title }) => title === order?.title)?.sortBy;
  if (!sortBy) return rows;
  const sign = order?.direction === "ascending" ? 1 : -1;
  return rows.toSorted((first, second) => {
    const [a, b] = [sortBy(first), sortBy(second)];
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    return sign * (a < b ? -1 : Number(a > b));
  });
}

export function DataTable<Row>({ label, rows, columns, rowKey, empty }: DataTableProps<Row>): ReactNode {
  const [order, setOrder] = useState<Order>();
  const [wantedOffset, setOffset] = useState(0);
  if (rows.length === 0) return empty;
  const offset = wantedOffset < rows.length ? wantedOffset : 0;
  const shown = sorted(rows, columns, order).slice(offset, offset + pageSize);

  function heading({ title, kind, sortBy }: Column<Row>): ReactNode {
    const direction = order?.title === title ? order.direction : undefined;
    const next = direction === "ascending" || (!direction && kind === "number") ? "descending" : "ascending";
    return (
      <th key={title} scope="col" className={kind} aria-sort={direction}>
        {sortBy ? (
          <button type="button" onClick={() => setOrder({ title, direction: next })}>
            {title}
            {direction && (direction === "ascending" ? <ArrowUp /> : <ArrowDown />)}
          </button>
        ) : (
          title
        )}
      </th>
    );
  }

  return (
    <>
      <div className="table-frame">
        <table className="data-table" aria-label={label}>
          <thead>
            <tr>{columns.map(heading)}</tr>
          </thead>
          <tbody>
            {shown.map((row, index) => (
              <tr key={rowKey?.(row) ?? index}>
                {columns.map(({ title, kind, cell }) => (
                  <td key={title} className={kind}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <Pager
        offset={offset}
        pageSize={pageSize}
        shown={shown.length}
        hasMore={offset + pageSize < rows.length}
        onChange={setOffset}
      />
    </>
  );
}

import { memo, useEffect, useId, useState, type KeyboardEvent, type MouseEvent, type ReactNode } from "react";
import { cellText } from "../api/exact-json.ts";
import type { ResultColumn } from "../api/types.ts";
import { CopyButton } from "./controls.tsx";
import "./result-grid.css";

interface Place {
  row: number;
  column: number;
}

/** More than this never fits in a cell. The inspector has the whole value. */
const longestCellText = 200;

const GridRow = memo(function GridRow(props: {
  index: number;
  cells: readonly unknown[];
  columns: readonly ResultColumn[];
  activeColumn: number | undefined;
  activeId: string;
}): ReactNode {
  return (
    <tr>
      <th scope="row">{props.index + 1}</th>
      {props.cells.map((value, column) => (
        <td
          key={column}
          id={column === props.activeColumn ? props.activeId : undefined}
          aria-selected={column === props.activeColumn || undefined}
          className={props.columns[column]?.is_numeric ? "number" : undefined}
        >
          {value === null ? <i>null</i> : cellText(value).slice(0, longestCellText)}
        </td>
      ))}
    </tr>
  );
});

function moved({ row, column }: Place, key: string): Place | undefined {
  const moves: Record<string, Place> = {
    ArrowUp: { row: row - 1, column },
    ArrowDown: { row: row + 1, column },
    ArrowLeft: { row, column: column - 1 },
    ArrowRight: { row, column: column + 1 },
    PageUp: { row: row - 10, column },
    PageDown: { row: row + 10, column },
    Home: { row, column: 0 },
    End: { row, column: Infinity },
  };
  return moves[key];
}

interface ResultGridProps {
  label: string;
  columns: readonly ResultColumn[];
  rows: readonly (readonly unknown[])[];
}

/** A query's rows. It is one stop for Tab, the arrow keys move within it, and the chosen cell is shown in full. */
export function ResultGrid({ label, columns, rows }: ResultGridProps): ReactNode {
  const [active, setActive] = useState<Place>();
  const id = useId();
  const activeId = `${id}-${active?.row ?? ""}-${active?.column ?? ""}`;
  useEffect(() => {
    document.getElementById(activeId)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [activeId]);

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Escape") setActive(undefined);
    const next = moved(active ?? { row: -1, column: -1 }, event.key);
    if (!next || rows.length === 0) return;
    event.preventDefault();
    const within = (index: number, count: number): number => Math.max(0, Math.min(index, count - 1));
    setActive({ row: within(next.row, rows.length), column: within(next.column, columns.length) });
  }

  function onClick(event: MouseEvent): void {
    const cell = (event.target as Element).closest("td");
    const row = cell?.closest("tr");
    if (cell && row) setActive({ row: row.sectionRowIndex, column: cell.cellIndex - 1 });
  }

  const value = active && rows[active.row]?.[active.column];
  return (
    <div className="result-grid">
      <div className="result-rows">
        <table
          role="grid"
          aria-label={label}
          aria-readonly
          aria-activedescendant={active && activeId}
          tabIndex={0}
          onKeyDown={onKeyDown}
          onClick={onClick}
        >
          <thead>
            <tr>
              <th aria-label="Row" />
              {columns.map(({ name, type, is_numeric }, index) => (
                <th key={index} scope="col" className={is_numeric ? "number" : undefined} title={`${name} ${type}`}>
                  {name} <small>{type.replace(/<.*/s, "")}</small>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((cells, index) => {
              const isActive = index === active?.row;
              return (
                <GridRow
                  key={index}
                  index={index}
                  cells={cells}
                  columns={columns}
                  activeColumn={isActive ? active.column : undefined}
                  activeId={isActive ? activeId : ""}
                />
              );
            })}
          </tbody>
        </table>
      </div>
      {active && value !== undefined && (
        <aside className="inspector" aria-label="Value">
          <div className="row">
            <strong className="clipped">{columns[active.column]?.name}</strong>
            <CopyButton text={cellText(value)} label="Copy the value" />
          </div>
          <pre>{cellText(value, 2)}</pre>
        </aside>
      )}
    </div>
  );
}

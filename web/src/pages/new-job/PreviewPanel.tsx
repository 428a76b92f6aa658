import { SearchX } from "lucide-react";
import type { ReactNode } from "react";
import type { NamedType, Preview } from "../../api/types.ts";
import { countOf, formatBytes } from "../../format.ts";
import { splitPath } from "../../sql/quoting.ts";
import { DataTable } from "../../ui/DataTable.tsx";
import { Callout, Empty } from "../../ui/feedback.tsx";
import { Select } from "../../ui/fields.tsx";
import { ResultGrid } from "../../ui/ResultGrid.tsx";
import { Tabs } from "../../ui/Tabs.tsx";
import { Position } from "../../ui/values.tsx";
import type { DraftProps } from "./draft.ts";

const declarableTypes = ["string", "bigint", "double", "decimal(18, 2)", "boolean", "date", "timestamp"];

interface PreviewProps extends DraftProps {
  preview: Preview;
  /** Whether the form creates the table, and so can give its columns types. */
  canDeclare: boolean;
}

/** Why the column cannot be left out by itself. */
function obstacleTo(name: string): string | undefined {
  if (name.includes("[]")) return "An array is left out as a whole.";
  return name.includes("*") ? "It cannot be left out alone, as * would stand for any text." : undefined;
}

function ColumnChoices({ preview, canDeclare, draft, change }: PreviewProps): ReactNode {
  const { excludedColumns, declaredTypes } = draft;
  const found = preview.schema.filter(({ name }) => !name.startsWith("$"));
  // A later preview lacks the columns that were left out, which must stay in the list to be taken back in.
  const leftOut = excludedColumns.filter((name) => !found.some((column) => column.name === name));

  function loadBox({ name }: NamedType): ReactNode {
    const others = excludedColumns.filter((other) => other !== name);
    const obstacle = obstacleTo(name);
    return (
      <input
        type="checkbox"
        aria-label={`Load ${name}`}
        disabled={obstacle !== undefined}
        title={obstacle}
        checked={!excludedColumns.includes(name)}
        onChange={(event) => change({ excludedColumns: event.target.checked ? others : [...others, name] })}
      />
    );
  }

  function typeCell({ name, type }: NamedType): ReactNode {
    const isPlain = splitPath(name).length === 1 && !/^(struct|array|map|$)/.test(type);
    if (!canDeclare || !isPlain) return <code className="muted">{type}</code>;
    const others = Array.from(declaredTypes).filter(([other]) => other !== name);
    return (
      <Select
        aria-label={`Type of ${name}`}
        value={declaredTypes.get(name) ?? ""}
        options={[
          ["", declaredTypes.has(name) ? "As found" : `${type}, as found`],
          ...declarableTypes.map((declared) => [declared, `Always ${declared}`] as const),
        ]}
        onChange={(declared) => change({ declaredTypes: new Map(declared ? [...others, [name, declared]] : others) })}
      />
    );
  }

  return (
    <DataTable
      label="Columns found"
      rows={[...found, ...leftOut.map((name) => ({ name, type: "" }))]}
      rowKey={({ name }) => name}
      empty={<Empty icon={SearchX} title="No columns were found" />}
      columns={[
        { title: "Load", cell: loadBox },
        {
          title: "Column",
          kind: "prose",
          cell: ({ name }) => (
            <>
              <code>{name}</code> <span className="muted">{obstacleTo(name)}</span>
            </>
          ),
        },
        { title: "Type", cell: typeCell },
      ]}
    />
  );
}

export function previewSummary({ records_examined, pending_files, pending_bytes, is_stream }: Preview): string {
  const examined = `${countOf(records_examined, "record")} examined`;
  if (is_stream || !pending_files) return examined;
  return `${examined} · ${countOf(pending_files, "file")} to load, ${formatBytes(pending_bytes)} in all`;
}

export function PreviewPanel(props: PreviewProps): ReactNode {
  const { columns, rows, rejects, warnings, errors } = props.preview;
  const noRows = (
    <Empty icon={SearchX} title="No rows were found">
      Check the source and its format. A job may also start on an empty source, and loads what arrives later.
    </Empty>
  );
  return (
    <div className="card-body stack">
      {errors.length > 0 && <Callout tone="bad">{errors.join("\n")}</Callout>}
      {warnings.length > 0 && <Callout tone="warn">{warnings.join("\n")}</Callout>}
      {rejects.length > 0 && (
        <Callout tone="warn" title="Some records would be rejected. They can be replayed later.">
          {rejects.slice(0, 5).map(({ position, reason }, index) => (
            <div key={index}>
              <span className="muted">
                <Position text={position} />:
              </span>{" "}
              {reason}
            </div>
          ))}
        </Callout>
      )}
      <Tabs
        label="Preview"
        panels={{
          Rows: rows.length > 0 ? <ResultGrid label="Preview rows" columns={columns} rows={rows} /> : noRows,
          Columns: <ColumnChoices {...props} />,
        }}
      />
    </div>
  );
}

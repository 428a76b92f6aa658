// A table's data files and commits.
import { Files as FilesIcon, History } from "lucide-react";
import type { ReactNode } from "react";
import type { Snapshot, TableDetails } from "../../api/types.ts";
import { formatBytes, formatCount, formatTime } from "../../format.ts";
import { DataTable, type Column } from "../../ui/DataTable.tsx";
import { Empty } from "../../ui/feedback.tsx";
import { Badge } from "../../ui/values.tsx";

export function Files({ table: { files, file_count, location } }: { table: TableDetails }): ReactNode {
  const folder = `${location ?? ""}/`;
  return (
    <>
      <DataTable
        label="Files"
        rows={files}
        empty={
          <Empty icon={FilesIcon} title="No data files yet">
            They appear with the first commit that has rows.
          </Empty>
        }
        columns={[
          {
            title: "Path",
            kind: "prose",
            sortBy: ({ path }) => path,
            cell: ({ path }) => <code>{path.startsWith(folder) ? path.slice(folder.length) : path}</code>,
          },
          { title: "Rows", kind: "number", sortBy: ({ rows }) => rows, cell: ({ rows }) => formatCount(rows) },
          { title: "Size", kind: "number", sortBy: ({ bytes }) => bytes, cell: ({ bytes }) => formatBytes(bytes) },
        ]}
      />
      {file_count !== null && file_count > files.length && (
        <p className="card-foot">
          {formatCount(files.length)} of {formatCount(file_count)} files are listed.
        </p>
      )}
    </>
  );
}

/** Not every format records these. */
const snapshotFigures = [
  ["Rows added", "added_rows", formatCount],
  ["Rows in files", "total_rows", formatCount],
  ["Files", "total_files", formatCount],
  ["Size", "total_bytes", formatBytes],
] as const;

export function Snapshots({ snapshots }: { snapshots: readonly Snapshot[] }): ReactNode {
  const operation: Column<Snapshot> = {
    title: "Operation",
    cell: (row) => row.operation && <Badge label={row.operation} />,
  };
  const figures = snapshotFigures
    .filter(([, figure]) => snapshots.some((row) => row[figure] !== null))
    .map(([title, figure, format]): Column<Snapshot> => ({
      title,
      kind: "number",
      cell: (row) => format(row[figure]),
    }));
  return (
    <DataTable
      label="Snapshots"
      rows={snapshots}
      empty={
        <Empty icon={History} title="No snapshots yet">
          Each commit makes one.
        </Empty>
      }
      columns={[
        { title: "Committed (UTC)", cell: (row) => formatTime(row.committed_at) },
        ...(snapshots.some((row) => row.operation) ? [operation] : []),
        { title: "Id", cell: (row) => <code className="muted">{row.id}</code> },
        ...figures,
      ]}
    />
  );
}

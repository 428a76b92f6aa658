import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useClient } from "../../api/context.ts";
import type { StatementResult } from "../../api/types.ts";
import { countOf, formatCount, formatDuration } from "../../format.ts";
import { Callout, Spinner } from "../../ui/feedback.tsx";
import { Select } from "../../ui/fields.tsx";
import { ResultGrid } from "../../ui/ResultGrid.tsx";
import { toast } from "../../ui/Toasts.tsx";
import { messagesOf } from "../../ui/values.tsx";
import { repeatOf, statementOf, type Execution, type Repeat } from "./executions.ts";

function saveFile(content: Blob, name: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  // The browser reads the address some time after the click.
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function ExportButton({ repeat, fileName }: { repeat: Repeat; fileName: string }): ReactNode {
  const client = useClient();
  const download = useMutation({
    mutationFn: () => client.exportCsv(repeat.sql, repeat.settings),
    onSuccess: (csv) => saveFile(csv, fileName),
    onError: (error) => toast("bad", `Nothing was saved. ${error.message}`),
  });
  return (
    <button
      className="button"
      title="Runs the query again, for all of its rows"
      aria-disabled={download.isPending}
      onClick={() => download.isPending || download.mutate()}
    >
      {download.isPending ? <Spinner /> : <Download />} Export CSV
    </button>
  );
}

function sizeOf({ rows = [], is_truncated }: StatementResult): string {
  return is_truncated ? `The first ${formatCount(rows.length)} rows` : countOf(rows.length, "row");
}

interface ResultsProps {
  execution: Execution;
  outcome: NonNullable<Execution["outcome"]>;
  sheetTitle: string;
  /** Absent if the error has no place in the sheet as it is now. */
  errorPlace: { line: number; show: () => void } | undefined;
}

export function Results({ execution, outcome, sheetTitle, errorPlace }: ResultsProps): ReactNode {
  const { results, error, seconds } = outcome;
  const tables = results.filter((result) => result.columns);
  const [chosen, setChosen] = useState(tables.length - 1);
  const table = tables[chosen];
  const repeat = table && repeatOf(execution, table);
  const messages = messagesOf(results);
  const goToError = errorPlace && (
    <button className="button" onClick={errorPlace.show}>
      Go to line {errorPlace.line}
    </button>
  );
  return (
    <>
      <div className="toolbar row">
        <h2>Results</h2>
        {tables.length > 1 && (
          <Select
            aria-label="Result"
            value={String(chosen)}
            options={tables.map((result, index) => [
              String(index),
              `${index + 1}. ${statementOf(execution, result).slice(0, 48)}`,
            ])}
            onChange={(index) => setChosen(Number(index))}
          />
        )}
        <span className="muted" role="status">
          {table ? sizeOf(table) : `${countOf(results.length, "statement")} done`} · {formatDuration(seconds)}
        </span>
        {repeat && <ExportButton repeat={repeat} fileName={`${sheetTitle}.csv`} />}
      </div>
      {(error ?? messages) && (
        <div className="result-messages">
          {error && (
            <Callout tone={error.kind === "cancelled" ? "neutral" : "bad"} action={goToError}>
              {error.message}
            </Callout>
          )}
          {messages && <Callout tone={error ? "neutral" : "good"}>{messages}</Callout>}
        </div>
      )}
      {table?.columns && (
        <ResultGrid key={chosen} label="Result rows" columns={table.columns} rows={table.rows ?? []} />
      )}
    </>
  );
}

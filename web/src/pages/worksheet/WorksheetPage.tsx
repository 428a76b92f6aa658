import { useQueryClient } from "@tanstack/react-query";
import { ListVideo, Play, Square, SquareTerminal } from "lucide-react";
import { useRef, useState, type KeyboardEvent, type ReactNode } from "react";
import { useClient } from "../../api/context.ts";
import { SqlEditor, type EditorHandle } from "../../editor/SqlEditor.tsx";
import { statementAt, type Span } from "../../sql/script.ts";
import { holdsWrittenSecret } from "../../sql/secrets.ts";
import { Callout, Empty, Waiting } from "../../ui/feedback.tsx";
import { useTitle } from "../../ui/layout.tsx";
import { toast } from "../../ui/Toasts.tsx";
import { useCatalog } from "./catalog.ts";
import { errorSpan, execute, useExecution } from "./executions.ts";
import { Results } from "./Results.tsx";
import { SettingsInForce } from "./SettingsInForce.tsx";
import { useWorkbook, writeCurrentSheet } from "./sheets.ts";
import { SheetTabs } from "./SheetTabs.tsx";
import { TableBrowser } from "./TableBrowser.tsx";
import "./worksheet.css";

const modifier = navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl";

const examples: Record<string, string> = {
  "Recent runs":
    "SELECT job_name, status, started_at, rows_read, rows_written, rows_rejected\nFROM system.audit.runs\nORDER BY started_at DESC\nLIMIT 50;",
  "Quality of each table": "SELECT table_name, score, failing_checks\nFROM system.monitoring.tables\nORDER BY score;",
};

function spanAt(text: string, selection: Span): Span | undefined {
  return selection.from < selection.to ? selection : statementAt(text, selection.from);
}

export function WorksheetPage(): ReactNode {
  useTitle("Worksheet");
  const client = useClient();
  const queries = useQueryClient();
  const catalog = useCatalog();
  const sheet = useWorkbook().current;
  const execution = useExecution(sheet.id);
  const editor = useRef<EditorHandle>(null);
  const [selection, setSelection] = useState<Span>({ from: 0, to: 0 });
  const isRunning = execution !== undefined && !execution.outcome;

  function run(scope: "statement" | "all"): void {
    if (isRunning || !editor.current || sheet.text.trim() === "") return;
    const span = scope === "all" ? { from: 0, to: sheet.text.length } : spanAt(sheet.text, editor.current.selection());
    if (!span) {
      toast("bad", "There is no statement at the cursor.");
      return;
    }
    void execute(client, sheet.id, sheet.text, span).then(async ({ results }) => {
      if (results.some((result) => result.changed)) await queries.invalidateQueries();
    });
  }

  // The editor has the first claim on Escape, to close its suggestions.
  function cancelOnEscape(event: KeyboardEvent): void {
    if (event.key === "Escape" && !event.defaultPrevented) execution?.cancel();
  }

  // A place means nothing once the text has changed.
  const error = execution?.outcome?.error;
  const place = execution?.script === sheet.text ? errorSpan(execution) : undefined;
  const errorPlace = place && {
    line: sheet.text.slice(0, place.from).split("\n").length,
    show: () => editor.current?.select({ from: place.from, to: place.from }),
  };

  function renderResults(): ReactNode {
    if (execution?.outcome) {
      return (
        <Results
          key={execution.startedAt}
          execution={execution}
          outcome={execution.outcome}
          sheetTitle={sheet.title}
          errorPlace={errorPlace}
        />
      );
    }
    if (execution) return <Waiting>Running…</Waiting>;
    const exampleButtons = Object.entries(examples).map(([title, sql]) => (
      <button key={title} className="button" onClick={() => editor.current?.insert(sql)}>
        {title}
      </button>
    ));
    return (
      <Empty icon={SquareTerminal} title="Results appear here" actions={sheet.text === "" && exampleButtons}>
        {modifier}+Enter runs the selection, or else the statement at the cursor. With Shift it runs the whole sheet.
      </Empty>
    );
  }

  return (
    <div className="worksheet" onKeyDown={cancelOnEscape}>
      <h1 className="unseen">Worksheet</h1>
      <div className="worksheet-bar">
        <SheetTabs onClose={() => execution?.cancel()} />
        <div className="row">
          <button className="button" disabled={isRunning} title={`${modifier}+Shift+Enter`} onClick={() => run("all")}>
            <ListVideo /> Run all
          </button>
          <button className="button primary" onClick={() => (isRunning ? execution.cancel() : run("statement"))}>
            {isRunning ? <Square /> : <Play />} {isRunning ? "Cancel" : "Run"}
            <kbd aria-hidden>{isRunning ? "Esc" : `${modifier}+Enter`}</kbd>
          </button>
        </div>
      </div>
      <div className="worksheet-editor">
        <SqlEditor
          key={sheet.id}
          ref={editor}
          initialText={sheet.text}
          catalog={catalog}
          mark={place && error ? { ...place, message: error.message } : undefined}
          onChange={writeCurrentSheet}
          onSelect={setSelection}
          onRun={run}
        />
        <SettingsInForce sheet={sheet} offset={(spanAt(sheet.text, selection) ?? selection).from} />
        {holdsWrittenSecret(sheet.text) && (
          <Callout tone="warn">
            This sheet seems to hold a secret, so the browser keeps only its last text without one. Prefer{" "}
            <code>env('NAME')</code>.
          </Callout>
        )}
      </div>
      <section className="worksheet-results" aria-label="Results">
        {renderResults()}
      </section>
      <TableBrowser tables={catalog.tables} onInsert={(sql) => editor.current?.insert(sql)} />
    </div>
  );
}

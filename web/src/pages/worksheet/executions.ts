// What each sheet is running or last ran. It goes on, and is kept, while other pages are shown.
import { useSyncExternalStore } from "react";
import type { Client } from "../../api/client.ts";
import type { ScriptOutcome, StatementResult } from "../../api/types.ts";
import { offsetOf, onlyReads, statementAt, tokenAt, type Span } from "../../sql/script.ts";
import { createStore } from "../../store.ts";

export const shownRows = 1000;

export interface Execution {
  /** The sheet's whole text at the time, and the part of it that was sent. */
  script: string;
  span: Span;
  startedAt: number;
  cancel: () => void;
  /** Absent while it runs. */
  outcome?: ScriptOutcome & { seconds: number };
}

const executions = createStore<Readonly<Record<string, Execution>>>({});

export function useExecution(sheet: string): Execution | undefined {
  return useSyncExternalStore(executions.subscribe, executions.get)[sheet];
}

export async function execute(client: Client, sheet: string, script: string, span: Span): Promise<ScriptOutcome> {
  const controller = new AbortController();
  const execution: Execution = { script, span, startedAt: performance.now(), cancel: () => controller.abort() };
  executions.set({ ...executions.get(), [sheet]: execution });
  const outcome = await client
    .runScript(script.slice(span.from, span.to), shownRows, controller.signal)
    .catch((error: unknown): ScriptOutcome => {
      const failure = controller.signal.aborted
        ? { kind: "cancelled", message: "Cancelled. Statements that had finished are not undone." }
        : { kind: "unavailable", message: error instanceof Error ? error.message : String(error) };
      return { results: [], error: failure };
    });
  const seconds = (performance.now() - execution.startedAt) / 1000;
  executions.set({ ...executions.get(), [sheet]: { ...execution, outcome: { ...outcome, seconds } } });
  return outcome;
}

/** The server counts from the start of what was sent, which may be a part of the sheet. */
function offsetInSheet({ script, span }: Execution, line: number, column: number): number {
  return span.from + offsetOf(script.slice(span.from, span.to), line, column);
}

/** The text of the statement that gave a result. */
export function statementOf({ script, span }: Execution, place: { line: number; column: number }): string {
  const sent = script.slice(span.from, span.to);
  const { from = 0, to = 0 } = statementAt(sent, offsetOf(sent, place.line, place.column)) ?? {};
  return sent.slice(from, to);
}

/** A script that gives a result again and changes nothing, if there is one. Each request starts with no settings. */
export function repeatOf(execution: Execution, result: StatementResult): string | undefined {
  const statement = statementOf(execution, result);
  if (!onlyReads(statement)) return undefined;
  const results = execution.outcome?.results ?? [];
  const earlier = results.slice(0, results.indexOf(result)).map((other) => statementOf(execution, other));
  return [...earlier.filter((text) => /^set\b/i.test(text)), statement].join("\n");
}

/** Where in the sheet the error is, if the server named a place. */
export function errorSpan(execution: Execution): Span | undefined {
  const { line, column = 1 } = execution.outcome?.error ?? {};
  if (line === undefined) return undefined;
  return tokenAt(execution.script.slice(0, execution.span.to), offsetInSheet(execution, line, column));
}

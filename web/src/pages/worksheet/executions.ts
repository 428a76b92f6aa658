// What each sheet is running or last ran. It goes on, and is kept, while other pages are shown.
import { useSyncExternalStore } from "react";
import type { Client } from "../../api/client.ts";
import type { ScriptOutcome, StatementResult } from "../../api/types.ts";
import { offsetOf, onlyReads, splitStatements, statementAt, tokenAt, type Span } from "../../sql/script.ts";
import { inForce, settingsIn } from "../../sql/settings.ts";
import { createStore } from "../../store.ts";

export const shownRows = 1000;

export interface Execution {
  /** The sheet's whole text at the time, and the part of it that was sent. */
  script: string;
  span: Span;
  /** The `SET` statements that were carried out first. */
  settings: readonly string[];
  startedAt: number;
  cancel: () => void;
  /** Absent while it runs. */
  outcome?: ScriptOutcome & { seconds: number };
}

const executions = createStore<Readonly<Record<string, Execution>>>({});

export function useExecution(sheet: string): Execution | undefined {
  return useSyncExternalStore(executions.subscribe, executions.get)[sheet];
}

/** By sheet, the `SET` statements that it has run. */
const heldSettings = createStore<Readonly<Record<string, readonly string[]>>>({});

export function useHeldSettings(sheet: string): readonly string[] {
  return useSyncExternalStore(heldSettings.subscribe, heldSettings.get)[sheet] ?? [];
}

export function holdSettings(sheet: string, settings: readonly string[]): void {
  heldSettings.set({ ...heldSettings.get(), [sheet]: inForce(settings) });
}

/** What holds for a run that starts at the offset. A `SET` above it outranks one that was run. */
export function settingsAt(script: string, offset: number, held: readonly string[]): string[] {
  return inForce([...held, ...settingsIn(script, offset)]);
}

function settingsRun(execution: Execution, results: readonly StatementResult[]): string[] {
  const { script, span } = execution;
  const sent = script.slice(span.from, span.to);
  // Each statement that succeeds has a result.
  return settingsIn(sent, splitStatements(sent)[results.length - 1]?.to ?? 0);
}

export async function execute(client: Client, sheet: string, script: string, span: Span): Promise<ScriptOutcome> {
  const controller = new AbortController();
  const held = (): readonly string[] => heldSettings.get()[sheet] ?? [];
  const settings = settingsAt(script, span.from, held());
  const execution: Execution = {
    script,
    span,
    settings,
    startedAt: performance.now(),
    cancel: () => controller.abort(),
  };
  executions.set({ ...executions.get(), [sheet]: execution });
  const outcome = await client
    .runScript(script.slice(span.from, span.to), shownRows, controller.signal, settings.join("\n"))
    .catch((error: unknown): ScriptOutcome => {
      const failure = controller.signal.aborted
        ? { kind: "cancelled", message: "Cancelled. Statements that had finished are not undone." }
        : { kind: "unavailable", message: error instanceof Error ? error.message : String(error) };
      return { results: [], error: failure };
    });
  holdSettings(sheet, [...held(), ...settingsRun(execution, outcome.results)]);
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

export interface Repeat {
  sql: string;
  settings: string;
}

/** What gives a result again and changes nothing, if anything does. */
export function repeatOf(execution: Execution, result: StatementResult): Repeat | undefined {
  const sql = statementOf(execution, result);
  if (!onlyReads(sql)) return undefined;
  const results = execution.outcome?.results ?? [];
  const earlier = settingsRun(execution, results.slice(0, results.indexOf(result)));
  return { sql, settings: [...execution.settings, ...earlier].join("\n") };
}

/** Where in the sheet the error is, if the server named a place. */
export function errorSpan(execution: Execution): Span | undefined {
  const { line, column = 1 } = execution.outcome?.error ?? {};
  if (line === undefined) return undefined;
  return tokenAt(execution.script.slice(0, execution.span.to), offsetInSheet(execution, line, column));
}

// EXCLUDE_COLUMNS matches the source's keys, loosely, while the ticks are by the table's columns. This tries it out.
import type { Client } from "../../api/client.ts";
import { replicates, type Draft } from "./draft.ts";
import { scriptFor } from "./job-sql.ts";

function isInside(name: string, outer: string): boolean {
  return name.startsWith(`${outer}.`) || name.startsWith(`${outer}[]`);
}

/** The innermost columns that the source would give a new table. A preview writes nothing. */
async function columnsLoaded(client: Client, draft: Draft): Promise<string[]> {
  const name = `trial_${Date.now()}`;
  const trial: Draft = {
    ...draft,
    name,
    target: "LAKE",
    catalog: "lake",
    database: name,
    table: name,
    primaryKey: "",
    declaredTypes: new Map(),
    expectations: [],
  };
  const names = (await client.preview(scriptFor(trial, { hasTable: true }))).schema.map((column) => column.name);
  return names.filter((outer) => !outer.startsWith("$") && !names.some((other) => isInside(other, outer)));
}

/** Says how the columns that the job would load differ from those that are ticked, if they do. */
export async function exclusionProblem(client: Client, draft: Draft): Promise<string | undefined> {
  if (draft.excludedColumns.length === 0 || replicates(draft)) return undefined;
  const all = await columnsLoaded(client, { ...draft, excludedColumns: [] });
  const loaded = await columnsLoaded(client, draft);
  const isTicked = (name: string): boolean => !draft.excludedColumns.some((out) => name === out || isInside(name, out));
  const kept = loaded.filter((name) => !isTicked(name));
  const lost = all.filter((name) => isTicked(name) && !loaded.includes(name));
  if (kept.length + lost.length === 0) return undefined;
  return [
    ...kept.map((name) => `${name} would still be loaded.`),
    ...lost.map((name) => `${name} would be left out too.`),
    "Keys that differ only in case, or that have the same dotted path, are left out together. Untick all or none of them.",
  ].join(" ");
}

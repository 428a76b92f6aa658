// Works out which names can come next in a statement: databases, tables, columns and their nested fields.
import type { NamedType } from "../api/types.ts";
import { quoteName, splitPath } from "../sql/quoting.ts";

export type TablePath = readonly [catalog: string, database: string, table: string];

export interface Mention {
  table: TablePath;
  alias: string | undefined;
}

export interface Suggestion {
  /** As SQL writes it. */
  label: string;
  type: "namespace" | "table" | "column";
  detail: string;
}

const name = String.raw`(?:"(?:[^"]|"")*"|[$\w]+)`;
const dottedName = new RegExp(String.raw`${name}(?:\.${name}){1,2}(?=(?:\s+(?:as\s+)?(${name}))?)`, "gi");
const nameAtEnd = new RegExp(String.raw`((?:${name}(?:\[\])*\.)*)("[^"]*|[$\w]*)$`);

function startsWith(path: readonly string[], prefix: readonly string[]): boolean {
  return prefix.every((part, index) => part.toLowerCase() === path[index]?.toLowerCase());
}

/** The ways to write a table's name. The catalog `lake` may be left out. */
function spellingsOf(table: TablePath): (readonly string[])[] {
  return table[0] === "lake" ? [table.slice(1), table] : [table];
}

/** The dotted name that is being typed at the end of the text: its finished parts, and the rest. */
export function nameBeingTyped(text: string): { qualifier: string[]; partial: string } {
  const [, qualifier = "", partial = ""] = nameAtEnd.exec(text) ?? [];
  return { qualifier: splitPath(qualifier), partial };
}

export function tablesMentioned(statement: string, tables: readonly TablePath[]): Mention[] {
  return Array.from(statement.matchAll(dottedName)).flatMap(([written, alias]) => {
    const path = splitPath(written);
    const table = tables.find((known) =>
      spellingsOf(known).some((way) => way.length === path.length && startsWith(way, path)),
    );
    return table ? [{ table, alias: alias && splitPath(alias)[0] }] : [];
  });
}

/** A part of a column's path, in which `items[]` stands for the elements of `items`. */
export function quoteField(part: string): string {
  return part.replace(/^.*?(?=(?:\[\])*$)/s, quoteName);
}

export function suggestNames(
  qualifier: readonly string[],
  tables: readonly TablePath[],
  mentions: readonly (Mention & { columns: readonly NamedType[] })[],
): Suggestion[] {
  const suggestions = new Map<string, Suggestion>();
  function offer(path: readonly string[], type: Suggestion["type"], detail: string): void {
    const next = path[qualifier.length];
    if (next === undefined || !startsWith(path, qualifier)) return;
    const label = quoteField(next);
    if (path.length === qualifier.length + 1) suggestions.set(label, { label, type, detail });
    else if (!suggestions.has(label)) suggestions.set(label, { label, type: "namespace", detail: "" });
  }
  for (const table of tables) for (const spelling of spellingsOf(table)) offer(spelling, "table", "table");
  for (const { table, alias, columns } of mentions) {
    // What follows a table may be a keyword rather than an alias, so an alias is followed but never offered.
    const owners = qualifier.length > 0 ? [[], [alias ?? table[2]], [table[2]]] : [[]];
    for (const { name, type } of columns)
      for (const owner of owners) offer([...owner, ...splitPath(name)], "column", type);
  }
  return [...suggestions.values()];
}

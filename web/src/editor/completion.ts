import { ifNotIn, snippetCompletion, type Completion, type CompletionSource } from "@codemirror/autocomplete";
import { keywordCompletionSource } from "@codemirror/lang-sql";
import type { NamedType } from "../api/types.ts";
import { quoteName } from "../sql/quoting.ts";
import { statementAt } from "../sql/script.ts";
import { commonFunctions, dialect } from "./dialect.ts";
import { nameBeingTyped, suggestNames, tablesMentioned, type TablePath } from "./names.ts";

/** What completion knows of the home. Columns are fetched only for the tables that a statement names. */
export interface Catalog {
  tables: readonly TablePath[];
  jobs: readonly string[];
  connections: readonly string[];
  columnsOf: (table: TablePath) => Promise<NamedType[]>;
}

const templates: Record<string, string> = {
  "CREATE JOB … COPY": "CREATE JOB ${name}\nAS COPY FROM FILES LOCATION = '${folder}'\nINTO ${database}.${table};",
  "CREATE JOB … INSERT":
    "CREATE JOB ${name} START_FROM = BEGINNING\nAS INSERT INTO ${target} MAP_COLUMNS_BY_NAME\nSELECT ${columns}\nFROM ${source}\nWHERE time_filter();",
  "CREATE MATERIALIZED VIEW …":
    "CREATE MATERIALIZED VIEW ${name} AS\nSELECT ${key}, count(*) AS total\nFROM ${source}\nGROUP BY ${key};",
};

const templateCompletions = Object.entries(templates).map(([label, template]) =>
  snippetCompletion(template, { label, type: "template", detail: "template", boost: -2 }),
);
const functionCompletions = commonFunctions.map((label) =>
  snippetCompletion(`${label}(\${})`, { label, type: "function", detail: "function", boost: -1 }),
);

function namesOf(names: readonly string[], detail: string): Completion[] {
  return names.map((name) => ({ label: quoteName(name), type: "table", detail, boost: 2 }));
}

export function completionSource(currentCatalog: () => Catalog): CompletionSource {
  const keywords = keywordCompletionSource(dialect, true);
  return ifNotIn(["String", "LineComment", "BlockComment"], async (context) => {
    const line = context.state.doc.lineAt(context.pos);
    const before = line.text.slice(0, context.pos - line.from).slice(-300);
    const { qualifier, partial } = nameBeingTyped(before);
    if (!context.explicit && qualifier.length === 0 && !/^\D/.test(partial)) return null;

    const catalog = currentCatalog();
    const script = context.state.doc.toString();
    const { from = 0, to = 0 } = statementAt(script, context.pos) ?? {};
    const mentions = await Promise.all(
      tablesMentioned(script.slice(from, to), catalog.tables).map(async (mention) => ({
        ...mention,
        // A table that cannot be described is reported when the statement runs.
        columns: await catalog.columnsOf(mention.table).catch(() => []),
      })),
    );
    const options: Completion[] = suggestNames(qualifier, catalog.tables, mentions).map((name) => ({
      ...name,
      // System columns come after the table's own.
      boost: name.label.startsWith("$") ? 0 : 1,
    }));

    if (qualifier.length === 0) {
      const lead = before.slice(0, before.length - partial.length);
      if (/\bjob\s+$/i.test(lead)) options.push(...namesOf(catalog.jobs, "job"));
      if (/\b(connection|s3|kafka|kinesis|postgres|mysql|mssql|odbc|snowflake)\s+$/i.test(lead)) {
        options.push(...namesOf(catalog.connections, "connection"));
      }
      options.push(...((await keywords(context))?.options ?? []), ...functionCompletions, ...templateCompletions);
    }
    // The editor has closed the quote already, and a suggestion brings its own.
    const isInQuotes = partial.startsWith('"') && context.state.sliceDoc(context.pos, context.pos + 1) === '"';
    const start = context.pos - partial.length;
    if (!isInQuotes) return { from: start, options, validFor: /^[$\w]*$/ };
    const matching = options.filter(({ label }) => label.toLowerCase().startsWith(partial.toLowerCase()));
    return { from: start, to: context.pos + 1, options: matching, filter: false };
  });
}

// Writes the script that a draft stands for. Conditions are SQL already, and all else that was typed is quoted.
import { quoteName, quotePath, quoteText, splitPath } from "../../sql/quoting.ts";
import { connectionFields, referencePatterns, type ConnectionField, type ConnectionKind } from "./connections.ts";
import { jobNameOf, readsDatabase, readsStream, replicates, type ConnectionDraft, type Draft } from "./draft.ts";

/** What the home has already. */
export interface Existing {
  hasTable: boolean;
}

type Option = readonly [name: string, sql: string | false];

function optionLines(options: readonly Option[]): string {
  return options.map(([name, sql]) => (sql ? `\n  ${name} = ${sql}` : "")).join("");
}

function textIfAny(text: string): string | false {
  return text.trim() !== "" && quoteText(text.trim());
}

function itemsOf(list: string): string[] {
  return list.split(",").flatMap((item) => item.trim() || []);
}

function columnList(columns: readonly string[]): string {
  return columns.map((column) => quotePath(splitPath(column))).join(", ");
}

function connectionValue({ option, type }: ConnectionField, connection: ConnectionDraft): string | false {
  const value = connection.values[option]?.trim() ?? "";
  if (value === "") return false;
  switch (type) {
    case "text":
      return quoteText(value);
    case "secret": {
      const store = connection.secretStores[option] ?? "env";
      // What cannot be a name may be the secret itself, so it stays out of the script.
      const isName = new RegExp(`^${referencePatterns[store]}$`).test(value);
      return `${store}(${quoteText(isName ? value : "")})`;
    }
    case "list":
      return `(${itemsOf(value).map(quoteText).join(", ")})`;
    case "flag":
      return "TRUE";
  }
}

export function connectionNameOf(kind: ConnectionKind, connection: ConnectionDraft): string {
  return connection.existing || connection.name.trim() || `my_${kind.toLowerCase()}`;
}

/** The connections that the script creates, in the order of its first statements. */
export function newConnections(draft: Draft): [ConnectionKind, ConnectionDraft][] {
  const used: [ConnectionKind, ConnectionDraft][] = [];
  if (draft.source !== "FILES") used.push([draft.source, draft.sourceConnection]);
  if (draft.target === "SNOWFLAKE") used.push([draft.target, draft.targetConnection]);
  return used.filter(([, connection]) => connection.existing === "");
}

function createConnection(kind: ConnectionKind, connection: ConnectionDraft): string {
  const name = connectionNameOf(kind, connection);
  const options = connectionFields[kind].map((field): Option => [field.option, connectionValue(field, connection)]);
  return `CREATE ${kind} CONNECTION ${quoteName(name)}${optionLines(options)}`;
}

function targetOwner(draft: Draft): string {
  return draft.target === "SNOWFLAKE" ? connectionNameOf("SNOWFLAKE", draft.targetConnection) : draft.catalog;
}

/** Names of tables ignore case. Those that are still missing have stand-ins, so that the script can be read. */
export function targetPath(draft: Draft): string[] {
  const names = [draft.database.trim() || "my_database", draft.table.trim() || "my_table"];
  return [targetOwner(draft), ...names.map((name) => name.toLowerCase())];
}

/** A job creates a plain table by itself, so this is only for one with something to declare. */
function createTable(draft: Draft, existing: Existing): string[] {
  if (draft.target !== "LAKE" || existing.hasTable || readsDatabase(draft)) return [];
  const columns = Array.from(draft.declaredTypes)
    .filter(([name]) => !draft.excludedColumns.includes(name))
    .map(([name, type]) => `${columnList([name])} ${type}`);
  const key = itemsOf(draft.primaryKey);
  const clauses = [
    draft.partitionsByDate && "PARTITIONED BY $event_date",
    key.length > 0 && `PRIMARY KEY ${columnList(key)}`,
    // Else a key would be unique only within each day.
    key.length > 0 && draft.partitionsByDate && "GLOBALLY_UNIQUE_KEYS = TRUE",
  ].filter((clause) => clause !== false);
  if (columns.length + clauses.length === 0) return [];
  return [[`CREATE TABLE ${quotePath(targetPath(draft))} (${columns.join(", ")})`, ...clauses].join("\n  ")];
}

function contentType({ format, delimiter, registryUrl }: Draft): string | false {
  switch (format) {
    case "AUTO":
      return false;
    case "CSV":
    case "TSV":
      return `(TYPE = ${format}${format === "CSV" && delimiter ? ` DELIMITER = ${quoteText(delimiter)}` : ""} INFER_TYPES = TRUE)`;
    case "AVRO_SCHEMA_REGISTRY":
      return `(TYPE = ${format} SCHEMA_REGISTRY_URL = ${quoteText(registryUrl.trim())})`;
    default:
      return format;
  }
}

function readingOptions(draft: Draft): Option[] {
  if (!readsDatabase(draft)) {
    return [
      ["CONTENT_TYPE", contentType(draft)],
      ["FILE_PATTERN", !readsStream(draft) && textIfAny(draft.filePattern)],
      ["START_FROM", draft.startFrom === "NOW" && "NOW"],
    ];
  }
  const isIncremental = draft.mode === "INCREMENTAL";
  const key = isIncremental && !replicates(draft) ? itemsOf(draft.keyColumns) : [];
  return [
    ["MODE", draft.mode],
    ["WATERMARK_COLUMN", isIncremental && draft.watermark.trim() !== "" && quoteName(draft.watermark.trim())],
    ["KEY_COLUMNS", key.length > 0 && `(${columnList(key)})`],
  ];
}

function sourceName({ source, sourceConnection }: Draft): string {
  return source === "FILES" ? source : `${source} ${quoteName(connectionNameOf(source, sourceConnection))}`;
}

function inputOption({ source, scope }: Draft): string {
  if (source === "FILES" || source === "S3") return "LOCATION";
  return source === "KAFKA" ? "TOPIC" : source === "KINESIS" ? "STREAM" : scope;
}

function createCopyJob(draft: Draft): string {
  const options = optionLines([
    ...readingOptions(draft),
    ["EXCLUDE_COLUMNS", draft.excludedColumns.length > 0 && `(${columnList(draft.excludedColumns)})`],
    ["COMMIT_INTERVAL", draft.commitInterval],
  ]);
  const expectations = draft.expectations.map(
    ({ name, condition, action }) =>
      // The condition ends its line, as it may end in a comment.
      `WITH EXPECTATION ${quoteName(name.trim())}\n  EXPECT ${condition.trim()}\n  ON VIOLATION ${action}`,
  );
  return [
    // SYNC lets transformations that read the table wait for this job, so that they miss no late row.
    `CREATE ${draft.target === "LAKE" ? "SYNC " : ""}JOB ${quoteName(jobNameOf(draft))}${options}`,
    `AS COPY FROM ${sourceName(draft)}\n  ${inputOption(draft)} = ${quoteText(draft.input.trim())}`,
    `INTO ${draft.target === "SNOWFLAKE" ? "SNOWFLAKE " : ""}${quotePath(targetPath(draft))}`,
    ...expectations,
  ].join("\n");
}

function createReplicationJob(draft: Draft): string {
  const pattern = textIfAny(draft.input);
  return [
    `CREATE REPLICATION JOB ${quoteName(jobNameOf(draft))}${optionLines([["COMMIT_INTERVAL", draft.commitInterval]])}`,
    `FROM ${sourceName(draft)}${optionLines([...readingOptions(draft), ["TABLE_INCLUDE_LIST", pattern && `(${pattern})`]])}`,
    `WITH REPLICATION GROUP mirror${optionLines([
      ["REPLICATION_TARGET", quoteName(targetOwner(draft))],
      ["TARGET_SCHEMA_NAME_EXPRESSION", textIfAny(draft.database)],
    ])}`,
  ].join("\n");
}

export function scriptFor(draft: Draft, existing: Existing): string {
  const statements = [
    ...newConnections(draft).map(([kind, connection]) => createConnection(kind, connection)),
    ...createTable(draft, existing),
    replicates(draft) ? createReplicationJob(draft) : createCopyJob(draft),
  ];
  return statements.map((statement) => `${statement};`).join("\n\n");
}

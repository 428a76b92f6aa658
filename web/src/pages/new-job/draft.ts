// All that the form has been told. It lives only in the page's memory.
import { databaseKinds, type ConnectionKind } from "./connections.ts";

export type SourceKind = "FILES" | Exclude<ConnectionKind, "SNOWFLAKE">;

export interface ConnectionDraft {
  /** Empty if a new one is to be created. */
  existing: string;
  name: string;
  /** By option. That of a secret is the name under which it is kept. */
  values: Readonly<Record<string, string>>;
  /** By option. An environment variable, unless it says otherwise. */
  secretStores: Readonly<Record<string, "env" | "secret">>;
}

export interface ExpectationDraft {
  name: string;
  condition: string;
  action: "REJECT" | "DROP" | "WARN" | "FAIL";
}

export interface Draft {
  source: SourceKind;
  sourceConnection: ConnectionDraft;
  /** The folder, S3 location, topic, stream, table, query or pattern of tables. */
  input: string;
  format: "AUTO" | "JSON" | "CSV" | "TSV" | "PARQUET" | "AVRO" | "AVRO_SCHEMA_REGISTRY";
  delimiter: string;
  registryUrl: string;
  filePattern: string;
  startFrom: "BEGINNING" | "NOW";
  scope: "TABLE" | "QUERY" | "TABLES";
  mode: "FULL" | "INCREMENTAL" | "CDC";
  watermark: string;
  keyColumns: string;

  target: "LAKE" | "SNOWFLAKE";
  targetConnection: ConnectionDraft;
  catalog: string;
  database: string;
  table: string;
  primaryKey: string;
  partitionsByDate: boolean;
  declaredTypes: ReadonlyMap<string, string>;
  excludedColumns: readonly string[];

  /** Empty for one that is made from the target's. */
  name: string;
  /** SQL, or empty for the default. */
  commitInterval: string;
  expectations: readonly ExpectationDraft[];
}

export interface DraftProps {
  draft: Draft;
  change: (changes: Partial<Draft>) => void;
}

export const blankConnection: ConnectionDraft = { existing: "", name: "", values: {}, secretStores: {} };

/** What belongs to one source, and is forgotten when another is chosen. */
export const blankSource = {
  sourceConnection: blankConnection,
  input: "",
  format: "AUTO",
  delimiter: "",
  registryUrl: "",
  filePattern: "",
  startFrom: "BEGINNING",
  scope: "TABLE",
  mode: "FULL",
  watermark: "",
  keyColumns: "",
  declaredTypes: new Map(),
  excludedColumns: [],
} satisfies Partial<Draft>;

export const blankDraft: Draft = {
  ...blankSource,
  source: "FILES",
  target: "LAKE",
  targetConnection: blankConnection,
  catalog: "lake",
  database: "",
  table: "",
  primaryKey: "",
  partitionsByDate: false,
  name: "",
  commitInterval: "",
  expectations: [],
};

export function readsDatabase({ source }: Draft): boolean {
  return databaseKinds.some((kind) => kind === source);
}

export function readsStream({ source }: Draft): boolean {
  return source === "KAFKA" || source === "KINESIS";
}

/** Whether it copies many tables, each into one of its own. */
export function replicates(draft: Draft): boolean {
  return readsDatabase(draft) && draft.scope === "TABLES";
}

export function jobNameOf(draft: Draft): string {
  const subject = (replicates(draft) ? draft.database : draft.table).trim().toLowerCase();
  return draft.name.trim() || `${replicates(draft) ? "replicate" : "load"}_${subject || "data"}`;
}

import { Cloud, Database, Folder, Radio } from "lucide-react";
import type { ReactNode } from "react";
import { useServer } from "../../api/context.ts";
import { SelectField, TextField } from "../../ui/fields.tsx";
import { Choices } from "./Choices.tsx";
import { ConnectionFields, useFirstConnection } from "./ConnectionFields.tsx";
import { blankSource, readsDatabase, readsStream, type Draft, type DraftProps, type SourceKind } from "./draft.ts";

function InputField({ draft, change }: DraftProps): ReactNode {
  const folder = useServer().working_folder ?? "its working folder";
  const wordings: Record<string, [label: string, placeholder: string, hint?: string]> = {
    FILES: ["Folder or file", "/data/orders", `On the server. A relative path starts at ${folder}.`],
    S3: ["Location", "s3://bucket/prefix/", "Every key that starts so is read."],
    KAFKA: ["Topic", "orders"],
    KINESIS: ["Stream", "orders"],
    TABLE: ["Source table", "public.orders"],
    QUERY: ["Query", "SELECT * FROM orders WHERE total > 0", "In the database's own SQL."],
    TABLES: ["Tables", String.raw`public\..*`, "A regular expression for schema.table. Leave it empty for all."],
  };
  const subject = readsDatabase(draft) ? draft.scope : draft.source;
  const [label = "", placeholder, hint] = wordings[subject] ?? [];
  return (
    <TextField
      {...{ label, placeholder, hint }}
      isWide
      required={subject !== "TABLES"}
      value={draft.input}
      onChange={(input) => change({ input })}
    />
  );
}

function RecordFields({ draft, change }: DraftProps): ReactNode {
  const formats: [Draft["format"], string][] = [
    ["AUTO", "Detect JSON, Parquet or Avro"],
    ["JSON", "JSON"],
    ["CSV", "CSV"],
    ["TSV", "TSV"],
    ["PARQUET", "Parquet"],
    ["AVRO", "Avro"],
  ];
  if (readsStream(draft)) formats.push(["AVRO_SCHEMA_REGISTRY", "Avro with a schema registry"]);
  return (
    <>
      <InputField draft={draft} change={change} />
      <SelectField label="Format" value={draft.format} options={formats} onChange={(format) => change({ format })} />
      <SelectField
        label="Start from"
        value={draft.startFrom}
        options={[
          ["BEGINNING", "The beginning"],
          ["NOW", "Now, skipping what is there"],
        ]}
        onChange={(startFrom) => change({ startFrom })}
      />
      {draft.format === "CSV" && (
        <TextField
          label="Delimiter"
          placeholder="Found from the first lines"
          value={draft.delimiter}
          onChange={(delimiter) => change({ delimiter })}
        />
      )}
      {draft.format === "AVRO_SCHEMA_REGISTRY" && (
        <TextField
          label="Registry address"
          required
          value={draft.registryUrl}
          onChange={(registryUrl) => change({ registryUrl })}
        />
      )}
      {!readsStream(draft) && (
        <TextField
          label="Only files that match"
          placeholder={String.raw`.*\.json`}
          hint="Optional. A regular expression."
          value={draft.filePattern}
          onChange={(filePattern) => change({ filePattern })}
        />
      )}
    </>
  );
}

const modeHints: Record<Draft["mode"], string> = {
  FULL: "Replaces all rows each time.",
  INCREMENTAL: "Merges changed rows, and does not see deletes.",
  CDC: "Copies once, then follows the log.",
};

function DatabaseFields({ draft, change }: DraftProps): ReactNode {
  const modes: [Draft["mode"], string][] = [
    ["FULL", "Full copies"],
    ["INCREMENTAL", "Incremental, by a watermark"],
  ];
  if (draft.scope !== "QUERY" && draft.source !== "ODBC") modes.push(["CDC", "Change capture"]);
  return (
    <>
      <SelectField
        label="Read"
        value={draft.scope}
        options={[
          ["TABLE", "One table"],
          ["QUERY", "A query"],
          ["TABLES", "Many tables, each into its own"],
        ]}
        onChange={(scope) => {
          const mode = scope === "QUERY" && draft.mode === "CDC" ? "FULL" : draft.mode;
          change({ scope, mode, input: "", excludedColumns: [] });
        }}
      />
      <SelectField
        label="Mode"
        hint={modeHints[draft.mode]}
        value={draft.mode}
        options={modes}
        onChange={(mode) => change({ mode })}
      />
      <InputField draft={draft} change={change} />
      {draft.mode === "INCREMENTAL" && (
        <TextField
          label="Watermark column"
          placeholder="updated_at"
          hint="It grows whenever a row changes."
          required
          value={draft.watermark}
          onChange={(watermark) => change({ watermark })}
        />
      )}
      {draft.mode === "INCREMENTAL" && draft.scope !== "TABLES" && (
        <TextField
          label="Key columns"
          placeholder="id"
          hint="What to merge by, if not the primary key."
          required={draft.scope === "QUERY"}
          value={draft.keyColumns}
          onChange={(keyColumns) => change({ keyColumns })}
        />
      )}
    </>
  );
}

export function SourceFields({ draft, change }: DraftProps): ReactNode {
  const firstConnection = useFirstConnection();
  const Details = readsDatabase(draft) ? DatabaseFields : RecordFields;
  return (
    <div className="card-body fields">
      <Choices<SourceKind>
        label="Kind of source"
        value={draft.source}
        options={[
          ["FILES", "Local files", Folder],
          ["S3", "Amazon S3", Cloud],
          ["KAFKA", "Kafka", Radio],
          ["KINESIS", "Kinesis", Radio],
          ["POSTGRES", "PostgreSQL", Database],
          ["MYSQL", "MySQL", Database],
          ["MSSQL", "SQL Server", Database],
          ["ODBC", "ODBC", Database],
        ]}
        onChange={(source) => change({ ...blankSource, source, sourceConnection: firstConnection(source) })}
      />
      {draft.source !== "FILES" && (
        <ConnectionFields
          kind={draft.source}
          connection={draft.sourceConnection}
          onChange={(sourceConnection) => change({ sourceConnection })}
        />
      )}
      <Details draft={draft} change={change} />
    </div>
  );
}

// The form's SQL, for each kind of source and target, as the real binary judges it.
import { connectionFields, databaseKinds, type ConnectionKind } from "../src/pages/new-job/connections.ts";
import { blankConnection, blankDraft, type ConnectionDraft, type Draft } from "../src/pages/new-job/draft.ts";
import { scriptFor } from "../src/pages/new-job/job-sql.ts";
import { expect, test } from "./support/fixtures.ts";

const emptyHome = { hasTable: false };

function filledConnection(kind: ConnectionKind): ConnectionDraft {
  const known: Record<string, string> = { ENDPOINT: "http://127.0.0.1:1", HOSTS: "127.0.0.1:1, 127.0.0.1:2" };
  const values = connectionFields[kind].map(
    ({ option, placeholder }) => [option, known[option] ?? placeholder ?? "NAME"] as const,
  );
  return {
    existing: "",
    name: `The ${kind}'s`,
    values: Object.fromEntries(values),
    secretStores: { PASSWORD: "secret" },
  };
}

const recordSources: Partial<Draft>[] = [
  { source: "FILES", input: "it's here", format: "CSV", delimiter: ";", filePattern: String.raw`.*\.csv` },
  { source: "FILES", input: "in", format: "TSV", excludedColumns: ["card", '"a b".c'] },
  { source: "S3", input: "s3://events/orders/", format: "PARQUET", startFrom: "NOW" },
  { source: "KAFKA", input: "orders", format: "AVRO_SCHEMA_REGISTRY", registryUrl: "http://127.0.0.1:1" },
  { source: "KINESIS", input: "orders", format: "JSON" },
];

const databaseSources = databaseKinds.flatMap((source): Partial<Draft>[] => [
  { source, input: "public.orders" },
  {
    source,
    scope: "QUERY",
    input: "SELECT 'a'",
    mode: "INCREMENTAL",
    watermark: "Updated At",
    keyColumns: "id, order",
  },
  { source, scope: "TABLES", input: String.raw`public\..*`, mode: source === "ODBC" ? "FULL" : "CDC" },
]);

const targets: Partial<Draft>[] = [
  { primaryKey: "id", partitionsByDate: true, declaredTypes: new Map([["total", "decimal(18, 2)"]]) },
  { target: "SNOWFLAKE", targetConnection: filledConnection("SNOWFLAKE") },
];

for (const target of targets) {
  test(`writes SQL that the binary accepts, from every source into ${target.target ?? "LAKE"}`, ({ freshet }) => {
    const scripts = [...recordSources, ...databaseSources].map(({ source = "FILES", ...rest }) =>
      scriptFor(
        {
          ...blankDraft,
          ...rest,
          ...target,
          source,
          sourceConnection: source === "FILES" ? blankConnection : filledConnection(source),
          database: "select",
          table: 'My "orders"',
          commitInterval: "15 MINUTES",
          expectations: [{ name: "is positive", condition: "total > 0 -- No refunds", action: "WARN" }],
        },
        emptyHome,
      ),
    );
    freshet.write("jobs.sql", scripts.join("\n\n"));
    expect(() => freshet.command("check", "--syntax-only", "jobs.sql")).not.toThrow();
  });
}

test("refers to secrets, and uses what the home has", () => {
  const draft: Draft = {
    ...blankDraft,
    source: "KAFKA",
    sourceConnection: { ...blankConnection, values: { HOSTS: "a:1, b:2", CONSUMER_PROPERTIES: "KAFKA_PROPERTIES" } },
    input: "orders",
    database: "Shop",
    table: "Orders",
    primaryKey: "id",
  };
  const connection = `KAFKA CONNECTION my_kafka
  HOSTS = ('a:1', 'b:2')
  CONSUMER_PROPERTIES = env('KAFKA_PROPERTIES');`;
  const table = "CREATE TABLE lake.shop.orders ()\n  PRIMARY KEY id;";
  const job = "CREATE SYNC JOB load_orders\nAS COPY FROM KAFKA my_kafka\n  TOPIC = 'orders'\nINTO lake.shop.orders;";
  expect(scriptFor(draft, emptyHome)).toBe(`CREATE ${connection}\n\n${table}\n\n${job}`);
  expect(scriptFor(draft, { hasTable: true })).toBe(`CREATE ${connection}\n\n${job}`);
  const sourceConnection = { ...blankConnection, existing: "my_kafka" };
  expect(scriptFor({ ...draft, sourceConnection, primaryKey: "" }, emptyHome)).toBe(job);
});

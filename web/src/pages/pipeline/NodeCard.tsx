import { Cloud, Database, Folder, Layers, Radio, Snowflake, Table2, Zap, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import type { Job, TableHealth } from "../../api/types.ts";
import { formatScore, lastSegment } from "../../format.ts";
import { healthOf, lagText, scoreTone, type Health } from "../../health.ts";
import { splitPath } from "../../sql/quoting.ts";
import type { GraphNode } from "./graph.ts";

const externalKinds: readonly [pattern: RegExp, label: string, icon: LucideIcon][] = [
  [/^s3\b/i, "Amazon S3", Cloud],
  [/^kafka\b/i, "Kafka", Radio],
  [/^kinesis\b/i, "Kinesis", Radio],
  [/^snowflake\b/i, "Snowflake", Snowflake],
  [/^(jdbc:)?postgres/i, "PostgreSQL", Database],
  [/^(jdbc:)?(mysql|mariadb)\b/i, "MySQL", Database],
  [/^(jdbc:)?(mssql|sqlserver)\b/i, "SQL Server", Database],
  [/^(\/|files?\b)/i, "Local files", Folder],
];

/** The part that tells it from its like: a database's table or query, a connection, a topic or a folder. */
function externalTitle(name: string): string {
  if (name === "FILES") return "Not read yet";
  const inDatabase = /^(?!s3:|file:)[a-z]+:\S* (.+)/s.exec(name) ?? /^[A-Z0-9]+ (?:\w+\.)?(.+)/s.exec(name);
  return inDatabase?.[1] ?? lastSegment(name);
}

function Lines(props: { icon: LucideIcon; title: string; status?: Health; children: ReactNode }): ReactNode {
  return (
    <>
      <span className="node-title">
        <props.icon />
        <span className="clipped">{props.title}</span>
      </span>
      <span className="node-detail">
        {props.status && <span className={`node-status ${props.status.tone}`}>{props.status.label}</span>}
        <span className="clipped">{props.children}</span>
      </span>
    </>
  );
}

function tableAlarm(table: TableHealth | undefined): Health | undefined {
  if (table?.failing_checks) return { label: "Check fails", tone: "bad" };
  return table?.is_stale ? { label: "Stale", tone: "warn" } : undefined;
}

/** What a node of the graph says. */
export function NodeCard({ node, job, table }: { node: GraphNode; job?: Job; table?: TableHealth }): ReactNode {
  if (node.kind === "external") {
    const [, label = "Database", icon = Database] = externalKinds.find(([pattern]) => pattern.test(node.name)) ?? [];
    return (
      <Lines icon={icon} title={externalTitle(node.name)}>
        {label}
      </Lines>
    );
  }
  const tableTitle = splitPath(node.name.replace(/^lake\./, "")).join(".");
  if (node.kind === "table") {
    const alarm = tableAlarm(table);
    return (
      <Lines icon={Table2} title={tableTitle} status={alarm}>
        {table?.score == null ? "Table" : !alarm && "Quality"}{" "}
        {table?.score != null && (
          <span className={`node-status ${scoreTone(table.score)}`}>{formatScore(table.score)}</span>
        )}
      </Lines>
    );
  }
  const isView = node.kind === "view";
  return (
    <Lines icon={isView ? Layers : Zap} title={isView ? tableTitle : node.name} status={job && healthOf(job)}>
      {job?.lag_seconds != null && `lag ${lagText(job)}`}
    </Lines>
  );
}

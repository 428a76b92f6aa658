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

function tableStatus(table: TableHealth | undefined): Health | undefined {
  if (table?.failing_checks) return { label: "Check fails", tone: "bad" };
  if (table?.is_stale) return { label: "Stale", tone: "warn" };
  return table?.score == null ? undefined : { label: formatScore(table.score), tone: scoreTone(table.score) };
}

/** What a node of the graph says. */
export function NodeCard({ node, job, table }: { node: GraphNode; job?: Job; table?: TableHealth }): ReactNode {
  if (node.kind === "external") {
    const [, label = "Database", icon = Database] = externalKinds.find(([pattern]) => pattern.test(node.name)) ?? [];
    const title = node.name === "FILES" ? "Not read yet" : lastSegment(node.name.replace(/^[A-Z0-9]+ /, ""));
    return (
      <Lines icon={icon} title={title}>
        {label}
      </Lines>
    );
  }
  const [catalog, ...path] = splitPath(node.name);
  if (node.kind === "table") {
    return (
      <Lines icon={Table2} title={path.join(".")} status={tableStatus(table)}>
        in {catalog}
      </Lines>
    );
  }
  const isView = node.kind === "view";
  return (
    <Lines icon={isView ? Layers : Zap} title={isView ? path.join(".") : node.name} status={job && healthOf(job)}>
      {job?.lag_seconds != null && `lag ${lagText(job)}`}
    </Lines>
  );
}

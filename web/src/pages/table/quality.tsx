// A table's scores over time, and the checks that count towards them.
import { Gauge, ListChecks } from "lucide-react";
import type { ReactNode } from "react";
import { useCanChange } from "../../api/context.ts";
import { pace, useRows } from "../../api/queries.ts";
import { qualityDimensions, type QualityScores, type TableHealth } from "../../api/types.ts";
import { capitalised, formatCount, formatScore } from "../../format.ts";
import { quotePath, quoteText, splitPath } from "../../sql/quoting.ts";
import { DataTable } from "../../ui/DataTable.tsx";
import { Empty, Loaded } from "../../ui/feedback.tsx";
import { Card, Facts } from "../../ui/layout.tsx";
import { useTimeRange } from "../../ui/time-range.tsx";
import { TimeChart, type ChartStyle } from "../../ui/TimeChart.tsx";
import { Ago, Badge, Score } from "../../ui/values.tsx";
import { openInWorksheet } from "../worksheet/sheets.ts";
import "./quality.css";

type ScoreBucket = QualityScores & { start: number; overall: number | null };

const scoreNames = ["overall", ...qualityDimensions] as const;
const colours = ["teal", "violet", "amber", "rose", "good", "muted"];

const chartStyle: ChartStyle = {
  shape: "steps",
  series: scoreNames.map((name, index) => ({ label: capitalised(name), colour: colours[index] ?? "muted" })),
  formatValue: formatScore,
  formatTick: formatScore,
  // Most scores are near 1, so the axis starts just below the lowest.
  range: (min) => {
    const span = Math.max(0.02, (1 - min) * 1.25);
    return [Math.max(0, 1 - span), 1 + span / 30];
  },
};

export function QualityChart({ table, health }: { table: string; health: TableHealth | undefined }): ReactNode {
  const range = useTimeRange(health?.last_commit_at);
  // Scores hold until the next ones, so all that came before the range counts as of its first bucket.
  const query = useRows<ScoreBucket>(
    `SELECT ${range.bucketSql(`greatest(scored_at, ${range.startSql})`)} AS start, ${scoreNames.join(", ")}
     FROM system.audit.quality WHERE target = ${quoteText(table)}
     QUALIFY row_number() OVER (PARTITION BY start ORDER BY scored_at DESC) = 1 ORDER BY start`,
    { refetchInterval: pace.steady, keepsPrevious: true },
  );

  function renderChart(buckets: readonly ScoreBucket[]): ReactNode {
    if (buckets.length === 0) {
      return (
        <Empty icon={Gauge} title="No scores yet">
          A table is scored when a job commits to it or a check runs: by its rejects, failed casts, late rows,
          expectations and checks.
        </Empty>
      );
    }
    const inForce = range.buckets.map((start) => buckets.findLast((bucket) => bucket.start <= start));
    const values = scoreNames.map((name) => inForce.map((bucket) => bucket?.[name] ?? null));
    const current = qualityDimensions.map(
      (name) => [capitalised(name), <Score key={name} score={health?.[name]} />] as const,
    );
    return (
      <div className="quality">
        <TimeChart
          label={`Quality over time, now ${formatScore(buckets.at(-1)?.overall)}`}
          style={chartStyle}
          times={range.buckets}
          values={values}
        />
        <Facts facts={Object.fromEntries(current)} />
      </div>
    );
  }

  return (
    <Card title="Quality over time" actions={range.picker}>
      <Loaded query={query}>{renderChart}</Loaded>
    </Card>
  );
}

interface Check {
  check_name: string;
  definition: string;
  passed: boolean | null;
  checked: number | null;
  failed: number | null;
  last_checked_at: string | null;
}

function outcomeOf({ passed }: Check): ReactNode {
  if (passed === null) return <Badge label="Not run yet" />;
  return <Badge tone={passed ? "good" : "bad"} label={passed ? "Holds" : "Fails"} />;
}

export function Checks({ table }: { table: string }): ReactNode {
  const query = useRows<Check>(`SELECT * FROM system.monitoring.checks WHERE table_name = ${quoteText(table)}`, {
    refetchInterval: pace.steady,
  });
  const template = `CREATE CHECK unique_id ON ${quotePath(splitPath(table))} UNIQUE (id) EVERY 1 HOUR;\n`;
  const addButton = useCanChange() && (
    <button className="button" onClick={() => openInWorksheet("Check", template)}>
      Write one in the worksheet
    </button>
  );
  return (
    <Loaded query={query}>
      {(checks) => (
        <DataTable
          label="Checks"
          rows={checks}
          empty={
            <Empty icon={ListChecks} title="No checks" actions={addButton}>
              A check is a rule for the whole table, such as unique keys or freshness. It runs before each commit, or on
              a schedule.
            </Empty>
          }
          columns={[
            { title: "Name", cell: (check) => <span className="name">{check.check_name}</span> },
            { title: "Outcome", cell: outcomeOf },
            { title: "Definition", kind: "prose", cell: (check) => <code>{check.definition}</code> },
            { title: "Checked", kind: "number", cell: (check) => formatCount(check.checked) },
            { title: "Failed", kind: "number", cell: (check) => formatCount(check.failed) },
            { title: "Last run", kind: "number", cell: (check) => <Ago time={check.last_checked_at} /> },
          ]}
        />
      )}
    </Loaded>
  );
}

// Shows that each row of a run is accounted for.
import { Check, X } from "lucide-react";
import type { ReactNode } from "react";
import type { Balance, Run } from "../../api/types.ts";
import { absent, formatCount } from "../../format.ts";
import { mergedOf } from "./merged.ts";
import "./run-balance.css";

function sharesOf(run: Run): [fate: string, rows: number][] {
  return [
    ["written", run.rows_written],
    ["filtered", run.rows_filtered],
    ["rejected", run.rows_rejected],
    ["merged", mergedOf(run)],
  ];
}

function Bar({ run }: { run: Run }): ReactNode {
  const shares = sharesOf(run).filter(([, rows]) => rows > 0);
  return (
    <span className="balance-bar" title={shares.map(([fate, rows]) => `${formatCount(rows)} ${fate}`).join(", ")}>
      {shares.map(([fate, rows]) => (
        <span key={fate} className={fate} style={{ flexGrow: rows }} />
      ))}
    </span>
  );
}

/** The verdict is the server's, from the run's balance of kind `rows`. A run that failed early has none. */
export function BalanceSummary({ run, passed }: { run: Run; passed: boolean | undefined }): ReactNode {
  if (passed === undefined) return absent;
  return (
    <span className={`balance-summary toned ${passed ? "good" : "bad"}`}>
      <Bar run={run} />
      {passed ? <Check /> : <X />}
      {passed ? "Balanced" : "Unbalanced"}
    </span>
  );
}

export function BalanceEquation({ run, balance }: { run: Run; balance: Balance }): ReactNode {
  const origins = [
    ["read", run.rows_read],
    ["produced", run.rows_produced],
  ] as const;
  const [origin = "to account for"] = origins.find(([, rows]) => rows === balance.checked) ?? [];
  return (
    <div className="card-body balance-equation">
      <p>
        <span>
          <b>{formatCount(balance.checked)}</b> {origin}
        </span>
        {sharesOf(run).map(([fate, rows], index) => (
          <span key={fate} className={fate}>
            <em>{index > 0 ? " + " : balance.passed ? " = " : " ≠ "}</em>
            <b>{formatCount(rows)}</b> {fate}
          </span>
        ))}
      </p>
      <Bar run={run} />
    </div>
  );
}

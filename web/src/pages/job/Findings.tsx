import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useClient } from "../../api/context.ts";
import { objectsOf } from "../../api/client.ts";
import { capitalised, countOf } from "../../format.ts";
import type { Tone } from "../../health.ts";
import { Callout, Loaded, Waiting } from "../../ui/feedback.tsx";
import { Badge } from "../../ui/values.tsx";
import { openInWorksheet } from "../worksheet/sheets.ts";

interface Finding {
  finding: string;
  location: string | null;
  rows: number | null;
  detail: string | null;
  repair: string | null;
}

function toneOf(finding: string): Tone {
  if (["verified", "ok", "committed"].includes(finding)) return "good";
  if (["missing", "extra", "changed", "unreadable", "unbalanced", "failed"].includes(finding)) return "bad";
  return ["rewritten", "pending", "undone", "replaced", "foreign"].includes(finding) ? "neutral" : "warn";
}

function FindingCallout({ finding, location, rows, detail, repair }: Finding): ReactNode {
  const action = repair && (
    <button className="button" title={repair} onClick={() => openInWorksheet("Repair", `${repair}\n`)}>
      Open the repair
    </button>
  );
  return (
    <Callout tone={toneOf(finding)} title={capitalised(finding) + (location ? `: ${location}` : "")} action={action}>
      {detail} {rows !== null && rows > 0 && toneOf(finding) !== "good" && <Badge label={countOf(rows, "row")} />}
    </Callout>
  );
}

/** Runs `VERIFY` or `DIAGNOSE` once when it is shown, and cancels that when it is taken away. */
export function Findings({ statement, activity }: { statement: string; activity: string }): ReactNode {
  const client = useClient();
  const query = useQuery({
    queryKey: ["findings", statement],
    queryFn: ({ signal }) => client.runScript(statement, 1000, signal),
    staleTime: "static",
    gcTime: 0,
  });
  if (query.isPending) return <Waiting>{activity}</Waiting>;
  return (
    <Loaded query={query}>
      {({ results, error }) => (
        <>
          {objectsOf<Finding>(results[0]).map((finding, index) => (
            <FindingCallout key={index} {...finding} />
          ))}
          {error && <Callout tone="bad">{error.message}</Callout>}
        </>
      )}
    </Loaded>
  );
}

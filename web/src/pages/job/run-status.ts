import type { Run } from "../../api/types.ts";
import { capitalised, epochSeconds } from "../../format.ts";
import type { Health, Tone } from "../../health.ts";

const tones: Record<string, Tone> = { committed: "good", running: "accent", failed: "bad", abandoned: "warn" };

/** Of a run, or of one of its tasks. */
export function statusBadge(status: string): Health {
  return { label: capitalised(status), tone: tones[status] ?? "neutral" };
}

export function secondsTaken(run: Run): number | null {
  return run.ended_at === null ? null : epochSeconds(run.ended_at) - epochSeconds(run.started_at);
}

export function kindText(run: Run): string {
  return run.kind === "rejects" ? "Replay of rejects" : capitalised(run.kind);
}

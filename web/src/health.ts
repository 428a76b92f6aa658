// What a job's state and a table's score mean to someone who is on call.
import type { Job } from "./api/types.ts";
import { formatDuration, formatShortCount } from "./format.ts";

export type Tone = "good" | "warn" | "bad" | "accent" | "neutral";

export interface Health {
  label: string;
  tone: Tone;
}

/** A busy job is always a little behind, which is no cause for concern. */
const toleratedLagSeconds = 300;

export function healthOf(job: Job): Health {
  const isBehind = (job.lag_seconds ?? 0) > toleratedLagSeconds;
  switch (job.state) {
    case "new":
      return { label: "Starting", tone: "accent" };
    case "running":
      return isBehind ? { label: "Catching up", tone: "warn" } : { label: "Running", tone: "good" };
    case "idle":
      return isBehind ? { label: "Behind", tone: "warn" } : { label: "Healthy", tone: "good" };
    case "paused":
      return { label: "Paused", tone: "neutral" };
    case "waiting":
      return { label: "Waiting", tone: "warn" };
    case "failing":
      return { label: "Failing", tone: "bad" };
    case "interrupted":
      return { label: "Interrupted", tone: "bad" };
  }
}

export function needsAttention(job: Job): boolean {
  return ["warn", "bad"].includes(healthOf(job).tone);
}

export function lagText(job: Job): string {
  const messages = job.lag_records ? `, ${formatShortCount(job.lag_records)} left` : "";
  return formatDuration(job.lag_seconds) + messages;
}

export function scoreTone(score: number | null | undefined): Tone {
  if (score == null) return "neutral";
  return score >= 0.99 ? "good" : score >= 0.9 ? "warn" : "bad";
}

// Numbers and times as the console shows them. Times stay in UTC, as everywhere in Freshet.

export const absent = "–";

const whole = new Intl.NumberFormat("en-US");
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });

export function formatCount(count: number | null | undefined): string {
  return count == null ? absent : whole.format(count);
}

export function formatShortCount(count: number): string {
  return short.format(count);
}

export function countOf(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatBytes(bytes: number | null | undefined): string {
  if (bytes == null) return absent;
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${(bytes / 1000 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power] ?? ""}`;
}

export function formatDuration(seconds: number | null | undefined): string {
  if (seconds == null) return absent;
  if (seconds > 0 && seconds < 1) return `${Math.ceil(seconds * 1000)} ms`;
  if (seconds < 60) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172_800) return `${Number((seconds / 3600).toFixed(1))} h`;
  return `${Math.floor(seconds / 86_400)} days`;
}

/** Rounds down, so that only a perfect score shows as 100%. */
export function formatScore(score: number | null | undefined): string {
  return score == null ? absent : `${Math.floor(score * 1000 + 1e-9) / 10}%`;
}

export function epochSeconds(time: string): number {
  return Date.parse(`${time.replace(" ", "T")}Z`) / 1000;
}

export function timeAt(seconds: number): string {
  return formatTime(new Date(seconds * 1000).toISOString().replace("T", " "));
}

export function formatTime(time: string): string {
  return time.slice(0, "2026-01-08 06:00:02".length);
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The last part of a path or URL, with whatever follows it. */
export function lastSegment(location: string): string {
  return /[^/]+\/?$/.exec(location)?.[0] ?? location;
}

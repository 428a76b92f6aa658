// Small pieces that show one value.
import { useEffect, useState, type ReactNode } from "react";
import type { StatementResult } from "../api/types.ts";
import { absent, epochSeconds, formatDuration, formatScore, formatTime, lastSegment } from "../format.ts";
import { scoreTone, type Tone } from "../health.ts";
import { links } from "../routes.ts";
import { isTableName } from "../sql/quoting.ts";

export function Badge({ tone = "neutral", label }: { tone?: Tone; label: string }): ReactNode {
  return <span className={`badge ${tone}`}>{label}</span>;
}

export function Score({ score }: { score: number | null | undefined }): ReactNode {
  return score == null ? absent : <Badge tone={scoreTone(score)} label={formatScore(score)} />;
}

/** Seconds since 1970, renewed at the given pace. */
export function useNow(everyMilliseconds: number): number {
  const [now, setNow] = useState(() => Date.now() / 1000);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now() / 1000), everyMilliseconds);
    return () => clearInterval(timer);
  }, [everyMilliseconds]);
  return now;
}

export function Ago({ time }: { time: string | null | undefined }): ReactNode {
  const now = useNow(1000);
  if (!time) return absent;
  const seconds = Math.floor(now - epochSeconds(time));
  return <time title={`${formatTime(time)} UTC`}>{seconds < 1 ? "just now" : `${formatDuration(seconds)} ago`}</time>;
}

/** Text that may be long, such as a path. It is cut at the start, since its end says most. */
export function Tail({ text, title = text }: { text: string; title?: string }): ReactNode {
  return (
    <span className="tail" title={title}>
      <bdi>{text}</bdi>
    </span>
  );
}

/** A record's place, without the folders that lead to its file. */
export function Position({ text }: { text: string }): ReactNode {
  return <Tail text={lastSegment(text)} title={text} />;
}

/** A source or target, with a link if it has a page. */
export function Dataset({ name }: { name: string }): ReactNode {
  const text = <Tail text={name} />;
  return isTableName(name) ? <a href={links.table(name)}>{text}</a> : text;
}

export function messagesOf(results: readonly StatementResult[]): string {
  return results
    .flatMap(({ message, differences, notices }) => [message ?? [], differences, notices].flat())
    .join("\n");
}

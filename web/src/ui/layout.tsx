// The frames that pages are made of.
import { useEffect, useId, type ReactNode } from "react";
import type { Tone } from "../health.ts";

interface PageProps {
  title: string;
  parent?: { label: string; link: string };
  badges?: ReactNode;
  summary?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Freshet`;
  }, [title]);
}

export function Page({ title, parent, badges, summary, actions, children }: PageProps): ReactNode {
  useTitle(title);
  return (
    <div className="page">
      <div className="page-head">
        <div>
          <div className="row">
            {parent && (
              <a className="parent" href={parent.link}>
                {parent.label}
              </a>
            )}
            <h1>{title}</h1>
            {badges}
          </div>
          {summary && <div className="summary">{summary}</div>}
        </div>
        <div className="row">{actions}</div>
      </div>
      {children}
    </div>
  );
}

export function Card(props: { title: string; note?: ReactNode; actions?: ReactNode; children: ReactNode }): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <div className="card-head">
        <h2 id={id}>{props.title}</h2>
        <span className="muted">{props.note}</span>
        <div className="row">{props.actions}</div>
      </div>
      {props.children}
    </section>
  );
}

export function Stats({ children }: { children: ReactNode }): ReactNode {
  return <dl className="card stats">{children}</dl>;
}

export function Stat(props: { label: string; tone?: Tone; note?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div>
      <dt>{props.label}</dt>
      <dd className={`figure ${props.tone ?? ""}`}>{props.children}</dd>
      <dd className="muted clipped">{props.note}</dd>
    </div>
  );
}

/** Labelled values. Those that are null are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([label, value]) =>
          value != null && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

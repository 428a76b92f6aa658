// What stands in for data that is loading, missing or in trouble.
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, CircleCheck, Info, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import type { Tone } from "../health.ts";

const toneIcons: Record<Tone, LucideIcon> = {
  good: CircleCheck,
  warn: TriangleAlert,
  bad: CircleAlert,
  accent: Info,
  neutral: Info,
};

interface CalloutProps {
  tone: Tone;
  title?: string;
  action?: ReactNode;
  className?: string;
  children?: ReactNode;
}

export function Callout({ tone, title, action, className = "", children }: CalloutProps): ReactNode {
  const Icon = toneIcons[tone];
  return (
    <div className={`callout ${tone} ${className}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div>
        {title && <strong>{title}</strong>}
        {children && <div>{children}</div>}
      </div>
      {action}
    </div>
  );
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, actions, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon />
      </span>
      <h3>{title}</h3>
      <p className="muted">{children}</p>
      {actions && <div className="row">{actions}</div>}
    </div>
  );
}

export function Spinner(): ReactNode {
  return <LoaderCircle className="spinner" />;
}

export function Waiting({ children = "Loading…" }: { children?: ReactNode }): ReactNode {
  return (
    <div className="waiting" role="status">
      <Spinner /> {children}
    </div>
  );
}

/** Data that has been loaded stays in view if a later poll fails. */
export function Loaded<T>(props: { query: UseQueryResult<T>; children: (data: T) => ReactNode }): ReactNode {
  const { data, error, refetch } = props.query;
  if (data !== undefined) return props.children(data);
  if (!error) return <Waiting />;
  return (
    <Callout
      tone="bad"
      title="This could not be loaded"
      className="inset"
      action={
        <button className="button" onClick={() => void refetch()}>
          Try again
        </button>
      }
    >
      {error.message}
    </Callout>
  );
}

// The console's addresses. They live in the fragment, so the server has one page to serve.
import { useSyncExternalStore } from "react";

export interface Route {
  section: string;
  /** The job or table, in the sections that have them. */
  name: string | undefined;
  parameters: URLSearchParams;
}

function address(section: string, name?: string, parameters: Record<string, string | undefined> = {}): string {
  const query = new URLSearchParams(
    Object.entries(parameters).filter((entry): entry is [string, string] => entry[1] !== undefined),
  ).toString();
  return `#/${section}${name === undefined ? "" : `/${encodeURIComponent(name)}`}${query ? `?${query}` : ""}`;
}

export const links = {
  pipeline: address(""),
  jobs: address("jobs"),
  job: (name: string, run?: string): string => address("jobs", name, { run }),
  rejects: (job?: string, run?: string): string => address("rejects", undefined, { job, run }),
  tables: address("tables"),
  table: (name: string): string => address("tables", name),
  worksheet: address("worksheet"),
  newJob: address("new-job"),
};

export function navigate(link: string): void {
  location.hash = link;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function subscribe(onChange: () => void): () => void {
  addEventListener("hashchange", onChange);
  return () => removeEventListener("hashchange", onChange);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  const [, section = "", name, query] = /^#\/([^/?]*)(?:\/([^?]+))?\/?(?:\?(.*))?$/.exec(hash) ?? [];
  return { section, name: name && decoded(name), parameters: new URLSearchParams(query) };
}

// Requests to the server. Addresses are relative, so the console works behind a proxy's prefix.
import type { Session } from "../session.ts";
import { parseExactly } from "./exact-json.ts";
import type { Failure, Preview, ScriptOutcome, StatementResult } from "./types.ts";

export class ApiError extends Error {
  /** 0 if the server was out of reach. */
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

type Parameters = Record<string, string | number | undefined>;

async function failureOf(response: Response): Promise<ApiError> {
  const body = (await response.json().catch(() => null)) as { error?: Failure } | null;
  return new ApiError(body?.error?.message ?? `The server answered with status ${response.status}.`, response.status);
}

function resultsOf({ results, error }: ScriptOutcome): StatementResult[] {
  if (error) throw new ApiError(error.message, 400);
  return results;
}

/** A result's rows, keyed by the names of its columns. */
export function objectsOf<Row>(result: StatementResult | undefined): Row[] {
  const { columns = [], rows = [] } = result ?? {};
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, index) => [name, row[index]])) as Row);
}

export class Client {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  async get<T>(path: string, parameters: Parameters = {}, signal?: AbortSignal): Promise<T> {
    const query = Object.entries(parameters)
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`))
      .join("&");
    const response = await this.#send(query ? `${path}?${query}` : path, { signal });
    if (!response.ok) throw await failureOf(response);
    return (await response.json()) as T;
  }

  /** A statement's failure is part of the outcome. Cells keep every digit, so print them with `cellText`. */
  async runScript(sql: string, maxRows: number, signal?: AbortSignal, settings?: string): Promise<ScriptOutcome> {
    return this.#outcome(await this.#post("statements", { sql, settings, max_rows: maxRows }, signal), parseExactly);
  }

  /** Throws if a statement fails. */
  async execute(sql: string): Promise<StatementResult[]> {
    return resultsOf(await this.runScript(sql, 1000));
  }

  async actOnJob(job: string, action: "pause" | "resume"): Promise<StatementResult[]> {
    return resultsOf(
      await this.#outcome(await this.#post(`jobs/${encodeURIComponent(job)}/${action}`, {}), JSON.parse),
    );
  }

  /** The rows of one query as objects, with ordinary numbers. `DESCRIBE` gives a row for each nested field. */
  async select<Row>(sql: string, signal?: AbortSignal): Promise<Row[]> {
    const response = await this.#post("statements", { sql, max_rows: 10_000, outline: true }, signal);
    return objectsOf<Row>(resultsOf(await this.#outcome(response, JSON.parse))[0]);
  }

  /** Runs the statement again, for all of its rows. The server makes them safe for spreadsheets. */
  async exportCsv(sql: string, settings: string): Promise<Blob> {
    const response = await this.#post("statements", { sql, settings }, undefined, "text/csv");
    if (!response.ok) throw await failureOf(response);
    // CSV has no place for an error, so the server breaks the reply off.
    return response.blob().catch(() => {
      throw new ApiError("The query failed after its first rows, or the connection was lost.", 0);
    });
  }

  async preview(sql: string): Promise<Preview> {
    const response = await this.#post("preview", { sql });
    if (!response.ok) throw await failureOf(response);
    return parseExactly(await response.text()) as Preview;
  }

  async #outcome(response: Response, parse: (text: string) => unknown): Promise<ScriptOutcome> {
    if (!response.headers.get("Content-Type")?.includes("json")) throw await failureOf(response);
    const { results = [], error = null } = parse(await response.text()) as Partial<ScriptOutcome>;
    return { results, error };
  }

  #post(path: string, body: object, signal?: AbortSignal, accept = "application/json"): Promise<Response> {
    const headers = { "Content-Type": "application/json", Accept: accept };
    return this.#send(path, { method: "POST", body: JSON.stringify(body), signal }, headers);
  }

  async #send(path: string, request: RequestInit, headers: Record<string, string> = {}): Promise<Response> {
    const response = await fetch(`api/v1/${path}`, {
      ...request,
      cache: "no-store",
      headers: { ...headers, Authorization: `Bearer ${this.#session.token}` },
    }).catch((error: unknown) => {
      throw request.signal?.aborted ? error : new ApiError("The server does not answer.", 0);
    });
    if (response.status === 401) this.#session.end("The server no longer accepts your token.");
    return response;
  }
}

export function isNotFound(error: unknown): boolean {
  return error instanceof ApiError && error.status === 404;
}

// Creates what a draft stands for: all of it, or as little as can be.
import type { Client } from "../../api/client.ts";
import type { Connection, Job, StatementResult } from "../../api/types.ts";
import { quoteName, quotePath } from "../../sql/quoting.ts";
import { jobNameOf, type Draft } from "./draft.ts";
import { exclusionProblem } from "./exclusions.ts";
import { connectionNameOf, newConnections, targetPath } from "./job-sql.ts";

function newConnectionNames(draft: Draft): string[] {
  return newConnections(draft).map((connection) => connectionNameOf(...connection));
}

/** The server would advise replacing what has the name, which is not what the form is for. */
export async function requireFreeNames(client: Client, draft: Draft): Promise<void> {
  const [{ jobs }, connections] = await Promise.all([
    client.get<{ jobs: Job[] }>("jobs"),
    client.select<Pick<Connection, "name">>("SELECT name FROM system.information_schema.connections"),
  ]);
  const job = jobs.find(({ job_name }) => job_name === jobNameOf(draft));
  if (job) throw new Error(`There is already a job named ${job.job_name}. Choose another job name.`);
  const taken = connections.find(({ name }) => newConnectionNames(draft).includes(name));
  if (taken) throw new Error(`There is already a connection named ${taken.name}. Choose another connection name.`);
}

/** Drops what the script's first statements created, and tells of each thing that stays. */
async function takeBack(client: Client, draft: Draft, results: readonly StatementResult[]): Promise<string[]> {
  const objects = [
    ...newConnectionNames(draft).map((name) => `connection ${quoteName(name)}`),
    `table ${quotePath(targetPath(draft))}`,
  ];
  const notes: string[] = [];
  for (const object of objects.filter((_, index) => results[index]?.changed).reverse()) {
    const { error } = await client.runScript(`DROP ${object}`, 1);
    if (error) notes.push(`The ${object} was created, and stays. ${error.message}`);
  }
  return notes;
}

/** `sql` is the draft's script. Throws if the job is not created. */
export async function createJob(client: Client, draft: Draft, sql: string): Promise<StatementResult[]> {
  await requireFreeNames(client, draft);
  const problem = await exclusionProblem(client, draft);
  if (problem) throw new Error(problem);
  const { results, error } = await client.runScript(sql, 1);
  if (error) throw new Error([error.message, ...(await takeBack(client, draft, results))].join("\n"));
  return results;
}

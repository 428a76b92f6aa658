// Runs the real binary, in a folder of its own.
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const program = join(import.meta.dirname, "../../../build/freshet");
export const adminToken = "the-token-of-the-console-tests";

export class Freshet {
  readonly folder = mkdtempSync(join(tmpdir(), "freshet-console-"));
  /** Ends with a slash. It is known once `serve` has returned. */
  address = "";
  #server: ChildProcess | undefined;

  get #options() {
    const env = {
      PATH: process.env.PATH,
      HOME: this.folder,
      FRESHET_HOME: join(this.folder, "home"),
      FRESHET_TOKEN: adminToken,
      AWS_EC2_METADATA_DISABLED: "true",
      SNOWFLAKE_DISABLE_PLATFORM_DETECTION: "true",
    };
    return { cwd: this.folder, env };
  }

  /** Gives the standard output, and throws if the command fails. */
  command(...words: string[]): string {
    return execFileSync(program, words, { ...this.#options, encoding: "utf8", stdio: "pipe" }).trim();
  }

  /** The file appears whole, so that a job never sees a part of it. */
  write(path: string, content: string): void {
    const [draft, final] = [join(this.folder, "draft"), join(this.folder, path)];
    mkdirSync(dirname(final), { recursive: true });
    writeFileSync(draft, content);
    renameSync(draft, final);
  }

  writeRecords(path: string, records: readonly object[]): void {
    this.write(path, records.map((record) => `${JSON.stringify(record)}\n`).join(""));
  }

  /** After `stop`, it comes back at the same address. */
  async serve(): Promise<void> {
    const host = this.address ? new URL(this.address).host : "127.0.0.1:0";
    const server = spawn(program, ["serve", "--http", host, "--postgres", "off"], {
      ...this.#options,
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.#server = server;
    let log = "";
    this.address = await new Promise<string>((resolve, reject) => {
      server.stderr.on("data", (chunk: Buffer) => {
        log += chunk.toString();
        const address = /HTTP API are at (http:\/\/127\.0\.0\.1:\d+\/)/.exec(log)?.[1];
        if (address) resolve(address);
      });
      server.on("error", reject).on("close", () => reject(new Error(`The server ended:\n${log}`)));
    });
  }

  async stop(): Promise<void> {
    if (this.#server?.kill("SIGKILL")) await once(this.#server, "close");
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.folder, { recursive: true });
  }
}

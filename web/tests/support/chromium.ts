import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The machine's own, so that the tests download no browser. */
export function findChromium(): string {
  const { CHROMIUM: named, PATH: folders = "" } = process.env;
  const candidates = named ? [named] : folders.split(delimiter).map((folder) => join(folder, "chromium"));
  const found = candidates.find((path) => existsSync(path));
  if (!found) throw new Error("Chromium was not found. Install the package chromium, or put its path in CHROMIUM.");
  return found;
}

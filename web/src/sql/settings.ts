// `SET` statements. Each request is a session of its own, so the console sends them again with each.
import { splitStatements, tokensOf } from "./script.ts";

function nameOf(setting: string): string {
  const tokens = tokensOf(setting);
  return tokens.slice(1, tokens.indexOf("=")).join("").toLowerCase();
}

/** The script's `SET` statements that end by the offset, each with a semicolon. */
export function settingsIn(script: string, end = script.length): string[] {
  return splitStatements(script)
    .filter(({ to }) => to <= end)
    .map(({ from, to }) => script.slice(from, to))
    .filter((statement) => /^set\b/i.test(statement))
    .map((statement) => statement.replace(/;?$/, ";"));
}

/** Leaves out those that a later one overrides. */
export function inForce(settings: readonly string[]): string[] {
  const names = settings.map(nameOf);
  return settings.filter((setting, index) => names.lastIndexOf(nameOf(setting)) === index);
}

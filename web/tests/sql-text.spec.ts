import { expect, test } from "@playwright/test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isTableName, quotePath, quoteText, splitPath } from "../src/sql/quoting.ts";
import { onlyReads, splitStatements } from "../src/sql/script.ts";
import { holdsWrittenSecret } from "../src/sql/secrets.ts";

test("quotes only the names that need it, and reads them back", () => {
  const path = ["lake", "order", 'a."b"', "$event_time"];
  expect(quotePath(path)).toBe('lake."order"."a.""b""".$event_time');
  expect(splitPath(quotePath(path))).toEqual(path);
  expect(quoteText("it's ${x}")).toBe("'it''s $${x}'");
  expect(['lake."a.b".c', "s3://a.b.c", "SNOWFLAKE sf.a.b", "a.b"].map(isTableName)).toEqual([
    true,
    false,
    false,
    false,
  ]);
});

test("ends statements only at semicolons outside of quotes and comments", () => {
  const statements = [
    `SELECT 'a;''b', "c;" /* ; */ -- ;\n;`,
    String.raw`SELECT $$;$$, $x$;$x$, e'\';';`,
    "SELECT $a, $b;",
    "SELECT 'open;",
  ];
  const script = `-- One; two\n${statements.join(" ;\n")}`;
  expect(splitStatements(script).map(({ from, to }) => script.slice(from, to))).toEqual(statements);
});

test("tells statements that only read from the rest", () => {
  expect(["select 1", "(FROM a.b)", "SHOW JOBS"].map(onlyReads)).not.toContain(false);
  expect(["INSERT INTO a.b SELECT 1", "VERIFY JOB j", "selection"].map(onlyReads)).not.toContain(true);
});

test("recognises a written value of every option that is never shown", () => {
  const reference = readFileSync(join(import.meta.dirname, "../../docs/options.md"), "utf8");
  const options = Array.from(reference.matchAll(/`(\w+)` \|.*Never shown/g), ([, option = ""]) => option);
  expect(options).toContain("PASSWORD");
  for (const option of options) {
    const statement = (value: string): string =>
      `CREATE EVENT SINK s INTO WEBHOOK ${option.toLowerCase()} /**/ =\n${value}`;
    expect([statement("'half typ"), statement("env('NAME')")].map(holdsWrittenSecret), option).toEqual([true, false]);
  }
  expect(holdsWrittenSecret("ENDPOINT = 'https://user:word@host'")).toBe(true);
  expect(holdsWrittenSecret("SELECT * FROM web.clicks WHERE url = 'https://host:8080/'")).toBe(false);
});

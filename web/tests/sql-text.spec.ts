import { expect, test } from "@playwright/test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isTableName, quotePath, quoteText, splitPath } from "../src/sql/quoting.ts";
import { onlyReads, splitStatements, statementAt } from "../src/sql/script.ts";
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

test("takes the statement before the cursor only on the line of its semicolon", () => {
  const chosen = (marked: string): string | undefined => {
    const script = marked.replace("|", "");
    const span = statementAt(script, marked.indexOf("|"));
    return span && script.slice(span.from, span.to);
  };
  const ofFirst = ["a|;\nb;", "a;|\nb;", "a; -- c|\nb;", "|\na;"];
  const ofSecond = ["a;\n|  b;", "a;\n-- c|\nb;", "a;\n|\nb;", "a;|b;"];
  expect(ofFirst.map(chosen)).toEqual(ofFirst.map(() => "a;"));
  expect(ofSecond.map(chosen)).toEqual(ofSecond.map(() => "b;"));
  expect(["a;\n|", "a\n|"].map(chosen)).toEqual([undefined, "a"]);
});

test("looks for secrets, however they are written, only where options can stand", () => {
  const options = ['= "hunter2"', "= hunter2", "'hunter2'", "= env('hunter2!')"].map((value) => `PASSWORD ${value}`);
  const secret = [...options, "-- PASSWORD = 'hunter2'", "ENDPOINT = 'https://user:hunt"].map(
    (option) => `SELECT 1\nCREATE POSTGRES CONNECTION c ${option}`,
  );
  expect(secret.filter((sql) => !holdsWrittenSecret(sql))).toEqual([]);
  const harmless = [
    "FROM a.b WHERE session_token = 'abc' -- AND token = 'x'",
    "UPDATE a.b SET token = 'abc'",
    "CREATE TABLE a.b AS SELECT password = '' FROM a.c",
    "CREATE TABLE a.b (password string)",
    "CREATE JOB j COLUMN_TRANSFORMATIONS = (token = md5(token))",
  ];
  expect(harmless.filter(holdsWrittenSecret)).toEqual([]);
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

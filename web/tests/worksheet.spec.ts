import { readFileSync } from "node:fs";
import { editorOf, expect, goTo, runSql, signIn, test } from "./support/fixtures.ts";

test.beforeEach(async ({ page, freshet }) => {
  freshet.command("sql", "CREATE TABLE shop.orders (id bigint, customer struct<email: string>)");
  await signIn(page);
  await goTo(page, "Worksheet");
});

test("completes tables, columns and nested fields", async ({ page }) => {
  await expect(page.getByRole("button", { name: "Columns of shop.orders" })).toBeVisible();
  async function complete(typed: string, suggestion: string): Promise<void> {
    await page.keyboard.type(typed);
    await page.getByRole("listbox").getByRole("option", { name: suggestion }).click();
  }
  await complete("FROM shop.o", "orders");
  await complete(" o SELECT o.cu", "customer");
  await complete(".", "email");
  await expect(editorOf(page)).toHaveText("FROM shop.orders o SELECT o.customer.email");
  await page.keyboard.press("ControlOrMeta+Enter");
  await expect(page.getByRole("columnheader", { name: "email" })).toBeVisible();
});

test("marks an error in place, also when only a part of the sheet ran", async ({ page }) => {
  const mark = page.locator(".cm-lintRange-error");
  await runSql(page, "SELECT 1 AS one;\nSELECT '🌊🌊', nonesuch FROM shop.orders;");
  await expect(mark).toHaveText("nonesuch");
  await expect(page.getByRole("alert")).toContainText("nonesuch");
  await expect(page.getByRole("columnheader", { name: "one" })).toBeVisible();

  await page.keyboard.insertText(" CREATE JOB j COLOUR = 1 AS COPY FROM FILES LOCATION = 'a' INTO a.b");
  await expect(mark).toBeHidden();
  await page.keyboard.press("ControlOrMeta+Enter");
  await expect(mark).toHaveText("COLOUR");
  await expect(page.getByRole("button", { name: "Go to line 2" })).toBeVisible();
});

test("shows every digit, and exports all rows as CSV that a spreadsheet takes for text", async ({ page }) => {
  await runSql(
    page,
    `INSERT INTO shop.orders (id) VALUES (9007199254740993);
     SELECT id, -1.50 AS change, '=1+1' AS "@formula" FROM shop.orders, range(1500);`,
  );
  await expect(page.getByText("The first 1,000 rows")).toBeVisible();
  await expect(page.locator("tbody tr").first().locator("td")).toHaveText(["9007199254740993", "-1.50", "=1+1"]);

  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Export CSV" }).click();
  const [header, ...lines] = readFileSync(await (await download).path(), "utf8")
    .trim()
    .split(/\r?\n/);
  expect(header).toBe("id,change,'@formula");
  // A second INSERT would have doubled them.
  expect(lines).toEqual(Array(1500).fill("9007199254740993,-1.50,'=1+1"));
});

test("cancels a query on Escape", async ({ page }) => {
  await runSql(page, "SELECT max(hash(range)) FROM range(1000000000000)");
  await expect(page.getByRole("button", { name: "Cancel" })).toBeVisible();
  // A first Escape may go to the editor, if it is still looking for suggestions.
  await page.keyboard.press("Escape");
  await page.keyboard.press("Escape");
  await expect(page.getByText("Cancelled.")).toBeVisible();
  await runSql(page, "SELECT 42");
  await expect(page.getByRole("gridcell")).toHaveText("42");
});

test("keeps each sheet's last text without a written secret across a reload", async ({ page }) => {
  const query = "FROM shop.visits WHERE session_token = 'abc';";
  await editorOf(page).fill(query);
  await page.keyboard.insertText("ALTER CONNECTION shop SET PASSWORD = swordfish");
  await expect(page.getByText("seems to hold a secret")).toBeVisible();
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain("swordfish");
  await page.reload();
  await expect(editorOf(page)).toHaveText(query);
});

test("runs the shaded statement, and once for a double-click or a held key", async ({ page, freshet }) => {
  const done = page.getByText("Inserted 1 row");
  await editorOf(page).fill("INSERT INTO shop.orders (id) VALUES (1);");
  const runAll = page.getByRole("button", { name: "Run all" });
  await runAll.click();
  await expect(done).toBeVisible();
  await runAll.dispatchEvent("click", { detail: 2 });
  await editorOf(page).dispatchEvent("keydown", { key: "Enter", ctrlKey: true, repeat: true });

  await editorOf(page).press("End");
  await page.keyboard.insertText("\n  SELECT count(*) FROM shop.orders;");
  await page.keyboard.press("Home");
  await page.keyboard.press("Home");
  await expect(page.locator(".cm-nextStatement")).toHaveText("SELECT count(*) FROM shop.orders;");
  await page.keyboard.press("ControlOrMeta+Enter");
  await expect(page.getByRole("gridcell")).toHaveText("1");
  expect(freshet.command("sql", "--format", "json", "SELECT id FROM shop.orders")).toBe('{"id":1}');
});

test("holds a SET that was run or stands above, also for an export", async ({ page, freshet }) => {
  const setting = "SET spark.sql.sources.partitionOverwriteMode = dynamic;";
  await runSql(
    page,
    `CREATE OBSERVED LAKE l LOCATION = '${freshet.folder}/hudi' LOCK_PROVIDER = SINGLE_WRITER;
     CREATE HUDI TABLE l.a.t (id bigint, city string) PARTITIONED BY city;
     INSERT INTO l.a.t VALUES (1, 'x'), (2, 'y'); ${setting}`,
  );
  await expect(page.getByText("4 statements done")).toBeVisible();
  await runSql(page, "INSERT OVERWRITE l.a.t VALUES (3, 'y'); SELECT sum(id) FROM l.a.t");
  await expect(page.getByRole("gridcell")).toHaveText("4");
  await expect(page.getByText("Runs with")).toContainText(setting);
  const request = page.waitForRequest((sent) => sent.headers().accept === "text/csv");
  await page.getByRole("button", { name: "Export CSV" }).click();
  expect((await request).postDataJSON()).toMatchObject({ settings: setting });
  await page.getByRole("button", { name: "Forget" }).click();
  await expect(page.getByText("Runs with")).toBeHidden();

  await editorOf(page).fill(`${setting}\nINSERT OVERWRITE l.a.t VALUES (5, 'y');`);
  await page.keyboard.press("ControlOrMeta+Enter");
  await expect(page.getByText("1 statement done")).toBeVisible();
  expect(freshet.command("sql", "--format", "json", "SELECT id FROM l.a.t ORDER BY id")).toBe('{"id":1}\n{"id":5}');
});

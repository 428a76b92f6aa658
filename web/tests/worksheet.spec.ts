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
  await page.keyboard.press("Escape");
  await expect(page.getByText("Cancelled.")).toBeVisible();
  await runSql(page, "SELECT 42");
  await expect(page.getByRole("gridcell")).toHaveText("42");
});

test("keeps sheets across a reload, but none with a written secret", async ({ page }) => {
  await editorOf(page).fill("SELECT 'kept'");
  await page.getByRole("button", { name: "New sheet" }).click();
  await editorOf(page).fill("ALTER CONNECTION shop SET PASSWORD = 'swordfish'");
  await expect(page.getByText("seems to hold a secret")).toBeVisible();
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain("swordfish");
  await page.reload();
  await expect(editorOf(page)).toHaveText("SELECT 'kept'");
  await expect(page.getByRole("tab")).toHaveCount(1);
});

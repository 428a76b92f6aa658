import { quoteName, quotePath } from "../src/sql/quoting.ts";
import { expect, goTo, runSql, signIn, test } from "./support/fixtures.ts";

// It is markup, closes both kinds of SQL's quotes, names a variable, and has each sign that is special in an address.
const hostile = `<img src=x onerror=alert(1)>'"\${x}/?#%&+.`;

test("names, values and errors stay text on every page", async ({ page, freshet }) => {
  freshet.write("in/<img src=x>.json", `${JSON.stringify({ [hostile]: hostile })}\n${hostile}\n`);
  freshet.command(
    "sql",
    `CREATE JOB ${quoteName(hostile)} CONTENT_TYPE = JSON COMMIT_INTERVAL = 1 SECOND
     AS COPY FROM FILES LOCATION = 'in' INTO ${quotePath(["shop", hostile])}`,
  );
  await signIn(page);
  async function expectText(role: "main" | "dialog" | "alert" | "grid", text = hostile): Promise<void> {
    await expect(page.getByRole(role)).toContainText(text);
    await expect(page.locator("img[src=x]")).toHaveCount(0);
  }

  await page.getByRole("region", { name: "Pipeline graph" }).getByRole("link", { name: "lag" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(hostile);
  await page.getByRole("row", { name: "Balanced" }).getByRole("link").click();
  await expectText("dialog", "<img src=x>.json");

  await page.getByRole("link", { name: "See its rejects" }).click();
  await page.getByRole("button", { name: "<img src=x>.json" }).click();
  await expectText("dialog");
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Replay rejects" }).click();
  await page.getByRole("button", { name: "Replay", exact: true }).click();
  await expectText("dialog", "1 rejected");
  await page.keyboard.press("Escape");

  await goTo(page, "Tables");
  await page.getByRole("link", { name: hostile }).click();
  await page.getByRole("tab", { name: "Schema history" }).click();
  await expectText("main", "<img src=x>.json");
  await page.getByRole("button", { name: "Query" }).click();
  await page.getByRole("button", { name: "Run all" }).click();
  await expectText("grid");
  await runSql(page, "SELECT '<img src=x>'::int");
  await expectText("alert", "<img src=x>");

  freshet.write("in/<img src=x>.json", "{}\n");
  await goTo(page, "Pipeline");
  await expect(page.getByRole("region", { name: "Needs attention" })).toContainText("<img src=x>.json");
  await expectText("main");
});

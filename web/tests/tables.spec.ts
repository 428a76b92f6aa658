import { expect, goTo, signIn, test } from "./support/fixtures.ts";

test("lists a view once among the tables, and leads to the job that keeps it", async ({ page, freshet }) => {
  freshet.command(
    "sql",
    `CREATE TABLE shop.orders (state string);
     CREATE MATERIALIZED VIEW shop.totals AS SELECT state, count(*) AS orders FROM shop.orders GROUP BY state`,
  );
  await signIn(page);
  await goTo(page, "Tables");
  const links = page.getByRole("table", { name: "Tables" }).getByRole("link");
  await expect(links).toHaveText(["shop.orders", "shop.totals"]);
  await links.last().click();
  await page.getByRole("link", { name: "a job of its name" }).click();
  await page.getByRole("tab", { name: "Definition" }).click();
  await expect(page.getByRole("tabpanel")).toContainText("CREATE MATERIALIZED VIEW lake.shop.totals");
});

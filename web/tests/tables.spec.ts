import { expect, goTo, runSql, signIn, statOf, test } from "./support/fixtures.ts";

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

test("leads from a failing check to a keyed table's true count, and to its job's merged rows", async ({
  page,
  freshet,
}) => {
  freshet.writeRecords("in/a.json", [{ id: 1 }, { id: 1 }, { id: 2 }]);
  freshet.command("sql", "CREATE TABLE shop.users (id bigint) PRIMARY KEY id; INSERT INTO shop.users (id) VALUES (1)");
  await signIn(page);
  await goTo(page, "Worksheet");
  await runSql(
    page,
    `CREATE JOB load_users AS COPY FROM FILES LOCATION = 'in' INTO shop.users;
     CREATE CHECK many ON shop.users EXPECT (SELECT count(*) FROM shop.users) > 100 EVERY 1 HOUR; RUN CHECKS`,
  );
  await expect(page.getByRole("alert")).toContainText("1 check failed");
  await goTo(page, "Pipeline");
  await page.getByRole("region", { name: "Needs attention" }).getByRole("link", { name: "shop.users" }).click();
  await expect(page.getByRole("alert")).toContainText("its right side 100");
  await expect(statOf(page, "Rows")).toHaveText("2");
  await expect(page.getByRole("cell", { name: "id Key" })).toBeVisible();
  await goTo(page, "Jobs");
  await page.getByRole("link", { name: "load_users" }).click();
  await expect(page.getByText("1 merged, 0 filtered")).toBeVisible();
  await expect(page.getByRole("columnheader", { name: "Merged" })).toBeVisible();
});

import { editorOf, expect, goTo, signIn, statOf, test } from "./support/fixtures.ts";

test("goes from an empty home to a running pipeline, finds a reject and replays it", async ({ page, freshet }) => {
  freshet.writeRecords("orders/monday.json", [
    { id: 1, total: 20, card: "4000" },
    { id: 2, total: -5, card: "4001" },
    { id: 3, total: 45, card: "4002" },
  ]);
  await signIn(page);

  await test.step("the form previews the data and creates the job", async () => {
    await expect(page.getByRole("heading", { name: "No jobs yet" })).toBeVisible();
    await page.getByRole("link", { name: "Create your first job" }).click();
    await page.getByLabel("Folder or file").fill("orders");
    await page.getByLabel("Database").fill("shop");
    await page.getByLabel("Table", { exact: true }).fill("orders");
    await page.getByLabel("Commit").selectOption("Every second");
    await page.getByRole("button", { name: "Preview data" }).click();
    await expect(page.getByRole("grid", { name: "Preview rows" }).getByRole("row")).toHaveCount(1 + 3);
    expect(freshet.command("sql", "--format", "json", "SHOW TABLES")).toBe("");

    await page.getByRole("tab", { name: "Columns" }).click();
    await page.getByLabel("Type of total").selectOption("decimal(18, 2)");
    await page.getByRole("button", { name: "Add an expectation" }).click();
    await page.getByLabel("Condition").fill("total > 0");
    await expect(page.getByRole("region", { name: "SQL" })).toContainText("EXPECT total > 0 ON VIOLATION REJECT");
    await page.getByRole("button", { name: "Create job" }).click();
  });

  await test.step("the job's page shows the run and its balance", async () => {
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("load_orders");
    await expect(statOf(page, "Rows written")).toHaveText("2");
    await expect(page.getByRole("img", { name: "Throughput: 2 rows written" })).toBeVisible();
    await page.getByRole("row", { name: "Balanced" }).getByRole("link").click();
    await expect(page.getByRole("dialog")).toContainText("3 read = 2 written + 0 filtered + 1 rejected + 0 merged");
    await page.getByRole("button", { name: "Diagnose" }).click();
    await expect(page.getByRole("dialog")).toContainText("Violated: ");
    await page.keyboard.press("Escape");
  });

  await test.step("the graph is live", async () => {
    await goTo(page, "Pipeline");
    const graph = page.getByRole("region", { name: "Pipeline graph" });
    await expect(graph.getByRole("link", { name: "load_orders" })).toContainText(/(Healthy|Running)lag 0 s/);
    await expect(graph.getByRole("link", { name: "shop.orders" })).toBeVisible();
    freshet.writeRecords("orders/tuesday.json", [{ id: 4, total: 12, coupon: "WELCOME" }]);
    await expect(statOf(page, "Rows written")).toHaveText("3");
  });

  await test.step("the reject has its reason and its record", async () => {
    await statOf(page, "Open rejects").getByRole("link", { name: "1" }).click();
    await page.getByRole("button", { name: "monday.json:2" }).click();
    await expect(page.getByRole("dialog")).toContainText("violates the expectation rule_1");
    await expect(page.getByRole("dialog")).toContainText('{"id":2,"total":-5,"card":"4001"}');
    await page.keyboard.press("Escape");
  });

  await test.step("the rule is changed to allow refunds, and the reject is replayed", async () => {
    await page.getByRole("button", { name: "Edit job" }).click();
    await expect(editorOf(page)).toContainText("CREATE OR REPLACE SYNC JOB load_orders");
    const definition = await editorOf(page).innerText();
    await editorOf(page).fill(definition.replace("total > 0", "total <> 0"));
    await page.getByRole("button", { name: "Run all" }).click();
    await expect(page.getByRole("region", { name: "Results" })).toContainText("Replaced job load_orders");

    await goTo(page, "Rejects");
    await page.getByRole("button", { name: "Replay rejects" }).click();
    await page.getByRole("button", { name: "Replay", exact: true }).click();
    await expect(page.getByRole("dialog")).toContainText("1 row written");
    await page.getByRole("button", { name: "Done" }).click();
    await expect(page.getByRole("heading", { name: "No rejects" })).toBeVisible();
  });

  await test.step("the table has the row, its files, its history and a full score", async () => {
    await goTo(page, "Tables");
    await page.getByRole("link", { name: "shop.orders" }).click();
    await expect(statOf(page, "Rows")).toHaveText("4");
    await expect(page.getByRole("img", { name: "Quality over time, now 100%" })).toBeVisible();
    await page.getByRole("tab", { name: "Schema history" }).click();
    await expect(page.getByRole("row", { name: "coupon" })).toContainText("tuesday.json");
    await page.getByRole("tab", { name: "Files" }).click();
    await expect(page.getByRole("row", { name: ".parquet" })).toHaveCount(3);
    await page.getByRole("tab", { name: "Sample" }).click();
    await expect(page.getByRole("gridcell", { name: "-5.00" })).toBeVisible();
  });

  await test.step("the job verifies, pauses and resumes", async () => {
    await goTo(page, "Jobs");
    await page.getByRole("link", { name: "load_orders" }).click();
    await page.getByRole("button", { name: "Verify" }).click();
    await expect(page.getByRole("dialog")).toContainText("4 rows agree with the source");
    await page.keyboard.press("Escape");
    await page.getByRole("button", { name: "Pause" }).dblclick({ delay: 150 });
    await expect(page.getByText("Paused", { exact: true })).toBeVisible();
    await page.getByRole("button", { name: "Resume" }).click();
    await expect(page.getByText("Paused", { exact: true })).toBeHidden();
  });
});

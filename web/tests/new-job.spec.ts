import type { Page } from "@playwright/test";
import { expect, goTo, signIn, statOf, test } from "./support/fixtures.ts";

async function openForm(page: Page): Promise<void> {
  await signIn(page);
  await goTo(page, "New job");
  await page.getByLabel("Database").fill("web");
  await page.getByLabel("Table", { exact: true }).fill("clicks");
}

async function create(page: Page): Promise<void> {
  await page.getByRole("button", { name: "Create job" }).click();
}

test("takes a secret only by name, and leaves nothing behind when a job is not created", async ({ page, freshet }) => {
  freshet.writeRecords("old/a.json", [{ id: 1 }]);
  freshet.command("sql", "CREATE JOB load_clicks AS COPY FROM FILES LOCATION = 'old' INTO web.old");
  await openForm(page);
  await page.getByRole("radio", { name: "Kafka" }).check();
  await page.getByLabel("Brokers").fill("127.0.0.1:1");
  await page.getByLabel("Topic").fill("clicks");
  await page.getByLabel("Primary key").fill("id");
  const variable = page.getByLabel("Consumer properties: name of its variable");
  await variable.fill("hunter2");
  await create(page);
  await expect(variable).toBeFocused();
  await expect(page.getByRole("region", { name: "SQL" })).not.toContainText("hunter2");

  // Without the variable, the job fails before it contacts a broker.
  await variable.fill("KAFKA_PROPERTIES");
  await create(page);
  await expect(page.getByRole("alert")).toContainText("already a job named load_clicks. Choose another");

  await page.getByLabel("Job name").fill("stream_clicks");
  await page.getByRole("button", { name: "Add an expectation" }).click();
  await page.getByLabel("Condition").fill("nonesuch(id)");
  await create(page);
  await expect(page.getByRole("alert")).toContainText("nonesuch");
  expect(freshet.command("sql", "SHOW TABLES; SHOW CONNECTIONS")).not.toMatch(/clicks|my_kafka/);
  await expect(page.getByLabel("Primary key")).toHaveValue("id");

  await page.getByLabel("Condition").fill("id > 0");
  await create(page);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("stream_clicks");
  await expect(page.getByRole("main")).toContainText("KAFKA_PROPERTIES");
  await expect(page.getByText("Failing", { exact: true })).toBeVisible();
  await expect(page.getByText("Nothing committed yet")).toBeVisible();
});

test("loads just the columns that are ticked, or refuses", async ({ page, freshet }) => {
  freshet.writeRecords("in/a.json", [{ Email: "a", email: "b", "pct*": 1, "a.b": 2, a: { b: 3, c: 4 } }]);
  await openForm(page);
  await page.getByLabel("Folder or file").fill("in");
  await page.getByRole("button", { name: "Preview data" }).click();
  await page.getByRole("tab", { name: "Columns" }).click();
  await expect(page.getByLabel(/Load "?pct/)).toBeDisabled();
  await page.getByLabel("Load email_2").uncheck();
  await page.getByLabel('Load "a.b"').uncheck();
  await create(page);
  await expect(page.getByRole("alert")).toContainText(/email_2 would still be loaded. a\.b\S* would be left out too/);

  await page.getByLabel("Load email", { exact: true }).uncheck();
  await page.getByLabel('Load "a.b"').check();
  await create(page);
  await expect(statOf(page, "Rows written")).toHaveText("1");
  expect(freshet.command("sql", "DESCRIBE web.clicks")).not.toContain("email");
});

test("offers no key, partitions or replay for a Hudi table, and counts its rows", async ({ page, freshet }) => {
  freshet.write("in/a.json", '{"id": 1}\n{"id": 2}\n{broken\n');
  freshet.command("sql", `CREATE OBSERVED LAKE l LOCATION = '${freshet.folder}/hudi' LOCK_PROVIDER = SINGLE_WRITER`);
  await openForm(page);
  await page.getByLabel("Folder or file").fill("in");
  await page.getByLabel("Primary key").fill("id");
  await page.getByLabel("Partition by day").check();
  await page.getByLabel("Catalog").selectOption("l");
  await expect(page.getByLabel("Primary key")).toBeHidden();
  await create(page);
  await page.getByRole("link", { name: "Inspect them" }).click();
  await expect(page.getByText("The job writes a Hudi table")).toBeVisible();
  await expect(page.getByRole("button", { name: "Replay rejects" })).toBeDisabled();

  await goTo(page, "Tables");
  await page.getByRole("link", { name: "web.clicks" }).click();
  await expect(statOf(page, "Rows")).toHaveText("2");
  await page.getByRole("tab", { name: "Sample" }).click();
  await expect(page.getByRole("grid")).toContainText("id");
  await expect(page.getByRole("grid")).not.toContainText("_hoodie_");
});

import { expect, goTo, signIn, test } from "./support/fixtures.ts";

test("says why a job was not created, and replaces its own connection at the next attempt", async ({
  page,
  freshet,
}) => {
  freshet.writeRecords("old/a.json", [{ id: 1 }]);
  freshet.command("sql", "CREATE JOB load_clicks AS COPY FROM FILES LOCATION = 'old' INTO web.old");
  await signIn(page);
  await goTo(page, "New job");
  await page.getByRole("radio", { name: "Kafka" }).check();
  await page.getByRole("button", { name: "Create job" }).click();
  await expect(page.getByLabel("Brokers")).toBeFocused();

  // Without the variable, the job fails before it contacts a broker.
  await page.getByLabel("Brokers").fill("127.0.0.1:1");
  await page.getByLabel("Consumer properties", { exact: true }).fill("MISSPELT");
  await page.getByLabel("Topic").fill("clicks");
  await page.getByLabel("Database").fill("web");
  await page.getByLabel("Table", { exact: true }).fill("clicks");
  await page.getByRole("button", { name: "Create job" }).click();
  await expect(page.getByRole("alert")).toContainText(/Created connection my_kafka.*load_clicks/s);

  await page.getByLabel("Job name").fill("stream_clicks");
  await page.getByLabel("Consumer properties", { exact: true }).fill("KAFKA_PROPERTIES");
  await page.getByRole("button", { name: "Create job" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("stream_clicks");
  await expect(page.getByRole("main")).toContainText("KAFKA_PROPERTIES");
  await expect(page.getByText("Failing", { exact: true })).toBeVisible();
});

import { adminToken } from "./support/freshet.ts";
import { expect, goTo, runSql, signIn, statOf, test } from "./support/fixtures.ts";

const loadOrders = "CREATE JOB load_orders CONTENT_TYPE = JSON AS COPY FROM FILES LOCATION = 'orders' INTO shop.orders";

test("refuses a wrong token, and forgets the right one on signing out", async ({ page }) => {
  await page.getByLabel("Token").fill("wrong");
  await page.getByRole("button", { name: "Sign in" }).click();
  await expect(page.getByRole("alert")).toHaveText("The server does not accept this token.");
  await signIn(page);
  await page.reload();
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByLabel("Token")).toBeFocused();
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain(adminToken);
});

test("a read-only token looks, changes nothing, and is signed out when it is revoked", async ({ page, freshet }) => {
  freshet.write("orders/a.json", '{"id": 1}\n{"card": private}\n');
  freshet.command("sql", loadOrders);
  await signIn(page, freshet.command("token", "create", "viewer"));
  await expect(statOf(page, "Rows written")).toHaveText("1");
  await expect(page.getByRole("link", { name: "New job" })).toHaveCount(0);

  await page.getByRole("link", { name: "load_orders" }).click();
  await expect(page.getByRole("row", { name: "Balanced" })).toBeVisible();
  await expect(page.getByRole("button", { name: /Pause|Verify|Edit/ })).toHaveCount(0);

  await goTo(page, "Rejects");
  await page.getByRole("button", { name: "a.json" }).click();
  await expect(page.getByRole("dialog")).toContainText("A read-only token cannot see rejected records.");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("button", { name: "Replay" })).toHaveCount(0);

  await goTo(page, "Worksheet");
  await runSql(page, "DROP JOB load_orders");
  await expect(page.getByRole("alert")).toContainText("read-only");

  freshet.command("token", "revoke", "viewer");
  await expect(page.getByText("The server no longer accepts your token.")).toBeVisible();
});

test("works by keyboard alone", async ({ page, freshet }) => {
  freshet.writeRecords("orders/a.json", [{ id: 1 }]);
  freshet.command("sql", loadOrders);
  const focused = page.locator(":focus");
  async function tabTo(text: RegExp): Promise<void> {
    for (let presses = 0; presses < 30; presses++) {
      await page.keyboard.press("Tab");
      if (text.test(await page.evaluate(() => document.activeElement?.textContent ?? ""))) return;
    }
    throw new Error(`Tab does not reach ${String(text)}`);
  }

  await expect(page.getByLabel("Token")).toBeFocused();
  await page.keyboard.type(`${adminToken}\n`);
  await expect(page.getByText("orders/")).toBeVisible();
  await tabTo(/^Skip to content$/);
  await page.keyboard.press("Enter");
  await tabTo(/Local files/);
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("ArrowRight");
  await expect(focused).toContainText("shop.orders");
  await expect(focused).toHaveCSS("outline-style", "solid");
  await page.keyboard.press("ArrowLeft");
  await page.keyboard.press("Enter");

  await expect(page.getByRole("row", { name: "Balanced" })).toBeVisible();
  await tabTo(/^\d{4}-\d\d-\d\d /);
  const run = await focused.innerText();
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(focused).toHaveText(run);
  await tabTo(/^Runs$/);
  await page.keyboard.press("End");
  await expect(page.getByRole("tabpanel")).toContainText("CREATE JOB load_orders");

  await tabTo(/^Worksheet$/);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("textbox", { name: "SQL" })).toBeFocused();
  await runSql(page, "SELECT 1 AS first, 'a long text' AS second");
  await expect(page.getByRole("grid")).toBeVisible();
  await tabTo(/^first/);
  await page.keyboard.press("End");
  await expect(page.getByRole("complementary", { name: "Value" })).toContainText("a long text");
});

test("follows the system's theme until one is chosen", async ({ page }) => {
  const [light, dark] = ["rgb(246, 248, 250)", "rgb(13, 18, 24)"];
  const body = page.locator("body");
  await signIn(page);
  await expect(body).toHaveCSS("background-color", light);
  await page.emulateMedia({ colorScheme: "dark" });
  await expect(body).toHaveCSS("background-color", dark);
  await page.getByRole("radio", { name: "Light" }).check();
  await page.reload();
  await expect(body).toHaveCSS("background-color", light);
});

test("says when the server is away, and goes on when it is back", async ({ page, freshet }) => {
  await signIn(page);
  await expect(page.getByRole("heading", { name: "No jobs yet" })).toBeVisible();
  await freshet.stop();
  await expect(page.getByText("The server does not answer.")).toBeVisible();
  await freshet.serve();
  await expect(page.getByText("The server does not answer.")).toBeHidden();
});

// Gives each test an empty home with a server, and fails it if the page errs or reaches beyond that server.
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { adminToken, Freshet } from "./freshet.ts";

export { expect };

export const test = base.extend<{ freshet: Freshet }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  freshet: async ({}, provide) => {
    const freshet = new Freshet();
    await provide(freshet);
    await freshet.remove();
  },

  page: async ({ page, freshet }, provide) => {
    await freshet.serve();
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(`A dialog opened: ${dialog.message()}`));
    page.on("console", (message) => {
      // Chromium logs each status of 400 or more, and the tests provoke some. Violations of the policy are errors too.
      const isFault = message.type() === "error" && !message.text().startsWith("Failed to load resource");
      if (isFault) faults.push(message.text());
    });
    page.on("response", (response) => {
      if (response.status() >= 500) faults.push(`${response.url()} gave ${response.status()}`);
    });
    page.on("request", (request) => {
      const url = request.url().replace(/^blob:/, "");
      if (!url.startsWith(freshet.address) && !url.startsWith("data:")) faults.push(`A request went to ${url}`);
    });
    await page.goto(freshet.address);
    await provide(page);
    await page.close();
    expect(faults).toEqual([]);
  },
});

export async function signIn(page: Page, token = adminToken): Promise<void> {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("navigation", { name: "Main" })).toBeVisible();
}

export async function goTo(page: Page, section: string): Promise<void> {
  await page.getByRole("navigation", { name: "Main" }).getByRole("link", { name: section }).click();
}

export function editorOf(page: Page): Locator {
  return page.getByRole("textbox", { name: "SQL" });
}

/** Replaces the text of the worksheet, which must be open, and runs all of it. */
export async function runSql(page: Page, sql: string): Promise<void> {
  await editorOf(page).press("ControlOrMeta+a");
  await page.keyboard.insertText(sql);
  await page.keyboard.press("ControlOrMeta+Shift+Enter");
}

/** The figure under one of the labels at the top of a page. */
export function statOf(page: Page, label: string): Locator {
  return page.locator(`.stats dt:text-is("${label}") + dd`);
}

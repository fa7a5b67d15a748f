// What a user does again and again.

import { expect, type Locator, type Page } from "@playwright/test";
import { readFileSync } from "node:fs";

export const button = (page: Page, name: string | RegExp): Locator => page.getByRole("button", { name, exact: true });
export const stat = (page: Page, name: string): Locator => page.getByRole("group", { name, exact: true });
export const card = (page: Page, name: string): Locator => page.getByRole("region", { name, exact: true });

export async function choose(page: Page, file: string): Promise<void> {
  await page.getByLabel(/Choose (a|another) file/).setInputFiles(file);
  await expect(page).toHaveURL(/digest=/);
}

export async function submit(page: Page): Promise<void> {
  await button(page, "Compile").click();
  await expect(page).toHaveURL(/#\/jobs/);
}

export async function compile(page: Page, url: string, file: string): Promise<void> {
  await page.goto(url);
  await choose(page, file);
  await submit(page);
}

export async function download(page: Page, name: string): Promise<{ name: string; bytes: Buffer }> {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return { name: file.suggestedFilename(), bytes: readFileSync(await file.path()) };
}

/** Presses Tab until the element has the focus, and returns how often. */
export async function tabTo(page: Page, target: Locator): Promise<number> {
  await target.waitFor();
  for (let count = 0; count < 60; ++count) {
    if (await target.evaluate((element) => element === document.activeElement)) return count;
    await page.keyboard.press("Tab");
  }
  throw new Error("the Tab key does not lead there");
}

// What a user does again and again.

import { expect, type Locator, type Page } from "@playwright/test";
import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { FIREFOX_DOWNLOADS } from "../playwright.config";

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

/** Goes to another view of the open page. Firefox never tells `page.goto` that such a step has ended. */
export async function follow(page: Page, url: string): Promise<void> {
  await page.evaluate((to) => {
    location.assign(to);
  }, url);
}

/** Firefox does not announce downloads to Playwright, so this watches its folder. */
async function downloadInFirefox(link: Locator): Promise<{ name: string; bytes: Buffer }> {
  rmSync(FIREFOX_DOWNLOADS, { recursive: true, force: true });
  mkdirSync(FIREFOX_DOWNLOADS);
  await link.click();
  const files = () =>
    readdirSync(FIREFOX_DOWNLOADS).map((name) => ({ name, bytes: readFileSync(join(FIREFOX_DOWNLOADS, name)) }));
  await expect(() => {
    expect(files().map(({ name, bytes }) => !name.endsWith(".part") && bytes.length > 0)).toEqual([true]);
  }).toPass();
  const [file] = files();
  if (!file) throw new Error("the download has vanished");
  return file;
}

export async function download(page: Page, name: string): Promise<{ name: string; bytes: Buffer }> {
  if (process.env.FIREFOX) return downloadInFirefox(button(page, name));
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

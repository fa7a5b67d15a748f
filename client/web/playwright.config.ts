import { defineConfig, type PlaywrightTestConfig } from "@playwright/test";
import { execSync } from "node:child_process";
import { tmpdir } from "node:os";
import { join } from "node:path";

const chromium = (): PlaywrightTestConfig => ({
  use: {
    launchOptions: {
      executablePath: process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
      args: ["--disable-gpu", "--disable-quic", "--no-proxy-server"],
    },
  },
});

export const FIREFOX_DOWNLOADS = join(tmpdir(), "carina-dashboard-downloads");

// The system's own Firefox, through WebDriver BiDi, which lacks Chromium's developer protocol.
const firefox = (executablePath: string): PlaywrightTestConfig => ({
  grepInvert: /@devtools/,
  use: {
    browserName: "firefox",
    channel: "moz-firefox",
    launchOptions: {
      executablePath,
      firefoxUserPrefs: { "browser.download.folderList": 2, "browser.download.dir": FIREFOX_DOWNLOADS },
    },
  },
});

export default defineConfig({
  testDir: "tests",
  outputDir: "../../build/dashboard-test-results",
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  reporter: "list",
  ...(process.env.FIREFOX ? firefox(process.env.FIREFOX) : chromium()),
});

import { expect } from "@playwright/test";
import { test } from "./server";
import { button, choose, follow } from "./steps";

test("applies its limits as they are typed, and follows the URL", async ({ page, server }) => {
  await page.goto(`${server.url}#/explore`);
  await button(page, "Try the example").click();
  await expect(page.getByRole("heading", { name: "Smallest that fits: U55-32" })).toBeVisible();
  await expect(page.getByText("Fits", { exact: true })).toHaveCount(11);
  const unlimited = page.url();

  await page.getByLabel("SRAM limit").fill("16");
  await expect(page.getByText(/KiB of SRAM in all, and there are 16 KiB/).first()).toBeVisible();
  await page.getByLabel("Latency limit").fill("0");
  await expect(page.getByRole("alert")).toContainText("above 0");
  await page.getByLabel("Latency limit").fill("0.001");
  await expect(page.getByRole("heading", { name: "Nothing fits" })).toBeVisible();

  await follow(page, unlimited);
  for (const limit of ["SRAM limit", "Latency limit"]) await expect(page.getByLabel(limit)).toHaveValue("");
  await page.getByRole("combobox").selectOption("Every board");
  await expect(page.getByRole("link", { name: "openmv-hp" })).toBeVisible();
});

test("does not say that a model fits which is wholly on the CPU", async ({ page, server, workshop }) => {
  workshop.shell("carina-heavy-model cpu 3 floats.tflite");
  await page.goto(`${server.url}#/explore`);
  await choose(page, workshop.path("floats.tflite"));
  await expect(page.getByRole("heading", { name: "Nothing fits" })).toBeVisible();
  await expect(page.getByText("Nothing runs on the NPU")).toHaveCount(11);
});

test("goes on once a missing model is uploaded, and is one entry of the history", async ({
  page,
  server,
  workshop,
}) => {
  const digest = workshop.shell("sha256sum example.tflite").slice(0, 64);
  await page.goto(`${server.url}#/explore?name=example.tflite&digest=${digest}`);
  await expect(page.getByRole("alert")).toContainText("upload it");
  await choose(page, workshop.path("example.tflite"));
  await expect(page.getByText("Smallest that fits")).toBeVisible();
  await expect(page.getByRole("alert")).toHaveCount(0);

  await page.getByRole("link", { name: "History" }).click();
  const jobs = page.getByRole("link", { name: "example.tflite" });
  await expect(page.getByText("Sweep of 11")).toBeVisible();
  await expect(jobs).toHaveCount(1);
  await jobs.click();
  await expect(jobs).toHaveCount(11);
});

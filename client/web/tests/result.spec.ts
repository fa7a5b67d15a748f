import { expect } from "@playwright/test";
import { readFileSync, writeFileSync } from "node:fs";
import { seconds } from "../src/format";
import { test } from "./server";
import { button, card, choose, compile, follow, stat, submit, tabTo } from "./steps";

test("names the slowest layer and the peak, and leads to them", async ({ page, server, workshop }) => {
  await compile(page, server.url, workshop.path("example.tflite"));
  const report = JSON.parse(workshop.shell("carina compile example.tflite -a u55-128 --json")) as {
    layers: Record<string, string>[];
  };
  for (const [words, figure] of [
    ["The slowest layer", "cycles"],
    ["SRAM peaks", "live_sram_bytes"],
  ] as const) {
    const { name = "" } = report.layers.reduce((a, b) => (Number(b[figure]) > Number(a[figure]) ? b : a));
    const finding = page.getByRole("listitem").filter({ hasText: words });
    await expect(finding).toContainText(name);
    await finding.getByRole("button").click();
    await expect(page.locator("tr[aria-current=true]")).toContainText(name);
    await expect(page.locator("tr[aria-current=true]")).toBeInViewport();
  }
  await page.getByLabel("Compile with another budget").selectOption("0");
  await expect(page.locator("pre")).toContainText("--arena-cache-size");
});

test("gives the whole device's time, and CPU operators by their own numbers", async ({ page, server, workshop }) => {
  workshop.shell("cp $CASES/ops/float_io_int8_conv/model.tflite .");
  await page.goto(server.url);
  await page.getByLabel("Accelerator or board").selectOption("openmv-hp");
  await choose(page, workshop.path("model.tflite"));
  await submit(page);
  await expect(stat(page, "Latency")).toContainText(/NPU [\d.]+ .s; CPU [\d.]+ .s/);
  await expect(stat(page, "Flash")).toContainText("of 24.0 MiB");
  await expect(card(page, "Operators on the CPU")).toContainText(/2 · DEQUANTIZE.*--output-type int8/);
  await expect(card(page, "Operators on the CPU")).not.toContainText("representative_dataset");
  await expect(card(page, "Layers")).toContainText("2 · DEQUANTIZE");
  await expect(page.locator(".node.cpu")).toHaveCount(2);
  await expect(page.locator(".node.npu")).toContainText("NPU run 1");
});

test("shows no figures that were not measured", async ({ page, server, workshop }) => {
  workshop.shell("carina compile example.tflite -a u55-128 -o done.tflite; carina-heavy-model cpu 3 floats.tflite");
  await compile(page, server.url, workshop.path("done.tflite"));
  await expect(page.getByText("This file is compiled already")).toBeVisible();
  await expect(stat(page, "Latency")).toHaveCount(0);
  await compile(page, server.url, workshop.path("floats.tflite"));
  await expect(stat(page, "Latency")).toContainText("Not known");
  await expect(stat(page, "Flash")).not.toContainText(/\b0 B/);

  await follow(page, `${server.url}#/history`);
  await expect(page.getByRole("row", { name: "done.tflite" })).toContainText("Compiled already");
  await expect(page.getByRole("cell", { name: /^0( B)?$/ })).toHaveCount(0);
});

test("compares with an uploaded compiled file", async ({ page, server, workshop }) => {
  const slow = JSON.parse(
    workshop.shell(
      "carina compile example.tflite -a u55-128 --optimise Size --disable-pass prefetch -o old.tflite --json",
    ),
  ) as { latency_seconds: number };
  await compile(page, server.url, workshop.path("example.tflite"));
  await page.getByLabel("Choose a compiled file").setInputFiles(workshop.path("old.tflite"));
  await expect(card(page, "Before")).toContainText("old.tflite");
  await expect(stat(page, "Latency")).toContainText(`${seconds(slow.latency_seconds)} →`);
  await expect(stat(page, "Latency").locator(".better")).toBeVisible();
});

test("draws 700 operators, linked to the table, which draws only the rows in view", async ({
  page,
  server,
  workshop,
}) => {
  workshop.shell("carina-heavy-model npu 702 deep.tflite");
  await compile(page, server.url, workshop.path("deep.tflite"));
  await expect(page.locator(".node.npu")).toHaveCount(702);
  // Each block has four lines, and the output one more.
  await expect(page.locator(".graph polyline")).toHaveCount(4 * 234 + 1);
  const last = page.locator(".node.npu").filter({ hasText: "701 · ADD" });
  await last.click();
  const row = page.locator("tr[aria-current=true]");
  await expect(row).toContainText("701 · ADD");
  expect(await page.getByRole("row").count()).toBeLessThan(50);

  const heat = (): Promise<string | null> => last.locator(".heat").getAttribute("fill-opacity");
  const byCycles = await heat();
  await button(page, "Colour by SRAM").click();
  await expect.poll(heat).not.toBe(byCycles);

  const table = stat(page, "Layers, as a table");
  await button(page, "Cycles").click();
  await expect.poll(() => table.evaluate((box) => box.scrollTop)).toBe(0);
  await table.press("Home");
  const graph = stat(page, "The operators as a graph");
  await graph.scrollIntoViewIfNeeded();
  const operator = await row.getByRole("cell").first().innerText();
  await expect(page.locator(".node.npu").filter({ hasText: new RegExp(`^${operator}`) })).toBeInViewport();
});

test("lets the wheel scroll the page over a chart", async ({ page, server, workshop }) => {
  await compile(page, server.url, workshop.path("example.tflite"));
  await page.getByRole("img", { name: "Layers and weight" }).hover();
  const before = await page.evaluate(() => window.scrollY);
  await page.mouse.wheel(0, 300);
  await expect.poll(() => page.evaluate(() => window.scrollY)).toBeGreaterThan(before);
});

test("shows a name that is cut short, in full", async ({ page, server, workshop }) => {
  workshop.shell("carina-heavy-model cpu 3 floats.tflite");
  await compile(page, server.url, workshop.path("floats.tflite"));
  const name = `${"n".repeat(100)}2`;
  const cell = page.getByRole("cell", { name });
  await cell.click();
  await expect(cell).toHaveAttribute("title", name);
  await expect(card(page, "Layers").getByRole("status")).toContainText(name);
});

test("keeps markup in a tensor's name as text", async ({ page, server, workshop }) => {
  const { layers } = JSON.parse(workshop.shell("carina compile example.tflite --json")) as {
    layers: { name: string }[];
  };
  // Each layer's name is overwritten in place, so its length must stay.
  let model = readFileSync(workshop.path("example.tflite"), "latin1");
  for (const { name } of layers)
    model = model.replaceAll(`\0${name}\0`, `\0${"<img>".padEnd(name.length, "x").slice(0, name.length)}\0`);
  writeFileSync(workshop.path("markup.tflite"), model, "latin1");
  await compile(page, server.url, workshop.path("markup.tflite"));

  await expect(page.getByRole("table", { name: "Layers" })).toContainText("<img>");
  await expect(async () => {
    await page
      .getByRole("img", { name: "Layers and weight" })
      .hover({ position: { x: 90 + 900 * Math.random(), y: 60 } });
    await expect(page.locator(".tip")).toContainText("<img>", { timeout: 500 });
  }).toPass();
  await expect(page.locator("main img")).toHaveCount(0);
});

test("works with the keyboard alone", async ({ page, server }) => {
  await page.goto(server.url);
  await tabTo(page, button(page, "Try the example"));
  await page.keyboard.press("Enter");
  await expect(button(page, "Compile")).toBeEnabled();
  await tabTo(page, button(page, "Compile"));
  await page.keyboard.press("Enter");
  await tabTo(page, button(page, "Cycles"));
  await page.keyboard.press("Enter");
  await page.keyboard.press("ArrowDown");

  const table = page.getByRole("table", { name: "Layers" });
  await expect(table.locator("[aria-current=true]")).toHaveAttribute("aria-rowindex", "2");
  const cycles = (await table.locator("td:nth-child(4)").allInnerTexts()).map((text) =>
    Number(text.replaceAll(",", "")),
  );
  expect(cycles).toEqual([...cycles].sort((a, b) => b - a));
  const first = await table.locator("[aria-current=true]").innerText();
  await tabTo(page, stat(page, "The operators as a graph"));
  await page.keyboard.press("ArrowDown");
  await expect(table.locator("[aria-current=true]")).not.toHaveText(first, { useInnerText: true });
});

test("fits every view into a narrow window", async ({ page, server, workshop }) => {
  await page.setViewportSize({ width: 360, height: 700 });
  const expectFit = async (): Promise<void> => {
    await expect(page.locator(".spinner")).toHaveCount(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth), page.url()).toBeLessThanOrEqual(360);
  };
  for (const commit of ["a", "b"]) server.compile(`example.tflite --label commit=${commit.repeat(40)}`);
  await page.goto(server.url);
  await page.getByText("More options").click();
  await choose(page, workshop.path("example.tflite"));
  await expectFit();
  await submit(page);
  await expect(page.locator(".node").first()).toBeAttached();
  await expectFit();
  await page.getByRole("link", { name: "Explore all NPUs" }).click();
  await expect(page.getByText("Smallest that fits")).toBeVisible();
  await expectFit();
  await page.getByRole("link", { name: "History" }).click();
  await expect(card(page, "Trends over commits")).toBeVisible();
  await expectFit();
  for (const place of [1, 2]) await page.getByRole("checkbox").nth(place).check();
  await button(page, "Compare").click();
  await expect(card(page, "Layers")).toBeVisible();
  await expectFit();
});

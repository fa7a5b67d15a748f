import { expect, type Page } from "@playwright/test";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "./server";

async function compile(page: Page, file: string): Promise<void> {
  await page.getByLabel(/Choose (a|another) file/).setInputFiles(file);
  await expect(page).toHaveURL(/digest=/);
  await page.getByRole("button", { name: "Compile" }).click();
}

async function download(page: Page, button: string): Promise<Buffer> {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: button }).click()]);
  return readFileSync(await file.path());
}

test("goes from an upload to the same bytes as its command line", async ({ page, server }) => {
  const name = "it's $(a) model.tflite";
  writeFileSync(server.path(name), readFileSync(server.path("example.tflite")));
  await page.goto(server.url);
  await page.getByLabel("Accelerator or board").selectOption("openmv-hp");
  await compile(page, server.path(name));

  await expect(page.getByRole("group", { name: "On the NPU" })).toContainText("100%");
  server.shell(await page.locator("pre").innerText());
  expect((await download(page, "Download model")).equals(readFileSync(server.path("it_s_a_model_npu.tflite")))).toBe(
    true,
  );
  expect(String(await download(page, "C header"))).toContain('ACCELERATOR "ethos-u55-256"');
  expect(JSON.parse(String(await download(page, "Report")))).toHaveProperty(
    "target.system_config",
    "RTSS_HP_SRAM_OSPI",
  );
});

test("sorts and selects layers from the keyboard, and recompiles for a budget", async ({ page, server }) => {
  await page.goto(server.url);
  await page.getByRole("button", { name: "Try the example" }).click();
  await page.getByRole("button", { name: "Compile" }).click();
  const table = page.getByRole("table", { name: "Layers" });
  await table.getByRole("button", { name: "Cycles" }).press("Enter");
  await page.keyboard.press("ArrowDown");

  const cycles = (await table.locator("td:nth-child(5)").allInnerTexts()).map((text) =>
    Number(text.replaceAll(",", "")),
  );
  expect(cycles).toEqual([...cycles].sort((a, b) => b - a));
  await expect(table.locator("[aria-current=true]")).toHaveAttribute("aria-rowindex", "2");
  await page.getByLabel("Compile with another budget").selectOption("0");
  await expect(page.locator("pre")).toContainText("--arena-cache-size");
});

test("draws only the rows in view of 2,000 layers", async ({ page, server }) => {
  await page.route("**/api/v1/jobs/*", async (route) => {
    const json = (await (await route.fetch()).json()) as { report: { layers: object[] } };
    json.report.layers = Array.from({ length: 2000 }, (_, i) => ({ ...json.report.layers[0], name: `layer ${i}` }));
    await route.fulfill({ json });
  });
  await page.goto(server.url);
  await compile(page, server.path("example.tflite"));
  await expect(page).toHaveURL(/jobs/);
  await page.goto(`${page.url()}?layer=1999`);

  await expect(page.locator("[aria-current=true]")).toContainText("layer 1999");
  expect(await page.getByRole("row").count()).toBeLessThan(50);
});

test("shows the compiler's message for a bad file", async ({ page, server }) => {
  writeFileSync(server.path("bad.tflite"), readFileSync(server.path("example.tflite")).subarray(0, 5000));
  server.shell("carina compile bad.tflite -o out.tflite 2>&1 | sed -n 's/^error: //p' > message");
  await page.goto(server.url);
  await compile(page, server.path("bad.tflite"));

  await expect(page.getByRole("alert")).toHaveText(readFileSync(server.path("message"), "utf8"), { ignoreCase: true });
});

test("keeps markup in a tensor's name as text", async ({ page, server }) => {
  server.shell("carina compile example.tflite --report report.json");
  const { layers } = JSON.parse(readFileSync(server.path("report.json"), "utf8")) as { layers: { name: string }[] };
  // Each layer's name is overwritten in place, so its length must stay.
  let model = readFileSync(server.path("example.tflite"), "latin1");
  for (const { name } of layers)
    model = model.replaceAll(`\0${name}\0`, `\0${"<img>".padEnd(name.length, "x").slice(0, name.length)}\0`);
  writeFileSync(server.path("markup.tflite"), model, "latin1");
  await page.goto(server.url);
  await compile(page, server.path("markup.tflite"));

  await expect(page.getByRole("table", { name: "Layers" })).toContainText("<img>");
  await expect(async () => {
    await page
      .getByRole("img", { name: "Layers and weight" })
      .hover({ position: { x: 90 + 900 * Math.random(), y: 60 } });
    await expect(page.locator(".tip")).toContainText("<img>", { timeout: 500 });
  }).toPass();
  await expect(page.locator("main img")).toHaveCount(0);
});

test("shows the CPU's time on a board, and a lower bound without one", async ({ page, server }) => {
  const latency = page.getByRole("group", { name: "Latency" });
  const open = async (target: string): Promise<void> => {
    server.shell(`carina compile example.tflite --cpu-operator SOFTMAX --json ${target} --server ${server.address}`);
    const { jobs } = (await (await page.request.get(`${server.url}api/v1/jobs`)).json()) as { jobs: { id: string }[] };
    await page.goto(`${server.url}#/jobs/${jobs[0]?.id}`);
  };
  await open("--board himax-we2");
  await expect(latency).toContainText(/NPU [\d.]+ .s, CPU [\d.]+ .s/);
  await expect(page.getByText(/SOFTMAX · about/)).toBeVisible();
  await open("-a u55-64");
  await expect(latency).toContainText("≥");
});

test("explores every NPU and marks what fits", async ({ page, server }) => {
  await page.goto(`${server.url}#/explore`);
  await page.getByRole("button", { name: "Try the example" }).click();
  await expect(page.getByRole("heading", { name: "Smallest that fits: U55-32" })).toBeVisible();
  await expect(page.getByText("Fits", { exact: true })).toHaveCount(11);

  await page.getByLabel("SRAM limit").fill("16");
  await page.keyboard.press("Tab");
  await expect(page.getByText(/bytes of SRAM in all, and there are 16384/).first()).toBeVisible();

  await page.getByLabel("Latency limit").fill("0.001");
  await page.keyboard.press("Tab");
  await expect(page).toHaveURL(/ms=0.001/);
  await page.reload();
  await expect(page.getByRole("heading", { name: "No NPU meets these limits" })).toBeVisible();
});

test("filters the history, shows trends and compares two jobs", async ({ page, server }) => {
  for (const options of ["u55-32", "u55-32 --label commit=a", "u55-256 --label commit=a", "u55-256 --label commit=b"]) {
    server.shell(`carina compile example.tflite -o out.tflite --server ${server.address} -a ${options}`);
  }
  await page.goto(`${server.url}#/history`);
  await expect(page.getByRole("img", { name: "Latency over commits" })).toBeVisible();
  await page.getByRole("searchbox", { name: "Labels" }).fill("commit=a");
  await page.keyboard.press("Tab");
  await expect(page.getByRole("checkbox")).toHaveCount(2);
  for (const box of await page.getByRole("checkbox").all()) await box.check();
  await page.getByRole("button", { name: "Compare" }).click();

  await expect(page.getByRole("group", { name: "Latency" })).toContainText("−");
  await expect(page.getByRole("table", { name: "Layers" })).toContainText("CONV_2D");
});

test.describe("with tokens", () => {
  test.use({ tokens: "audio secret-a" });

  test("asks for a token until it gets a good one", async ({ page, server }) => {
    await page.goto(`${server.url}#/server`);
    await page.getByLabel("Token").fill("wrong");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toContainText("does not know this token");
    await page.getByLabel("Token").fill("secret-a");
    await page.keyboard.press("Enter");

    await expect(page.getByRole("main")).toContainText("“audio”");
    await page.getByRole("button", { name: "Sign out" }).click();
    await expect(page.getByLabel("Token")).toBeVisible();
  });
});

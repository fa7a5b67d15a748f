import { expect } from "@playwright/test";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "./server";
import { button, card, choose, compile, download, stat, submit } from "./steps";

const VENDOR_INI = `[System_Config.Vendor]
core_clock=123e6
axi0_port=Sram
axi1_port=OffChipFlash
`;

test("goes from an upload to the same bytes as its command line", async ({ page, server, workshop }) => {
  const name = "it's $(a) 模型é.tflite";
  writeFileSync(workshop.path(name), readFileSync(workshop.path("example.tflite")));
  await page.goto(server.url);
  await page.getByLabel("Accelerator or board").selectOption("openmv-hp");
  await choose(page, workshop.path(name));
  await submit(page);

  await expect(stat(page, "On the NPU")).toContainText("100%");
  workshop.shell(await page.locator("pre").innerText());
  const model = await download(page, "Download model");
  expect(model.name).toBe("it_s_a_模型é_npu.tflite");
  expect(model.bytes.equals(readFileSync(workshop.path(model.name)))).toBe(true);
  expect(String((await download(page, "C header")).bytes)).toContain('ACCELERATOR "ethos-u55-256"');
  const report: unknown = JSON.parse(String((await download(page, "Report")).bytes));
  expect(report).toHaveProperty("target.system_config", "RTSS_HP_SRAM_OSPI");
});

test("gives C without an interpreter, as the command line does", async ({ page, server, workshop }) => {
  await page.goto(server.url);
  await page.getByText("More options").click();
  await page.getByLabel("Write").selectOption("ARTIFACT_FORMAT_STANDALONE");
  await choose(page, workshop.path("example.tflite"));
  await submit(page);
  workshop.shell(await page.locator("pre").innerText());
  for (const name of ["Download model", "C header"]) {
    const file = await download(page, name);
    expect(file.bytes.equals(readFileSync(workshop.path(file.name)))).toBe(true);
  }
});

test("takes a file that the system drops on it @devtools", async ({ page, server, workshop }) => {
  await page.goto(server.url);
  const { x, y } = (await page.getByText("Drop a .tflite").boundingBox())!;
  const browser = await page.context().newCDPSession(page);
  const data = { items: [], files: [workshop.path("example.tflite")], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    await browser.send("Input.dispatchDragEvent", { type, x: x + 5, y: y + 5, data });
  }
  await expect(page).toHaveURL(/digest=/);
  await submit(page);
  await expect(page.getByRole("heading", { name: "example.tflite" })).toBeVisible();
});

test("compiles the new contents of a file that is chosen again", async ({ page, server, workshop }) => {
  await page.goto(server.url);
  await choose(page, workshop.path("example.tflite"));
  // A browser reports no change while the chooser still holds that file.
  await expect(page.getByLabel("Choose another file")).toHaveValue("");
  const digest = workshop.shell("carina-heavy-model npu 3 example.tflite && sha256sum example.tflite").slice(0, 64);
  await choose(page, workshop.path("example.tflite"));
  await expect(page).toHaveURL(new RegExp(digest));
  await submit(page);
  await expect(stat(page, "On the NPU")).toContainText("3 of 3");
});

test("shows the compiler's message for a bad file, until another is chosen", async ({ page, server, workshop }) => {
  const message = workshop.shell(
    "head -c 5000 example.tflite > bad.tflite; carina compile bad.tflite -o out.tflite 2>&1 | sed -n 's/^error: //p'",
  );
  await page.goto(server.url);
  await choose(page, workshop.path("bad.tflite"));
  await button(page, "Compile").click();
  await expect(page.getByRole("alert")).toHaveText(message, { ignoreCase: true });
  await choose(page, workshop.path("example.tflite"));
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("tells a missed budget in KiB, and compiles with what it needs", async ({ page, server, workshop }) => {
  await page.goto(server.url);
  await choose(page, workshop.path("example.tflite"));
  await page.getByLabel("SRAM budget").pressSequentially("1.5");
  await button(page, "Compile").click();
  await expect(page.getByRole("alert")).toContainText(/needs at least \d+ KiB of SRAM, and the budget is 1.5 KiB/);
  await expect(page.getByRole("alert")).not.toContainText("bytes");
  const offer = button(page, /^Compile with \d+ KiB$/);
  const kibibytes = Number(/\d+/.exec(await offer.innerText()));
  await offer.click();
  await expect(page.locator("pre")).toContainText(`--arena-cache-size ${1024 * kibibytes}`);
});

test("takes a vendor's file and every option, and keeps them for another target", async ({
  page,
  server,
  workshop,
}) => {
  // As Windows saves it.
  writeFileSync(workshop.path("vendor.ini"), `\uFEFF${VENDOR_INI.replaceAll("\n", "\r\n")}`, "utf16le");
  await page.goto(server.url);
  await choose(page, workshop.path("example.tflite"));
  await page.getByLabel("Add a vendor's .ini").setInputFiles(workshop.path("vendor.ini"));
  await page.getByLabel("System config").selectOption("Vendor");
  await page.getByLabel("Memory mode").selectOption("Shared_Sram");
  await page.getByLabel("Optimise for").selectOption("Least SRAM");
  await page.getByLabel("SRAM budget").fill("512");
  await page.getByText("More options").click();
  await page.getByLabel("Input type").selectOption("uint8");
  await page.getByLabel("Input layout").selectOption("NCHW");
  await page.getByLabel("Leave out passes").pressSequentially("fuse, tables");
  await page.getByLabel("Allow results that are off by 1").check();
  await submit(page);
  await expect(page.getByRole("main")).toContainText("123 MHz");
  await expect(card(page, "Inputs and outputs")).toContainText("uint8 1×3×96×96");
  const first = await page.locator("pre").innerText();
  workshop.shell(first);
  expect(first).toContain("--disable-pass fuse --disable-pass tables");

  await page.getByRole("link", { name: "Change target" }).click();
  await page.getByLabel("Accelerator or board").selectOption("ethos-u55-64");
  await submit(page);
  await expect(page.locator("pre")).toHaveText(first.replace("u55-128", "u55-64"));
});

test("asks again for a file that the history does not keep", async ({ page, server, workshop }) => {
  writeFileSync(workshop.path("vendor.ini"), VENDOR_INI);
  server.compile("example.tflite --config ./vendor.ini --system-config Vendor --memory-mode Shared_Sram");
  await page.goto(`${server.url}#/history`);
  await page.getByRole("link", { name: "example.tflite" }).click();
  await page.getByRole("link", { name: "Change target" }).click();
  await expect(page.getByRole("alert")).toContainText("Add the file again");
  await expect(button(page, "Compile")).toBeDisabled();
  await page.getByLabel("Add a vendor's .ini").setInputFiles(workshop.path("vendor.ini"));
  await submit(page);
  await expect(page.getByRole("main")).toContainText("123 MHz");
});

test("compiles ONNX", async ({ page, server, workshop }) => {
  workshop.shell("cp $CASES/onnx/onnx_add_relu/model.onnx .");
  await compile(page, server.url, workshop.path("model.onnx"));
  await expect(card(page, "Layers")).toContainText("Add");
  await expect(card(page, "Inputs and outputs")).toContainText("float32");
});

test("shows the code in an error on its own lines", async ({ page, server, workshop }) => {
  workshop.shell("cp $CASES/onnx/bad/never_quantised.onnx .");
  await page.goto(server.url);
  await choose(page, workshop.path("never_quantised.onnx"));
  await button(page, "Compile").click();
  expect(await page.getByRole("alert").innerText()).toContain("Quantise it:\n    from onnxruntime");
});

import { expect } from "@playwright/test";
import { test } from "./server";
import { button, card, stat, tabTo } from "./steps";

test("shows which of 100 commits on two targets made a model slower", async ({ page, server, workshop }) => {
  workshop.shell(`
    carina-heavy-model npu 3 small/net.tflite && carina-heavy-model npu 6 large/net.tflite
    for commit in $(seq 100); do
      model=$( ((commit < 61)) && echo small || echo large)/net.tflite
      budget=$( ((commit < 80)) && echo 1M || echo 2M)
      for target in "u55-128 --arena-cache-size $budget" u85-256; do
        carina compile $model -a $target --label commit=c$commit -o /dev/null --server ${server.address}
      done
    done`);
  await page.goto(`${server.url}#/history`);
  for (const npu of ["U55-128", "U85-256"]) {
    await expect(page.getByRole("heading", { name: `net.tflite on ${npu}, over 100 commits` })).toBeVisible();
  }
  await expect(page.getByRole("list", { name: "Slowdowns" }).getByRole("listitem")).toHaveText([
    /^c80: .* U55-128 --arena-cache-size 2097152$/,
    /^c61: \+.* U85-256/,
    /^c61: \+.* U55-128/,
  ]);

  // Past 200 jobs, the keyboard still reaches Compare in a few steps.
  expect(await tabTo(page, stat(page, "Jobs, as a table"))).toBeLessThan(15);
  for (const key of ["ArrowDown", " ", "End", " "]) await page.keyboard.press(key);
  expect(await tabTo(page, button(page, "Compare"))).toBeLessThan(15);
  await page.keyboard.press("Enter");
  await expect(card(page, "After")).toContainText("c100");

  await page.goBack();
  await page.getByRole("link", { name: /^c61: .* U55-128/ }).click();
  await expect(card(page, "Before")).toContainText("c60");
  await expect(card(page, "After")).toContainText("a budget of 1.00 MiB");
  await expect(stat(page, "Latency").locator(".worse")).toBeVisible();
});

test("keeps models apart that share a file name", async ({ page, server, workshop }) => {
  workshop.shell(
    "carina-heavy-model npu 3 a/net.tflite; carina-heavy-model npu 30 b/net.tflite; mkdir c; cp example.tflite c/net.tflite",
  );
  for (const job of ["a 1", "b 1", "c 2", "b 3", "a 3", "c 4"])
    server.compile(job.replace(" ", "/net.tflite --label commit="));
  await page.goto(`${server.url}#/history`);
  await expect(page.getByRole("heading", { name: /^net.tflite .* over 2 commits/ })).toHaveCount(3);
  await expect(page.getByText("No commit has made a model slower")).toBeVisible();
});

test("filters by parts of words, in step with the URL", async ({ page, server }) => {
  for (const options of ["-a u55-32", "-a u55-32 --label project=Doorbell", "--board openmv-hp"])
    server.compile(`example.tflite ${options}`);
  await page.goto(`${server.url}#/history`);
  const jobs = page.getByRole("link", { name: "example.tflite" });
  await expect(jobs).toHaveCount(3);
  await page.getByRole("searchbox").fill("EXAM door");
  await expect(jobs).toHaveCount(1);
  await page.getByRole("link", { name: "History" }).click();
  await expect(page.getByRole("searchbox")).toHaveValue("");
  await page.goBack();
  await expect(page.getByRole("searchbox")).toHaveValue("EXAM door");
  await expect(jobs).toHaveCount(1);
});

test("does not paint work that moved to the CPU as a gain", async ({ page, server }) => {
  for (const options of ["--board openmv-hp", "--cpu-operator CONV_2D"]) server.compile(`example.tflite ${options}`);
  await page.goto(`${server.url}#/history`);
  await expect(page.getByRole("checkbox")).toHaveCount(2);
  for (const box of await page.getByRole("checkbox").all()) await box.check();
  await button(page, "Compare").click();

  await expect(card(page, "Before")).toContainText("openmv-hp");
  await expect(stat(page, "Latency")).toContainText("Not known");
  await expect(page.getByText("moved to the CPU").first()).toBeVisible();
  await expect(page.getByRole("row", { name: /^CONV_2D/ }).locator(".better")).toHaveCount(0);
});

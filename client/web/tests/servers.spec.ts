import { expect } from "@playwright/test";
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { Server, test } from "./server";
import { button, compile, stat } from "./steps";

/** A port that was free a moment ago. */
async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  probe.close();
  return port;
}

test("recovers by itself when the server is back", async ({ page, server }) => {
  await page.goto(`${server.url}#/server`);
  await expect(stat(page, "Workers")).toBeVisible();
  await server.stop();
  await expect(page.getByRole("alert")).toContainText("cannot be reached");
  await server.start();
  await expect(stat(page, "Workers")).toBeVisible();

  await server.stop();
  await page.getByRole("link", { name: "Compile" }).click();
  await expect(page.getByRole("alert")).toContainText("cannot be reached");
  await server.start();
  await expect(page.getByLabel("Accelerator or board")).toBeVisible();
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("works behind a balancer that alternates between two replicas", async ({ page, workshop }) => {
  const port = await freePort();
  await workshop.launch(`redis-server --bind 127.0.0.1 --port ${port} --save ''`, "Ready to accept");
  const replicas = await Promise.all(
    ["one", "two"].map((name) => new Server(workshop, `--cache-dir ${name} --redis redis://127.0.0.1:${port}`).start()),
  );
  let turn = 0;
  const balancer = createServer((incoming, outgoing) => {
    const { method, headers, url = "" } = incoming;
    const passed = request(new URL(url, replicas[turn++ % 2]!.url), { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(passed.on("error", () => outgoing.destroy()));
  }).listen(0, "127.0.0.1");
  await once(balancer, "listening");
  try {
    const url = `http://127.0.0.1:${(balancer.address() as AddressInfo).port}/`;
    await compile(page, url, workshop.path("example.tflite"));
    await expect(stat(page, "On the NPU")).toContainText("100%");
    await page.getByRole("link", { name: "Change target" }).click();
    await page.getByLabel("Accelerator or board").selectOption("ethos-u85-256");
    await button(page, "Compile").click();
    await expect(stat(page, "On the NPU")).toContainText("100%");
    await page.getByRole("link", { name: "History" }).click();
    await expect(page.getByRole("checkbox")).toHaveCount(2);
    for (const box of await page.getByRole("checkbox").all()) await box.check();
    await button(page, "Compare").click();
    await expect(page.getByRole("table", { name: "Layers" })).toContainText("CONV_2D");
  } finally {
    balancer.close();
    balancer.closeAllConnections();
  }
});

test.describe("over TLS", () => {
  test.use({ ignoreHTTPSErrors: true });

  test("asks for a token until it gets a good one, on any view", async ({ page, workshop }) => {
    workshop.shell(`echo audio secret-a > tokens
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=carina -keyout key.pem -out cert.pem`);
    const server = await new Server(
      workshop,
      "--cache-dir cache --tokens tokens --tls-cert cert.pem --tls-key key.pem",
    ).start();
    expect(server.url).toMatch(/^https:/);
    await page.goto(`${server.url}#/explore`);
    await page.getByLabel("Token").fill("wrong");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toContainText("does not know this token");
    await page.getByLabel("Token").fill("secret-a");
    await page.keyboard.press("Enter");
    await button(page, "Try the example").click();
    await expect(page.getByText("Smallest that fits")).toBeVisible();

    await page.getByRole("link", { name: "Server" }).click();
    await expect(page.getByRole("main")).toContainText("“audio”");
    await button(page, "Sign out").click();
    await expect(page.getByLabel("Token")).toBeVisible();
  });
});

import { test as base, expect } from "@playwright/test";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const BIN = process.env.CARINA_BIN ?? fileURLToPath(new URL("../../../build/bin", import.meta.url));

export interface Server {
  url: string;
  address: string;
  /** A path in the folder in which commands run. It holds example.tflite. */
  path: (name: string) => string;
  /** Runs a command line, with the built programs on its PATH. */
  shell: (command: string) => void;
}

/** Gives each test a real server of its own, and fails it on any uncaught error or breach of the content policy. */
export const test = base.extend<{ tokens: string; server: Server }>({
  tokens: ["", { option: true }],
  server: async ({ page, tokens }, use) => {
    const cwd = mkdtempSync(join(tmpdir(), "carina-web-"));
    const env = { PATH: `${BIN}:${process.env.PATH}` };
    const shell = (command: string): void => void execFileSync("bash", ["-c", command], { cwd, env, stdio: "pipe" });
    shell("carina example");
    writeFileSync(join(cwd, "tokens"), tokens);
    const options = `--listen 127.0.0.1:0 --http 127.0.0.1:0 --cache-dir cache${tokens && " --tokens tokens"}`;
    const child = spawn("carina-server", options.split(" "), { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
    const [, , address = "", , , url = ""] = String(await once(child.stdout, "data")).split(/\s/);
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));

    await use({ url, address, shell, path: (name) => join(cwd, name) });

    child.kill("SIGKILL");
    await once(child, "exit");
    rmSync(cwd, { recursive: true });
    expect(faults).toEqual([]);
  },
});

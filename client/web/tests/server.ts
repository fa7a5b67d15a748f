import { test as base, expect } from "@playwright/test";
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const BIN = process.env.CARINA_BIN ?? fileURLToPath(new URL("../../../build/bin", import.meta.url));
const CASES = fileURLToPath(new URL("../../../tests/cases", import.meta.url));

/** A folder in which commands run, with the built programs on their PATH. It holds example.tflite. */
export class Workshop {
  private readonly cwd = mkdtempSync(join(tmpdir(), "carina-web-"));
  private readonly env = { PATH: `${BIN}:${process.env.PATH}`, CASES };
  private readonly children: ChildProcess[] = [];

  path = (name: string): string => join(this.cwd, name);

  shell = (command: string): string =>
    String(execFileSync("bash", ["-ec", command], { cwd: this.cwd, env: this.env, stdio: "pipe" }));

  /** Starts a program that runs until the test ends. Returns it, with its output up to the word `ready`. */
  async launch(command: string, ready: string): Promise<[ChildProcess, string]> {
    const child = spawn("bash", ["-c", `exec ${command}`], {
      cwd: this.cwd,
      env: this.env,
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.children.push(child);
    let output = "";
    child.stdout.on("data", (data) => (output += String(data)));
    while (!output.includes(ready)) await once(child.stdout, "data");
    return [child, output];
  }

  async close(): Promise<void> {
    await Promise.all(this.children.map(stop));
    rmSync(this.cwd, { recursive: true });
  }
}

async function stop(child: ChildProcess): Promise<void> {
  if (child.exitCode === null && child.signalCode === null && child.kill("SIGKILL")) await once(child, "exit");
}

export class Server {
  url = "http://127.0.0.1:0";
  address = "127.0.0.1:0";
  private child?: ChildProcess;

  constructor(
    private readonly workshop: Workshop,
    private readonly options = "--cache-dir cache",
  ) {}

  /** After a stop, on the same ports. */
  async start(): Promise<this> {
    const command = `carina-server --listen ${this.address} --http ${new URL(this.url).host} ${this.options}`;
    const [child, output] = await this.workshop.launch(command, "Dashboard");
    [, , this.address = "", , , this.url = ""] = output.split(/\s/);
    this.child = child;
    return this;
  }

  stop = (): Promise<void> => stop(this.child!);

  /** Compiles from the command line. A failure is a job too. */
  compile = (options: string): string =>
    this.workshop.shell(`carina compile ${options} -o /dev/null --server ${this.address} || true`);
}

/** Gives each test a real server of its own, and fails it on any uncaught error or breach of the content policy. */
export const test = base.extend<{ workshop: Workshop; server: Server }>({
  workshop: async ({ page }, use) => {
    const workshop = new Workshop();
    workshop.shell("carina example");
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
    await use(workshop);
    await workshop.close();
    expect(faults).toEqual([]);
  },
  server: async ({ workshop }, use) => use(await new Server(workshop).start()),
});

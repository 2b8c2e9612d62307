import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { distDir } from "../support/dist.ts";
import { isAlive, killProcessesOf, processesOf, signal } from "../support/pids.ts";
import { until } from "../support/until.ts";
import { ScriptedServer } from "./scripted-server.ts";

export const IS_ROOT = process.getuid?.() === 0;

const AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--"];

/** Whether root can run Node as an ordinary account. */
export function canRunAsNobody() {
  const [program, ...args] = [...AS_NOBODY, process.execPath, "--version"];
  return spawnSync(program!, args).status === 0;
}

/** An ordinary account may be unable to read this checkout, so it gets a copy of the program for SSH hosts. */
function copyProgramTo(directory: string) {
  cpSync(join(distDir(), "host"), directory, { recursive: true });
  writeFileSync(join(directory, "package.json"), '{"type": "module"}');
  for (const name of ["koffi", "@koromix"])
    cpSync(new URL(`../../node_modules/${name}`, import.meta.url), join(directory, "node_modules", name), {
      recursive: true,
    });
  return directory;
}

/** What `env -0` printed. */
export function variables(text: string) {
  return Object.fromEntries(text.split("\0").map((entry) => entry.split(/=(.*)/s, 2)));
}

export function unstartable(words: string) {
  return { ending: "unstartable", startedAtMs: null, message: expect.stringContaining(words) };
}

export interface NodeOptions {
  asNobody?: boolean;
  env?: Record<string, string>;
  flags?: string[];
  dataDir?: string;
}

/** A real agent and launcher, and the scripted server that they talk to. */
export class TestNode {
  readonly root = mkdtempSync(join(tmpdir(), "agent-test-"));
  readonly server = new ScriptedServer();
  readonly dataDir: string;
  private readonly programDir: string;
  agent: ChildProcess | undefined;
  log = "";

  constructor(readonly options: NodeOptions = {}) {
    this.dataDir = this.path(options.dataDir ?? "data");
    this.programDir = options.asNobody ? copyProgramTo(this.path("program")) : distDir();
    chmodSync(this.root, 0o777);
    mkdirSync(this.path("tmp"));
    chmodSync(this.path("tmp"), 0o1777);
    writeFileSync(this.path("token"), this.server.token, { mode: 0o644 });
  }

  path(name: string) {
    return join(this.root, name);
  }

  async start() {
    if (!this.server.url) await this.server.listen();
    return this.server.helloAfter(() => this.spawnAgent());
  }

  spawnAgent(...extra: string[]) {
    const { asNobody, env, flags = ["--cpus", "4", "--memory", "8G", "--gpus", "2"] } = this.options;
    const command = [
      process.execPath,
      join(this.programDir, "berth.js"),
      "agent",
      "--server",
      this.server.url,
      "--name",
      "n1",
    ];
    command.push("--token-file", this.path("token"), "--data-dir", this.dataDir, ...flags, ...extra);
    const [program, ...args] = asNobody ? [...AS_NOBODY, ...command] : command;
    const variables = { PATH: process.env.PATH, TMPDIR: this.path("tmp"), BERTH_AGENT_RUNTIME: "none", ...env };
    this.agent = spawn(program!, args, { cwd: "/", env: variables, stdio: ["ignore", "ignore", "pipe"] });
    this.agent.stderr!.on("data", (chunk) => (this.log += chunk));
    return this.agent;
  }

  async stopAgent(name: NodeJS.Signals) {
    const agent = this.agent!;
    if (agent.exitCode === null && agent.signalCode === null && agent.kill(name)) await once(agent, "exit");
    return agent.exitCode;
  }

  launcherPid() {
    return processesOf(this.dataDir).find(({ command }) => command.includes("/launcher.js"))?.pid;
  }

  async killLauncher(name: NodeJS.Signals = "SIGKILL") {
    const pid = this.launcherPid();
    if (!pid) return;
    signal(pid, name);
    await until(() => !isAlive(pid));
  }

  async destroy() {
    if (this.agent) await this.stopAgent("SIGKILL");
    // Ended politely, a launcher removes its cgroups.
    await this.killLauncher("SIGTERM");
    await killProcessesOf(this.root);
    this.server.close();
    rmSync(this.root, { recursive: true, force: true });
  }
}

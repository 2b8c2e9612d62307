import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { Daemon, toArguments } from "./daemon.ts";
import { isAlive, isLauncher, killProcessesOf, processesOf, signal } from "./pids.ts";
import type { Sandbox } from "./sandbox.ts";
import { until } from "./until.ts";

export interface AgentOptions {
  /** URLs, comma-separated. Default: all of the cluster's servers. */
  server?: string;
  tokenFile?: string;
  cpus?: number;
  memory?: string;
  gpus?: number;
  blocks?: number | string;
  address?: string;
  /** Each `NAME=N`. */
  resource?: string[];
  /** Each `KEY=VALUE`. */
  label?: string[];
  env?: Record<string, string>;
  /** Its limit on descriptors, and so its launcher's. */
  openFiles?: number;
  /** A command that executes the agent. */
  under?: string[];
}

/** A `berth agent`. Killing it leaves its launcher and tasks running. */
export class TestAgent extends Daemon {
  /** Read at each start. */
  readonly options: AgentOptions;

  constructor(sandbox: Sandbox, name: string, options: AgentOptions) {
    super(sandbox, name, sandbox.path("nodes", name));
    this.options = options;
  }

  /** Does not wait for the node to join: there may be no server. */
  async start(): Promise<void> {
    const { env, openFiles, under, ...options } = this.options;
    this.spawn(
      ["agent", ...toArguments({ ...options, name: this.name, dataDir: this.dataDir })],
      env,
      openFiles,
      under,
    );
  }

  launcherPid(): number | undefined {
    return processesOf(this.dataDir).find(isLauncher)?.pid;
  }

  /** Leaves the agent and the tasks running. */
  async killLauncher(): Promise<void> {
    const pid = await until(() => this.launcherPid());
    signal(pid, "SIGKILL");
    await until(() => !isAlive(pid));
  }

  /** As a power cut would: the agent, the launcher and the tasks. */
  async killNode(): Promise<void> {
    await this.kill();
    await killProcessesOf(this.dataDir);
  }

  /** A killed launcher leaves cgroups that only its successor removes, so this starts one if there is none. */
  async ensureLauncher(): Promise<void> {
    if (!existsSync(this.dataDir) || this.launcherPid()) return;
    const launcher = spawn(process.execPath, [join(dirname(this.sandbox.program), "launcher.js"), this.dataDir], {
      env: this.sandbox.env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    await Promise.race([once(launcher.stderr, "data"), once(launcher, "exit")]);
  }
}

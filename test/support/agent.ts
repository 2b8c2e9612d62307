import { Daemon, toArguments } from "./daemon.ts";
import { isAlive, killProcessesOf, processesOf, signal } from "./pids.ts";
import type { Sandbox } from "./sandbox.ts";
import { until } from "./until.ts";

export interface AgentOptions {
  /** URLs, comma-separated. Default: all of the cluster's servers. */
  server?: string;
  tokenFile?: string;
  cpus?: number;
  memory?: string;
  gpus?: number;
  address?: string;
  /** Each `NAME=N`. */
  resource?: string[];
  /** Each `KEY=VALUE`. */
  label?: string[];
  env?: Record<string, string>;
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
    const { env, ...options } = this.options;
    this.spawn(["agent", ...toArguments({ ...options, name: this.name, dataDir: this.dataDir })], env);
  }

  launcherPid(): number | undefined {
    return processesOf(this.dataDir).find(({ command }) => command.includes("/launcher.js"))?.pid;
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
}

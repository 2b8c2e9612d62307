import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import type { Berth, ExecOptions, JobSpec } from "../../src/client/index.ts";
import type { TestCluster } from "../support/cluster.ts";
import { reaches, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

export const sh = (script: string) => ["sh", "-c", script];

/** A small job that runs until it is stopped. */
export async function running(client: Berth, spec: JobSpec = {}) {
  const job = await submit(client, { command: ["sleep", "1000"], cpus: 0.01, ...spec });
  await reaches(client, job, "running");
  return job;
}

/** Runs a script in a job, to its end. */
export async function execute(client: Berth, job: number, script: string, options: Partial<ExecOptions> = {}) {
  const process = await client.exec(job, { command: sh(script), ...options });
  const [stdout, stderr, exit] = await Promise.all([text(process.stdout), text(process.stderr), process.exited]);
  return { stdout, stderr, ...exit };
}

/** A real terminal, in a tmux server of its own, with a shell in which `berth` reaches the cluster. */
export class Tmux {
  private readonly socket: string;

  constructor(
    private readonly cluster: TestCluster,
    name: string,
  ) {
    this.socket = cluster.sandbox.path(`tmux-${name}`);
    this.tmux("-f", "/dev/null", "new-session", "-d", "-x", "120", "-y", "50", "bash --norc --noprofile");
  }

  async type(line: string, expected: RegExp) {
    this.tmux("send-keys", "-l", "--", line);
    return this.press("Enter", expected);
  }

  press(key: string, expected: RegExp) {
    this.tmux("send-keys", key);
    return this.shows(expected);
  }

  shows(expected: RegExp) {
    const screen = () => this.tmux("capture-pane", "-p", "-J", "-S", "-");
    return until(() => expected.exec(screen()), { timeoutMs: 60_000 }).catch(() => {
      throw new Error(`The terminal never showed ${expected}:\n${screen().trimEnd()}`);
    });
  }

  resize(columns: number, rows: number) {
    this.tmux("resize-window", "-x", String(columns), "-y", String(rows));
  }

  /** As closing the window does. */
  close() {
    this.tmux("kill-server");
  }

  private tmux(...args: string[]) {
    const { sandbox, urls, adminToken } = this.cluster;
    const PATH = `${dirname(sandbox.program)}/bin:${sandbox.env.PATH}`;
    const env = { ...sandbox.env, PATH, SHELL: "/bin/sh", BERTH_SERVER: urls, BERTH_TOKEN: adminToken };
    return execFileSync("tmux", ["-S", this.socket, ...args], { env, cwd: sandbox.dir, encoding: "utf8" });
  }
}

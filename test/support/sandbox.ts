import { type ChildProcess, spawn } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { distDir } from "./dist.ts";
import { isAlive, isLauncher, killProcessesOf, processesOf, signal } from "./pids.ts";
import { until } from "./until.ts";

export interface RunOptions {
  env?: Record<string, string>;
  input?: string;
  cwd?: string;
}

export interface Outcome {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcess;
  /** What it has printed so far. */
  seen: { stdout: string; stderr: string };
  done: Promise<Outcome>;
}

/** A temporary directory that is home to every process started through it, and that takes them with it. */
export class Sandbox {
  readonly dir: string;
  /** Nothing of the real user's is in it but PATH. */
  readonly env: Record<string, string>;
  readonly program: string;

  constructor(dist: string = distDir()) {
    this.program = join(dist, "berth.js");
    this.dir = realpathSync(mkdtempSync(join(tmpdir(), "berth-")));
    const home = this.path("home");
    mkdirSync(home);
    // Scratch directories go here, and tasks under other accounts must be able to reach theirs.
    const temporary = this.path("tmp");
    mkdirSync(temporary);
    for (const directory of [this.dir, temporary]) chmodSync(directory, 0o711);
    this.env = {
      PATH: process.env.PATH ?? "",
      HOME: home,
      BERTH_HOME: join(home, "berth"),
      XDG_CONFIG_HOME: join(home, "config"),
      XDG_STATE_HOME: join(home, "state"),
      TMPDIR: temporary,
      TZ: "UTC",
      // Without keys, the AWS SDK would ask a cloud's metadata address for some.
      AWS_EC2_METADATA_DISABLED: "true",
      // With a runtime, a job that names an image would be pulled from a registry.
      BERTH_AGENT_RUNTIME: "none",
    };
  }

  path(...parts: string[]): string {
    return join(this.dir, ...parts);
  }

  write(name: string, content: string | Uint8Array): string {
    const path = this.path(name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode: 0o600 });
    return path;
  }

  /** Starts `berth ARGS…`. */
  launch(args: string[], options?: RunOptions): Running {
    return this.spawn(process.execPath, [this.program, ...args], options);
  }

  spawn(program: string, args: string[], { env, input, cwd = this.dir }: RunOptions = {}): Running {
    const child = spawn(program, args, { cwd, env: { ...this.env, ...env } });
    const seen = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream].setEncoding("utf8").on("data", (text: string) => {
        seen[stream] += text;
      });
    }
    // A command may rightly end without reading its input.
    child.stdin.on("error", () => {}).end(input);
    const done = new Promise<Outcome>((resolve, reject) => {
      child.on("error", reject).on("close", (code) => resolve({ code, ...seen }));
    });
    return { child, seen, done };
  }

  /** Runs `berth ARGS…` to its end. */
  run(args: string[], options?: RunOptions): Promise<Outcome> {
    return this.launch(args, options).done;
  }

  /** Launchers are asked first, as only they can remove their cgroups. */
  async killAll(): Promise<void> {
    const all = processesOf(this.dir);
    const launchers = all.filter(isLauncher);
    for (const { pid, command } of all) if (command.includes(this.program)) signal(pid, "SIGKILL");
    for (const { pid } of launchers) for (const name of ["SIGTERM", "SIGCONT"] as const) signal(pid, name);
    await until(() => !launchers.some(({ pid }) => isAlive(pid)), { timeoutMs: 10_000 }).catch(() => {});
    await killProcessesOf(this.dir);
  }

  async destroy(): Promise<void> {
    await this.killAll();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }
}

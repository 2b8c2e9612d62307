import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import type { Sandbox } from "./sandbox.ts";

/** A long-running `berth` process that can be killed, paused and started again. All its lives share one log. */
export abstract class Daemon {
  readonly sandbox: Sandbox;
  readonly name: string;
  readonly dataDir: string;
  private readonly logPath: string;
  private child: ChildProcess | undefined;

  constructor(sandbox: Sandbox, name: string, dataDir: string = sandbox.path(name)) {
    this.sandbox = sandbox;
    this.name = name;
    this.dataDir = dataDir;
    this.logPath = sandbox.path(`${name}.log`);
  }

  abstract start(): Promise<void>;

  get pid(): number | undefined {
    return this.child?.pid;
  }

  get running(): boolean {
    return this.child !== undefined && this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Ends it with SIGKILL, and waits until it is gone. */
  kill(): Promise<void> {
    return this.end("SIGKILL");
  }

  /** Asks it to end with SIGTERM, and waits until it has. */
  stop(): Promise<void> {
    return this.end("SIGTERM");
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  pause(): void {
    this.child?.kill("SIGSTOP");
  }

  resume(): void {
    this.child?.kill("SIGCONT");
  }

  log(): string {
    return existsSync(this.logPath) ? readFileSync(this.logPath, "utf8") : "";
  }

  protected spawn(args: string[], env: Record<string, string> = {}, openFiles?: number, under: string[] = []): void {
    if (this.running) throw new Error(`${this.name} is running already`);
    const log = openSync(this.logPath, "a");
    const limit = openFiles ? ["/bin/sh", "-c", `ulimit -n ${openFiles} && exec "$@"`, "sh"] : [];
    const [program, ...rest] = [...limit, ...under, process.execPath, this.sandbox.program, ...args];
    this.child = spawn(program as string, rest, {
      cwd: this.sandbox.dir,
      env: { ...this.sandbox.env, ...env },
      stdio: ["ignore", log, log],
    });
    closeSync(log);
  }

  private async end(signal: NodeJS.Signals): Promise<void> {
    if (!this.child || !this.running) return;
    const gone = once(this.child, "exit");
    this.child.kill(signal);
    this.resume();
    await gone;
  }
}

/** Command-line flags by name. A list repeats its flag. */
export type Flags = Record<string, string | number | boolean | string[] | undefined>;

/** `{ nodeTimeout: "2s" }` becomes `--node-timeout 2s`. */
export function toArguments(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([name, value]) => {
    const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    if (typeof value === "boolean") return value ? [flag] : [];
    return [value ?? []].flat().flatMap((each) => [flag, String(each)]);
  });
}

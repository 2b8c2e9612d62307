import { type StdioOptions, spawn } from "node:child_process";
import { closeSync, existsSync, fstatSync, openSync, readdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { daemonEnvironment, identify, isAlive, type ProcessIdentity, stop } from "../../platform/os/process.ts";
import { parseMessage } from "../../platform/streams/json.ts";
import type { LocalPaths } from "./state.ts";

const POLL_MS = 15;
const START_MS = 120_000;
const LOG_BYTES = 10 * 2 ** 20;
const QUOTED_LINES = 10;

/** A daemon that has been started, and is not yet known to work. */
export class Daemon {
  readonly identity: ProcessIdentity | undefined;
  private readonly log: string;
  private readonly logOffset: number;

  constructor(
    paths: LocalPaths,
    private readonly name: "server" | "agent" | "tunnels",
    flags: string[],
    env: NodeJS.ProcessEnv = {},
  ) {
    this.log = join(paths.home, `${name}.log`);
    if (existsSync(this.log) && statSync(this.log).size > LOG_BYTES) renameSync(this.log, `${this.log}.old`);
    const output = openSync(this.log, "a", 0o600);
    this.logOffset = fstatSync(output).size;
    const program = fileURLToPath(new URL("./berth.js", import.meta.url));
    const child = spawn(process.execPath, [program, name, ...flags], {
      cwd: "/",
      detached: true,
      env: { ...daemonEnvironment(), ...env, BERTH_HOME: paths.home },
      stdio: descriptors(output),
    });
    closeSync(output);
    child.on("error", () => {}).unref();
    this.identity = child.pid === undefined ? undefined : identify(child.pid);
  }

  /** Waits for `probe` to give a value. If the daemon dies first, fails with the daemon's own words. */
  async until<Value>(probe: () => Value | undefined | Promise<Value | undefined>): Promise<Value> {
    const deadlineMs = performance.now() + START_MS;
    try {
      while (isAlive(this.identity) && performance.now() < deadlineMs) {
        const value = await probe();
        if (value !== undefined) return value;
        await sleep(POLL_MS);
      }
      throw new Error(`the local ${this.name} did not start: ${this.loggedErrors()}\nIts log is ${this.log}.`);
    } catch (error) {
      await stop(this.identity);
      throw error;
    }
  }

  private loggedErrors(): string {
    const lines = readFileSync(this.log).subarray(this.logOffset).toString().split("\n");
    const said = lines.flatMap((line) => {
      const entry = parseMessage<{ level?: string; msg?: string }>(line);
      if (entry?.msg === undefined) return line.replace(/^berth: /, "") || [];
      return entry.level === "info" ? [] : entry.msg;
    });
    return [...new Set(said)].slice(-QUOTED_LINES).join("\n") || "it gave no reason";
  }
}

/** A descriptor that the caller left open, such as a script's lock or pipe, must not live on in the daemon. */
function descriptors(log: number): StdioOptions {
  const stdio: (number | "ignore")[] = ["ignore", log, log];
  const open = process.platform === "linux" ? readdirSync("/proc/self/fd").map(Number) : [];
  // Node itself keeps the first sixteen from being inherited. The rest are replaced.
  for (const descriptor of open.filter((number) => number > 15 && isInherited(number))) stdio[descriptor] = log;
  return Array.from(stdio, (entry) => entry ?? "ignore");
}

function isInherited(descriptor: number): boolean {
  const closeOnExec = 0o2000000;
  const info = `/proc/self/fdinfo/${descriptor}`;
  const flags = existsSync(info) ? /^flags:\s*(\d+)/m.exec(readFileSync(info, "utf8"))?.[1] : undefined;
  return flags !== undefined && (Number.parseInt(flags, 8) & closeOnExec) === 0;
}

import { renameSync } from "node:fs";
import { uptime } from "node:os";
import { pathToFileURL } from "node:url";
import type { Sandbox } from "./sandbox.ts";

/** So that no test depends on how recently the real machine booted. */
const LONG_UPTIME_MS = 3_600_000;

/** Each reading looks at the file, so a change takes effect at once. The monotonic clock is left alone. */
function preload(file: string): string {
  return `
    import fs from "node:fs";
    import { syncBuiltinESMExports } from "node:module";
    import os from "node:os";
    const [{ now }, { uptime }, { readFileSync }] = [Date, os, fs];
    const shifts = () => JSON.parse(readFileSync(${JSON.stringify(file)}, "utf8"));
    Date.now = () => now() + shifts().wallMs;
    os.uptime = () => uptime() + shifts().bootMs / 1000;
    fs.readFileSync = (path, ...rest) =>
      path === "/proc/sys/kernel/random/boot_id" ? "boot " + shifts().boots : readFileSync(path, ...rest);
    syncBuiltinESMExports();`;
}

/** The clocks of a machine, as seen by the processes that are started with `env`. */
export class FakeClock {
  readonly env: Record<string, string>;
  private readonly shifts = { wallMs: 0, bootMs: LONG_UPTIME_MS, boots: 1 };

  constructor(
    private readonly sandbox: Sandbox,
    private readonly name = "clock",
  ) {
    this.step(0);
    const module = sandbox.write(`${name}.mjs`, preload(sandbox.path(name)));
    this.env = { NODE_OPTIONS: `--import=${pathToFileURL(module)}` };
  }

  nowMs(): number {
    return Date.now() + this.shifts.wallMs;
  }

  /** The wall clock is set forward, or back. */
  step(byMs: number): void {
    this.shifts.wallMs += byMs;
    renameSync(this.sandbox.write(`${this.name}.new`, JSON.stringify(this.shifts)), this.sandbox.path(this.name));
  }

  /** The machine is suspended for so long. */
  sleep(forMs: number): void {
    this.shifts.bootMs += forMs;
    this.step(forMs);
  }

  /** The machine is off for so long, and has then been up for a while. */
  reboot(afterMs: number, upForMs = LONG_UPTIME_MS): void {
    this.shifts.bootMs = upForMs - uptime() * 1000;
    this.shifts.boots++;
    this.step(afterMs);
  }
}

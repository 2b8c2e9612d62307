import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import type { TestCluster } from "../support/cluster.ts";

/** Runs a line of bash in which `berth` is the command. A pipeline fails if any part of it does. */
export function bash(c: TestCluster, line: string, env: Record<string, string> = {}) {
  const berth = `berth() { '${process.execPath}' '${c.sandbox.program}' "$@"; }`;
  return c.sandbox.spawn("bash", ["-o", "pipefail", "-c", `${berth}; ${line}`], {
    env: { BERTH_SERVER: c.urls, BERTH_TOKEN: c.adminToken, ...env },
  });
}

/** Mounts a small file system for the rest of the test. */
export function smallDisk(c: TestCluster, name: string, size: string) {
  const path = c.sandbox.path(name);
  mkdirSync(path, { recursive: true });
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${size}`, "tmpfs", path]);
  c.defer(() => execFileSync("umount", ["--lazy", path]));
  const filler = `${path}/filler`;
  return {
    path,
    fill: () => execFileSync("sh", ["-c", 'cat /dev/zero > "$0" 2>/dev/null || true', filler]),
    empty: () => execFileSync("rm", [filler]),
  };
}

export const scratchDirectories = (c: TestCluster) =>
  readdirSync(c.sandbox.path("tmp")).filter((name) => /^berth-[0-9a-f]{8}-/.test(name));

export const lines = (last: number) => `${Array.from({ length: last }, (_, n) => n + 1).join("\n")}\n`;

export function peakMemoryBytes(pid: number | undefined): number {
  return 1024 * Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]);
}

/** For a story that moves gigabytes, while other suites share the processors. */
export const PATIENT = { timeout: 1_200_000 };

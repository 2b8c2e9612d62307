import { type SpawnSyncOptions, spawnSync } from "node:child_process";

const TIMEOUT_MS = 30_000;

export interface RunResult {
  ok: boolean;
  stdout: string;
  /** Or why it could not be run. */
  stderr: string;
}

/** Runs one of the host's own programs, with its messages in English. */
export function run(program: string, args: string[], input = "", more: SpawnSyncOptions = {}): RunResult {
  const options = { input, timeout: TIMEOUT_MS, env: { ...process.env, LC_ALL: "C" }, ...more };
  const { status, stdout, stderr, error } = spawnSync(program, args, { ...options, encoding: "utf8" });
  return { ok: status === 0, stdout: stdout ?? "", stderr: stderr?.trim() || (error?.message ?? "") };
}

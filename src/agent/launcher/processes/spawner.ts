import type { OutputStream } from "../../../model/wire/protocol.ts";
import type { Running } from "../control/host.ts";
import type { Tree } from "./trees.ts";

export interface SpawnPlan {
  file: string;
  argv: string[];
  /** `NAME=value`. */
  env: string[];
  cwd: string;
  /** The account that may open the output pipes again, as `> /dev/stderr` does. */
  pipeOwner: { uid: number; gid: number } | null;
  /** How long what it leaves behind may stay idle, if not the usual moment. */
  lingerMs?: number;
  /** How long what it leaves behind may go on working, if longer than that. */
  graceMs?: number;
  /** Descriptors for its stdin alone, or for all three streams. They stay the caller's to close. */
  stdio?: number[];
}

export interface ProgramExit {
  /** 128 plus the signal's number for a program that a signal ended. */
  exitCode: number;
  cpuMs: number | null;
  peakMemoryBytes: number | null;
}

export interface SpawnWatcher {
  /** `chunk` is valid only during the call. */
  output(stream: OutputStream, chunk: Buffer): void;
  /** The whole tree is gone, and all its output has been passed on. */
  gone(exit: ProgramExit): void;
  /** It never started. This alone may be called before `spawn` has returned. */
  failed(code: string): void;
}

/** Starts a program in a session of its own, with default signals, by default nothing on stdin, and no other files. */
export interface Spawner {
  readonly name: "posix_spawn" | "child_process";
  spawn(plan: SpawnPlan, watcher: SpawnWatcher): Spawned;
}

export interface Spawned extends Running {
  tree?: Tree;
  members?(isOtherUser: (uid: number) => boolean): number[];
}

export const NOT_RUNNING: Running = { signal: () => false };

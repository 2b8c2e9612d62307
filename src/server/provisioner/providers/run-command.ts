import { spawn } from "node:child_process";
import { once } from "node:events";
import type { FileHandle } from "node:fs/promises";
import { formatDuration, formatSize } from "../../../model/base/quantities.ts";
import { makeDirectory } from "../../../platform/os/directories.ts";
import { openNameless } from "../../../store/files.ts";
import { quoteLogTail, readTail } from "./log-tail.ts";

const LONGEST_OUTPUT_BYTES = 16 * 2 ** 20;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Invocation {
  /** Names the command in errors. */
  verb: string;
  command: string[];
  env: NodeJS.ProcessEnv;
  limitMs: number;
  /** A directory for its output. */
  scratch: string;
}

/**
 * Gives a command's standard output, or rejects with the end of its standard error. It writes to files and not to
 * pipes, so that it is not broken off half way if the server ends, and what it leaves running is not waited for.
 */
export async function runCommand(invocation: Invocation): Promise<string> {
  const { verb, scratch } = invocation;
  await makeDirectory(scratch, 0o700);
  const files: FileHandle[] = [];
  try {
    while (files.length < 2) files.push(await openNameless(scratch, "ax+"));
    const [stdout, stderr] = files as [FileHandle, FileHandle];
    const failure = await runToEnd(invocation, stdout.fd, stderr.fd);
    if (failure) throw new Error(`the ${verb} command ${failure}${await quoteLogTail(stderr)}`);
    if ((await stdout.stat()).size <= LONGEST_OUTPUT_BYTES) return await readTail(stdout, LONGEST_OUTPUT_BYTES);
    throw new Error(`the ${verb} command printed more than ${formatSize(LONGEST_OUTPUT_BYTES)}`);
  } finally {
    await Promise.all(files.map((file) => file.close()));
  }
}

/** How it failed, if it did. */
async function runToEnd({ command, env, limitMs }: Invocation, ...output: number[]): Promise<string | undefined> {
  const [program = "", ...args] = command;
  let timer: NodeJS.Timeout | undefined;
  let overdue = false;
  try {
    const child = spawn(program, args, { cwd: "/", detached: true, env, stdio: ["ignore", ...output] });
    child.unref();
    const kill = (): void => {
      overdue = true;
      try {
        process.kill(-Number(child.pid), "SIGKILL");
      } catch (error) {
        // It has become another account's, as under sudo. It cannot be ended, but need not be waited for.
        child.emit("error", error);
      }
    };
    timer = setTimeout(kill, Math.min(limitMs, LONGEST_TIMER_MS)).unref();
    const [code, signal] = await once(child, "exit");
    if (code === 0) return undefined;
    if (!overdue) return signal ? `was killed by ${signal}` : `exited with ${code}`;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (!overdue) return `cannot be run: ${code === "ENOENT" ? `the server has no program ${program}` : message}`;
  } finally {
    clearTimeout(timer);
  }
  return `did not finish within ${formatDuration(limitMs)}`;
}

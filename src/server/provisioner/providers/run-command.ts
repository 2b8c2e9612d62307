import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type FileHandle, open, rm } from "node:fs/promises";
import { join } from "node:path";
import { formatDuration, formatSize } from "../../../model/base/quantities.ts";
import { makeDirectory } from "../../../platform/os/directories.ts";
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
    const [stdout, stderr] = [await namelessFile(scratch, files), await namelessFile(scratch, files)];
    const failure = await runToEnd(invocation, stdout.fd, stderr.fd);
    if (failure) throw new Error(`the ${verb} command ${failure}${await quoteLogTail(stderr)}`);
    if ((await stdout.stat()).size <= LONGEST_OUTPUT_BYTES) return await readTail(stdout, LONGEST_OUTPUT_BYTES);
    throw new Error(`the ${verb} command printed more than ${formatSize(LONGEST_OUTPUT_BYTES)}`);
  } finally {
    await Promise.all(files.map((file) => file.close()));
  }
}

async function namelessFile(directory: string, opened: FileHandle[]): Promise<FileHandle> {
  const path = join(directory, `.${randomUUID()}`);
  const file = await open(path, "ax+", 0o600);
  opened.push(file);
  await rm(path);
  return file;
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

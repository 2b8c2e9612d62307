import { createReadStream, fstatSync, readSync, statSync, writeFileSync } from "node:fs";
import type { Readable } from "node:stream";
import { isatty } from "node:tty";
import { systemReason } from "../../platform/os/files.ts";
import { EXIT, exit } from "./exit.ts";
import { note } from "./output.ts";

/** This process's own standard streams, where Node's would lose data without a word. */

/** Whether something is redirected or piped into it. A terminal and /dev/null are not, and nor is an empty file. */
export function hasRedirectedInput(): boolean {
  const stats = fstatSync(0);
  if (stats.isCharacterDevice()) return !isatty(0) && stats.rdev !== statSync("/dev/null").rdev;
  // The files in /proc have no size.
  return !stats.isFile() || stats.size > 0 || readSync(0, Buffer.alloc(1), 0, 1, 0) > 0;
}

let device: Readable | undefined;

/** Node's `process.stdin` is empty for a disk, and for a directory, which cannot be read at all. */
export function standardInput(): Readable {
  const stats = fstatSync(0);
  if (!stats.isBlockDevice() && !stats.isDirectory()) return process.stdin;
  device ??= createReadStream("", { fd: 0, autoClose: false });
  return device;
}

export async function askHidden(question: string): Promise<string> {
  const { createInterface } = await import("node:readline");
  // With no output to echo to, nothing that is typed shows.
  const reader = createInterface({ input: process.stdin, terminal: true });
  process.stderr.write(question);
  return new Promise((resolve) => {
    reader.once("SIGINT", () => exit(EXIT.interrupted));
    reader.once("close", () => resolve(""));
    reader.once("line", (line) => {
      resolve(line);
      reader.close();
      note("");
    });
  });
}

function failIfSuccessful(error: unknown): void {
  if (process.exitCode) return;
  process.exitCode = EXIT.failed;
  note(`berth: cannot write the output: ${systemReason(error)}`);
}

/**
 * Where stdout or stderr is a file, each write is whole or fails, and after a failure the exit code is not 0. Node
 * ignores a write that a full disk cuts short, and reports other failures too late for a command that is exiting.
 */
export function checkWritesToFiles(): void {
  for (const stream of [process.stdout, process.stderr]) {
    const stats = fstatSync(stream.fd);
    if (stream.isTTY || stats.isFIFO() || stats.isSocket()) continue;
    stream._write = (chunk: Buffer, _, done): void => {
      try {
        writeFileSync(stream.fd, chunk);
      } catch (error) {
        process.once("exit", () => failIfSuccessful(error));
        // Without its code, since EIO from a file is a failing disk and not a terminal that was closed.
        done(new Error(systemReason(error)));
        return;
      }
      done();
    };
  }
}

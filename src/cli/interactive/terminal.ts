import { spawnSync } from "node:child_process";
import { finished } from "node:stream/promises";
import type { RemoteProcess } from "../../client/sessions/remote-process.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { TerminalSize } from "../../model/job/session-spec.ts";

const USUAL_SIZE: TerminalSize = { rows: 24, columns: 80 };

/** For `-t`. */
export function requireTerminal(): TerminalSize {
  if (!process.stdin.isTTY) throw new InputError("-t needs a terminal on standard input; leave it out to use a pipe");
  return terminalSize();
}

function terminalSize(): TerminalSize {
  const { rows, columns } = process.stdout.isTTY ? process.stdout : process.stderr;
  return rows > 0 && columns > 0 ? { rows, columns } : USUAL_SIZE;
}

/** The programs on the node draw for the kind of terminal that this is. */
export function terminalVariables(): Record<string, string> {
  return { TERM: process.env.TERM ?? "xterm" };
}

/**
 * Gives this terminal to a process until its connection ends: every key goes to it, Ctrl-C too. Node itself restores
 * the terminal if this process exits meanwhile.
 */
export async function connectTerminal(remote: RemoteProcess): Promise<void> {
  const { stdin, stdout } = process;
  const resize = (): void => remote.resize(terminalSize());
  // A terminal that has hung up fails each call, and SIGHUP deals with that.
  const ignore = (): void => undefined;
  stdin.on("error", ignore).setRawMode(true).pipe(remote.stdin, { end: false });
  // Node's raw mode still turns a line feed into a new line, which upsets programs that move the cursor with one.
  spawnSync("stty", ["-opost"], { stdio: ["inherit", "ignore", "ignore"] });
  const screen = stdout.isTTY ? stdout : process.stderr;
  screen.on("resize", resize);
  resize();
  try {
    await showOutput(remote);
  } finally {
    screen.off("resize", resize);
    stdin.unpipe(remote.stdin).pause().setRawMode(false).off("error", ignore);
  }
}

/** Resolves when the last of it has been handed on. */
export async function showOutput(remote: RemoteProcess): Promise<void> {
  remote.stdout.pipe(process.stdout, { end: false });
  remote.stderr.pipe(process.stderr, { end: false });
  await Promise.all([finished(remote.stdout), finished(remote.stderr)]);
}

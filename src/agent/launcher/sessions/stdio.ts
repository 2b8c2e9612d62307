import { closeSync, fchownSync, fstatSync, writeSync } from "node:fs";
import { Socket } from "node:net";
import { Writable } from "node:stream";
import { ReadStream } from "node:tty";
import type { TerminalSize } from "../../../model/job/session-spec.ts";
import type { OutputStream } from "../../../model/wire/protocol.ts";
import { errorCode } from "../../../platform/errors.ts";
import type { Account } from "../../os/accounts.ts";
import type { FileId } from "../processes/activity.ts";
import { openPipe, openTerminal, resizeTerminal } from "../processes/descriptors.ts";
import { OutputPipe } from "../processes/pipe.ts";
import type { SpawnPlan, SpawnWatcher } from "../processes/spawner.ts";
import { SHELL } from "../processes/wrapper.ts";

const WRITE_AGAIN_MS = 10;
const END_OF_INPUT_KEY = Buffer.from("\x04");

/** A session's leader gains a controlling terminal by opening one. With `iutf8`, erasing takes a whole character. */
const TAKE_TERMINAL = 'exec <>"$1"; shift; command -p stty iutf8 2>/dev/null; exec "$@"';

type Output = SpawnWatcher["output"];

/**
 * Standard streams that a client is at the other end of. The program's ends stay open here too, so its output never
 * ends by itself: whoever knows that its whole tree is gone calls `close`.
 */
export interface Stdio {
  readonly isTerminal: boolean;
  readonly input: Writable;
  /** Absent for a terminal. */
  readonly inputPipe?: FileId;
  /** On a terminal, a shell sees the plan's variables first, so they must be harmless or disguised. */
  connect(plan: SpawnPlan): SpawnPlan;
  resize(size: TerminalSize): void;
  /** While it is paused, output stays with the kernel, and the program comes to wait. */
  setPaused(paused: boolean): void;
  /** Passes on the output that is left. A terminal hangs up on whatever still runs. */
  close(): void;
}

export class Pipes implements Stdio {
  readonly isTerminal = false;
  readonly input: Writable;
  readonly inputPipe: FileId;
  private readonly outputs: OutputPipe[] = [];
  private readonly programsEnds: number[] = [];

  /** Without `output`, that is left to the spawner. */
  constructor(account: Account | null, output?: Output) {
    const { read, write } = openPipe();
    this.input = new Socket({ fd: write, readable: false, writable: true }).on("error", () => undefined);
    this.inputPipe = fstatSync(read);
    this.programsEnds.push(read);
    try {
      if (output) for (const stream of ["stdout", "stderr"] as const) this.addOutput(stream, output);
      if (account) for (const fd of this.programsEnds) fchownSync(fd, account.uid, account.gid);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  connect(plan: SpawnPlan): SpawnPlan {
    return { ...plan, stdio: this.programsEnds };
  }

  resize(): void {}

  setPaused(paused: boolean): void {
    for (const pipe of this.outputs) pipe.setPaused(paused);
  }

  close(): void {
    this.input.destroy();
    for (const pipe of this.outputs.splice(0)) pipe.drainAndClose();
    for (const fd of this.programsEnds.splice(0)) closeSync(fd);
  }

  private addOutput(stream: OutputStream, output: Output): void {
    const { read, write } = openPipe();
    const pipe = new OutputPipe(read, (chunk) => output(stream, chunk));
    pipe.watch();
    this.outputs.push(pipe);
    this.programsEnds.push(write);
  }
}

export class Terminal implements Stdio {
  readonly isTerminal = true;
  readonly input = new Writable({
    write: (keys: Buffer, _, done) => this.type(keys, done),
    final: (done) => this.type(END_OF_INPUT_KEY, done),
  });
  private readonly pty: ReturnType<typeof openTerminal>;
  private readonly screen: OutputPipe;
  private readonly reader: ReadStream;
  private closed = false;

  constructor(size: TerminalSize, account: Account | null, output: Output) {
    this.pty = openTerminal(size);
    if (account) fchownSync(this.pty.slave, account.uid, -1);
    this.screen = new OutputPipe(this.pty.master, (chunk) => output("stdout", chunk));
    this.reader = new ReadStream(this.pty.master);
    this.screen.watch(this.reader);
  }

  connect(plan: SpawnPlan): SpawnPlan {
    const { slave, path } = this.pty;
    if (this.closed) throw new Error("its terminal has hung up");
    const argv = [SHELL, "-c", TAKE_TERMINAL, "berth", path, plan.file, ...plan.argv.slice(1)];
    return { ...plan, file: SHELL, argv, stdio: [slave, slave, slave] };
  }

  resize(size: TerminalSize): void {
    if (!this.reader.destroyed) resizeTerminal(this.pty.master, size);
  }

  setPaused(paused: boolean): void {
    this.screen.setPaused(paused);
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.input.destroy();
    this.screen.drainAndClose();
    closeSync(this.pty.slave);
  }

  /** Node's own streams would write to a terminal's master synchronously, and stop the launcher when it is full. */
  private type(keys: Buffer, done: () => void): void {
    let written = 0;
    try {
      written = this.reader.destroyed ? keys.length : writeSync(this.pty.master, keys);
    } catch (error) {
      if (errorCode(error) !== "EAGAIN") written = keys.length;
    }
    if (written === keys.length) done();
    else setTimeout(() => this.type(keys.subarray(written), done), WRITE_AGAIN_MS);
  }
}

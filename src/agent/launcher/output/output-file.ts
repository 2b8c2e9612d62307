import { closeSync, constants, openSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { forSystem } from "../../../model/base/raw-text.ts";
import type { Missing } from "../../../model/base/results.ts";
import { expandOutputPattern } from "../../../model/job/placeholders.ts";
import { type Launch, placeholdersOf } from "../../../model/wire/launch.ts";
import type { OutputStream } from "../../../model/wire/protocol.ts";
import { describeError } from "../../../platform/errors.ts";
import { makeDirectorySync } from "../../../platform/os/directories.ts";
import { WholeLines } from "../../../platform/streams/whole-lines.ts";
import { type Account, withRightsOf } from "../../os/accounts.ts";
import { quoted, Unstartable } from "../processes/unstartable.ts";

const { O_APPEND, O_CREAT, O_NOCTTY, O_NONBLOCK, O_TRUNC, O_WRONLY } = constants;

export interface OutputName {
  name: string;
  /** Whether what it holds is to go. */
  fresh: boolean;
  /** Whether other tasks may write to it too. */
  shared: boolean;
}

export type OutputNames = Partial<Record<OutputStream, OutputName>>;

function outputName(pattern: string, launch: Launch): OutputName {
  const { order, payload, node } = launch;
  const names = { job: order.job, jobName: order.jobName, index: order.index, node };
  const values = placeholdersOf(launch);
  const name = expandOutputPattern(pattern, names, values);
  // Tasks may have any value in common, an item too, but never their index or their place.
  const others = values && { ...values, sequence: -1, item: order.item ?? "-1" };
  const siblings = expandOutputPattern(pattern, { ...names, index: -1 }, others);
  // A file that the tasks of a job share is never emptied, or each would wipe out the others' lines.
  const isOwn = order.taskCount === 1 || name !== siblings || payload.distinctOutputs === true;
  return { name, fresh: order.restartCount === 0 && isOwn, shared: !isOwn };
}

/** The file that `--output` names. It is opened and written with the rights of the task's account. */
class OutputFile {
  /** Set once a write has failed. None follows, so that the file has no hole. */
  loss: Missing | undefined;

  private readonly path: string;
  private readonly fd: number;
  /** One for both of a task's streams, so that they keep their order. */
  private readonly lines: WholeLines | undefined;
  private closed = false;

  constructor(
    { name, fresh, shared }: OutputName,
    node: string,
    cwd: string,
    private readonly account: Account | null,
  ) {
    this.path = name.startsWith("/") ? name : `${cwd}/${name}`;
    this.lines = shared ? new WholeLines((bytes) => this.append(bytes)) : undefined;
    try {
      this.fd = withRightsOf(account, () => {
        makeDirectorySync(dirname(this.path));
        // Without O_NONBLOCK, a FIFO that nobody reads would stop the launcher.
        const flags = O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_NONBLOCK | (fresh ? O_TRUNC : 0);
        return openSync(forSystem(this.path), flags, 0o666);
      });
    } catch (error) {
      throw new Unstartable(
        `cannot open the output file ${quoted(this.path)} on node ${node}: ${describeError(error)}`,
      );
    }
  }

  write(chunk: Buffer): void {
    if (this.lines) this.lines.add(chunk);
    else this.append(chunk);
  }

  /** A network file system may report a full disk only now. */
  close(): void {
    this.lines?.flush();
    if (!this.closed) this.attempt(() => closeSync(this.fd));
    this.closed = true;
  }

  private append(chunk: Buffer): void {
    if (this.loss || this.closed) return;
    this.attempt(() =>
      withRightsOf(this.account, () => {
        for (let written = 0; written < chunk.length; ) written += writeSync(this.fd, chunk, written);
      }),
    );
  }

  private attempt(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.loss ??= { part: "output", state: "lost", path: this.path, cause: describeError(error) };
    }
  }
}

/** The files, if any, to which an attempt's streams are copied. Errors go with the rest unless they have their own. */
export class OutputFiles {
  private output: OutputFile | undefined;
  private errors: OutputFile | undefined;

  /** `names` are those that a batch script has chosen. */
  open(launch: Launch, cwd: string, account: Account | null, names?: OutputNames): void {
    const { payload, node } = launch;
    const { stdout, stderr } = names ?? (payload.output === null ? {} : { stdout: outputName(payload.output, launch) });
    this.output = stdout && new OutputFile(stdout, node, cwd, account);
    this.errors = stderr && new OutputFile(stderr, node, cwd, account);
  }

  write(stream: OutputStream, chunk: Buffer): void {
    ((stream === "stderr" && this.errors) || this.output)?.write(chunk);
  }

  /** Returns what could not be written. It may be called again. */
  close(): Missing[] {
    return [this.output, this.errors].flatMap((file) => {
      file?.close();
      return file?.loss ?? [];
    });
  }
}

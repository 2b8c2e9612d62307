import { rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import type { Download, Upload } from "../../../model/file-spec.ts";
import type { Payload } from "../../../model/job-spec.ts";
import { placeholdersOf } from "../../../model/launch.ts";
import { expandPlaceholders } from "../../../model/placeholders.ts";
import { describeError } from "../../../platform/errors.ts";
import type { Launch, Running, StopSignal } from "../host.ts";
import type { LongOutput } from "../messages.ts";
import type { Account } from "../processes/accounts.ts";
import { NOT_RUNNING, type Spawner } from "../processes/spawner.ts";
import { quoted, Unstartable } from "../processes/unstartable.ts";
import type { Depot } from "./depot.ts";
import { type Done, type Errand, type Errands, PORTER_FLAG } from "./errands.ts";
import { spotOf, type View } from "./view.ts";

/** What an attempt's downloads brought, by name, and the first thing that went wrong. */
export interface Haul {
  packed?: Record<string, LongOutput>;
  values?: Record<string, string>;
  problem?: string;
}

export function hasCargo({ uploads, downloads, script, privateTmp, keepResult }: Payload): boolean {
  return Boolean(uploads?.length || downloads?.length || script !== undefined || privateTmp || keepResult);
}

/** One attempt's files, on their way in before its program starts, and out once that is gone. */
export class Cargo implements Running {
  readonly uploads: Upload[];
  readonly downloads: Download[];
  /** The exit code of an attempt that was stopped before its program had started. */
  stoppedWith: number | undefined;

  private readonly abort = new AbortController();
  private porter = NOT_RUNNING;
  private view: View | undefined;
  private haul: Promise<Haul> | undefined;

  constructor(
    private readonly node: { depot: Depot; spawner: Spawner },
    private readonly launch: Launch,
    private readonly account: Account | null,
  ) {
    const { uploads = [], downloads = [] } = launch.payload;
    const values = placeholdersOf(launch);
    this.uploads = uploads;
    this.downloads = downloads.map((file) =>
      values ? { ...file, path: expandPlaceholders(file.path, values) } : file,
    );
  }

  /** What a stopped program left behind is still packed, until the grace is over. */
  signal(signal: StopSignal): boolean {
    if (signal === "SIGKILL" || !this.haul) this.porter.signal("SIGKILL");
    if (this.haul) return false;
    this.stoppedWith = 128 + constants.signals[signal];
    this.abort.abort();
    return true;
  }

  /** Rejects if the program must not start. */
  async load(view: View): Promise<void> {
    const errands: Errand[] = [];
    for (const upload of this.uploads) {
      const where = { path: upload.path, spot: spotOf(upload.path, view) };
      if ("text" in upload) errands.push({ ...where, kind: "write", text: upload.text, mode: upload.mode ?? 0o644 });
      else errands.push({ ...where, kind: "unpack", bundle: await this.fetch(upload, `in-${errands.length}`) });
    }
    this.abort.signal.throwIfAborted();
    const done = await this.send(errands);
    this.abort.signal.throwIfAborted();
    for (const [index, errand] of errands.entries()) {
      const outcome = done[index];
      if (outcome && "problem" in outcome) throw this.unplaced(errand.path, outcome.problem);
      if ("bundle" in errand) rmSync(errand.bundle);
    }
    this.view = view;
  }

  /** Never rejects. The first call does the work. */
  unload(view: View | undefined = this.view): Promise<Haul> {
    this.haul ??= view
      ? this.gather(view).catch((error) => ({ problem: `its files could not be kept: ${describeError(error)}` }))
      : Promise.resolve({});
    return this.haul;
  }

  abandon(problem: string): void {
    this.haul = Promise.resolve({ problem });
  }

  private async gather(view: View): Promise<Haul> {
    const errands = this.downloads.map(({ path, text }, index): Errand => {
      const where = { path, spot: spotOf(path, view) };
      return text ? { ...where, kind: "read" } : { ...where, kind: "pack", bundle: this.file(`out-${index}`) };
    });
    const haul: Haul = {};
    for (const [index, outcome] of (await this.send(errands)).entries()) {
      const { path, name = path } = this.downloads[index] as Download;
      if (!outcome) continue;
      if ("problem" in outcome) haul.problem ??= `${quoted(path)} could not be kept: ${outcome.problem}`;
      else if ("text" in outcome) haul.values = { ...haul.values, [name]: outcome.text };
      else {
        const { bytes } = outcome;
        haul.packed = { ...haul.packed, [name]: { bytes, pieces: [{ file: this.file(`out-${index}`), bytes }] } };
      }
    }
    return haul;
  }

  private async fetch({ blob, path }: Extract<Upload, { blob: string }>, name: string): Promise<string> {
    const wish = { attempt: this.launch.order.attempt, blob, to: this.file(name) };
    const { problem } = await this.node.depot.fetch(wish, this.abort.signal);
    if (problem !== null) throw this.unplaced(path, problem);
    return wish.to;
  }

  private unplaced(path: string, problem: string): Unstartable {
    return new Unstartable(`${quoted(path)} could not be put in place on node ${this.launch.node}: ${problem}`);
  }

  private file(name: string): string {
    return join(this.node.depot.directoryOf(this.launch.order.attempt), name);
  }

  private async send(errands: Errand[]): Promise<Done[]> {
    if (errands.length === 0) return [];
    const list = this.file("errands");
    writeFileSync(list, JSON.stringify({ account: this.account, errands } satisfies Errands), { mode: 0o600 });
    const argv = [process.execPath, process.argv[1] as string, PORTER_FLAG, list];
    const plan = { file: process.execPath, argv, env: [], cwd: "/", pipeOwner: null };
    const printed = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
    const exitCode = await new Promise<number>((resolve, reject) => {
      this.porter = this.node.spawner.spawn(plan, {
        output: (stream, chunk) => printed[stream].push(Buffer.from(chunk)),
        gone: (exit) => resolve(exit.exitCode),
        failed: (code) => reject(new Error(`no process could be started to move its files (${code})`)),
      });
    });
    if (exitCode === 0) return JSON.parse(Buffer.concat(printed.stdout).toString());
    const complaint = /^\w*Error: (.*)/m.exec(Buffer.concat(printed.stderr).toString())?.[1];
    throw new Error(complaint ?? "the process that moves its files was killed");
  }
}

import { rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { A_PATH } from "../../../model/expansion.ts";
import type { Download, Upload } from "../../../model/file-spec.ts";
import type { Payload } from "../../../model/job-spec.ts";
import { placeholdersOf } from "../../../model/launch.ts";
import { expandPlaceholders } from "../../../model/placeholders.ts";
import type { Missing } from "../../../model/results.ts";
import { describeError } from "../../../platform/errors.ts";
import type { FairLimiter } from "../../../platform/fairness/fair-limiter.ts";
import { type Done, type Errand, type Errands, PORTER_FLAG, type Spot } from "../../ipc/file-messages.ts";
import type { ExpectedFiles, InPlace, LongOutput, Packed } from "../../ipc/messages.ts";
import type { Account } from "../../os/accounts.ts";
import type { Launch, Running, StopSignal } from "../control/host.ts";
import { NOT_RUNNING, type Spawner } from "../processes/spawner.ts";
import { quoted, Unstartable } from "../processes/unstartable.ts";
import type { Depot } from "./bundle-store.ts";
import { isReachable, isWithin, pathAt, spotOf, spotWithMounts, type View } from "./path-map.ts";
import type { ValueRoom } from "./value-budget.ts";

/**
 * A download is copied before its attempt gives up its place if it is small, or if it lies where the next task could
 * overwrite it and is not huge. Any other is uploaded from where it is.
 */
const COPY_BYTES = { scratch: 4 * 1024 ** 2, shared: 4 * 1024 ** 3 };

const PORTER_KILLED = "the process that moves its files was killed";

/** What an attempt's downloads brought, by name. */
export interface Haul extends Packed {
  values?: Record<string, string>;
  missing: Missing[];
}

export function hasCargo({ uploads, downloads, script, privateTmp, keepResult }: Payload): boolean {
  return Boolean(uploads?.length || downloads?.length || script !== undefined || privateTmp || keepResult);
}

/** In place, since a copy for each of a thousand downloads would hold up the launcher. A name may be `__proto__`. */
function withEntry<T>(record: Record<string, T> | undefined, name: string, value: T): Record<string, T> {
  return Object.defineProperty(record ?? {}, name, { value, enumerable: true, writable: true, configurable: true });
}

function describeAbandoned(spots: Spot[]): string {
  const places = spots.map((spot) => quoted(pathAt(spot))).join(" and ");
  return `its launcher died while it ran${places && `; whatever it had written is at ${places}`}`;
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
  private readonly losses = new Map<string, string>();

  constructor(
    private readonly node: { depot: Depot; spawner: Spawner; porters: FairLimiter; values: ValueRoom },
    private readonly launch: Launch,
    private readonly account: Account | null,
    /** The attempt's scratch directories, as they come to be. */
    private readonly directories: readonly string[],
    private readonly expects: (files: ExpectedFiles) => void,
  ) {
    const { uploads = [], downloads = [] } = launch.payload;
    const values = placeholdersOf(launch);
    this.uploads = uploads;
    this.downloads = downloads.map((file) =>
      values ? { ...file, path: expandPlaceholders(file.path, values, A_PATH) } : file,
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
      // Only the launcher's own places have a private directory above them, which keeps the node's accounts out.
      const readableByAll = view.hasOtherUser === true && where.spot.vouched;
      const name = `in-${errands.length}`;
      if ("text" in upload) errands.push({ ...where, kind: "write", text: upload.text, mode: upload.mode ?? 0o644 });
      else errands.push({ ...where, kind: "unpack", bundle: await this.fetch(upload, name), readableByAll });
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
    if (this.downloads.length > 0) this.expects(this.expectedFiles(view));
  }

  /** Never rejects. The first call does the work. */
  unload(view: View | undefined = this.view): Promise<Haul> {
    this.haul ??= view
      ? this.gather(view).catch((error) => this.haulOf(view, () => ({ problem: describeError(error) })))
      : Promise.resolve({ missing: [] });
    return this.haul;
  }

  /** How things stand before `unload`. Undefined if there is nothing to unload. */
  untouched(): Haul | undefined {
    if (!this.view || this.haul || this.downloads.length === 0) return undefined;
    return this.haulOf(this.view, () => ({ problem: "its launcher died before it was read" }));
  }

  /** For a download that no window leads to. */
  lose(path: string, cause: string): void {
    this.losses.set(path, cause);
  }

  /** Only what was there while the program ran is mounted: a later view also has what was copied out of a container. */
  private spotOfDownload(path: string, view: View): Spot {
    return spotWithMounts(path, view, this.view?.windows ?? []);
  }

  private isOwn(top: Spot): boolean {
    const isInScratch = this.directories.some((directory) => isWithin(pathAt(top), directory));
    return isInScratch && (top.mounts ?? []).every(({ spot }) => this.isOwn(spot));
  }

  /** Outside a scratch directory, nobody could tell later whether a file was this attempt's. Nothing deletes it there. */
  private expectedFiles(view: View): ExpectedFiles {
    const inPlace = new Map<string, InPlace>();
    const missing: Missing[] = [];
    for (const { path, name = path } of this.downloads.filter(({ text }) => !text)) {
      const spot = isReachable(path, view) ? this.spotOfDownload(path, view) : undefined;
      if (spot && this.isOwn({ ...spot, mounts: [] })) inPlace.set(name, this.ownPart(spot));
      else missing.push({ part: "file", name, state: "lost", cause: describeAbandoned(spot ? [spot] : []) });
    }
    return { packed: {}, inPlace: Object.fromEntries(inPlace), directories: [...this.directories], missing };
  }

  private ownPart(top: Spot): InPlace {
    const mounts = top.mounts?.filter(({ spot }) => this.isOwn(spot));
    const others = (top.mounts ?? []).map(({ spot }) => spot).filter((spot) => !this.isOwn(spot));
    const partlyLost = others.length > 0 ? describeAbandoned(others) : undefined;
    return { spot: { ...top, mounts }, account: this.account, partlyLost };
  }

  private async gather(view: View): Promise<Haul> {
    await this.node.values.reserve(this.launch, this.untilKilled());
    const reachable = this.downloads.filter(({ path }) => isReachable(path, view));
    const errands = reachable.map((download): Errand => {
      const where = { path: download.path, spot: this.spotOfDownload(download.path, view) };
      if (download.text) return { ...where, kind: "read" };
      const copyBytes = COPY_BYTES[this.isOwn(where.spot) ? "scratch" : "shared"];
      return { ...where, kind: "pack", bundle: this.bundleOf(download), copyBytes };
    });
    const done = await this.send(errands);
    return this.haulOf(view, (download) => done[reachable.indexOf(download)] ?? null);
  }

  /** Whatever has not been taken stays in place, and the scratch directories with it. */
  private haulOf(view: View, outcomeOf: (download: Download) => Done): Haul {
    const haul: Haul = { missing: [] };
    for (const download of this.downloads) {
      const { path, name = path, text } = download;
      const outcome = outcomeOf(download);
      if (!isReachable(path, view)) {
        const cause = this.losses.get(path) ?? "its container was removed before it could be copied out";
        haul.missing.push({ part: "file", name, state: "lost", cause });
      } else if (outcome && "text" in outcome) haul.values = withEntry(haul.values, name, outcome.text);
      else if (outcome) {
        const spot = this.spotOfDownload(path, view);
        const { bytes, changedMs = 0, fingerprint, copied = false } = "bytes" in outcome ? outcome : {};
        if (text && "problem" in outcome)
          haul.missing.push({ part: "file", name, state: "left", path: pathAt(spot), cause: outcome.problem });
        if (copied) haul.packed = withEntry(haul.packed, name, this.copyOf(download, bytes as number));
        const shared = !this.isOwn(spot);
        if (copied && !shared) continue;
        const settledMs = Math.max(changedMs, Date.now());
        const source = { spot, account: this.account, bytes, settledMs, fingerprint, shared };
        haul.inPlace = withEntry(haul.inPlace, name, source);
        if (!copied) haul.directories = [...this.directories];
      }
    }
    return haul;
  }

  private bundleOf(download: Download): string {
    return this.file(`out-${this.downloads.indexOf(download)}`);
  }

  private copyOf(download: Download, bytes: number): LongOutput {
    return { bytes, pieces: [{ file: this.bundleOf(download), bytes }] };
  }

  private async fetch({ blob, path }: Extract<Upload, { blob: string }>, name: string): Promise<string> {
    const { attempt, user } = this.launch.order;
    const wish = { attempt, user, blob, to: this.file(name) };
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
    const killed = this.untilKilled();
    return this.node.porters.run(this.launch.order.user, () => this.runPorter(errands, killed), killed);
  }

  /** For a wait that ends as a porter would. */
  private untilKilled(): AbortSignal {
    const killed = new AbortController();
    this.porter = {
      signal(): boolean {
        killed.abort(new Error(PORTER_KILLED));
        return true;
      },
    };
    return killed.signal;
  }

  private async runPorter(errands: Errand[], killed: AbortSignal): Promise<Done[]> {
    killed.throwIfAborted();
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
    throw new Error(complaint ?? PORTER_KILLED);
  }
}

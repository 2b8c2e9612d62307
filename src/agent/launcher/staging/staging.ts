import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { A_PATH } from "../../../model/base/expansion.ts";
import type { Missing } from "../../../model/base/results.ts";
import type { Download, Upload } from "../../../model/job/file-spec.ts";
import { expandPlaceholders } from "../../../model/job/placeholders.ts";
import type { Payload } from "../../../model/job/spec.ts";
import { type Launch, placeholdersOf } from "../../../model/wire/launch.ts";
import { describeError } from "../../../platform/errors.ts";
import type { FairLimiter } from "../../../platform/fairness/fair-limiter.ts";
import {
  type FileOperation,
  MOVER_FLAG,
  type MoverRequest,
  type NodePath,
  type OperationResult,
  pathAt,
} from "../../ipc/file-messages.ts";
import type { ExpectedFiles, InPlace, LocalBlob, StagedOutFiles } from "../../ipc/messages.ts";
import type { Account } from "../../os/accounts.ts";
import { exitCodeOfSignal } from "../../os/proc.ts";
import type { Running, StopSignal } from "../control/host.ts";
import { NOT_RUNNING, type Spawner } from "../processes/spawner.ts";
import { quoted, Unstartable } from "../processes/unstartable.ts";
import type { BundleStore } from "./bundle-store.ts";
import { isReachable, isWithin, nodePathOf, nodePathWithMounts, type PathMap } from "./path-map.ts";
import type { ValueBudget } from "./value-budget.ts";

/**
 * A download is copied before its attempt's resources are freed if it is small, or if it lies where the next task could
 * overwrite it and is not huge. Any other is uploaded from where it is.
 */
const COPY_BYTES = { scratch: 4 * 1024 ** 2, shared: 4 * 1024 ** 3 };

const MOVER_KILLED = "the process that moves its files was killed";

/** What stage-out collected of an attempt's downloads, by name. */
export interface Artifacts extends StagedOutFiles {
  values?: Record<string, string>;
  missing: Missing[];
}

export function needsStaging({ uploads, downloads, script, privateTmp, keepResult }: Payload): boolean {
  return Boolean(uploads?.length || downloads?.length || script !== undefined || privateTmp || keepResult);
}

/**
 * Changes `record` itself, since a copy for each of a thousand downloads would hold up the launcher. A name may be
 * `__proto__`.
 */
function withEntry<T>(record: Record<string, T> | undefined, name: string, value: T): Record<string, T> {
  return Object.defineProperty(record ?? {}, name, { value, enumerable: true, writable: true, configurable: true });
}

function describeAbandoned(nodePaths: NodePath[]): string {
  const places = nodePaths.map((spot) => quoted(pathAt(spot))).join(" and ");
  return `its launcher died while it ran${places && `; whatever it had written is at ${places}`}`;
}

/** Stages one attempt's files in before its program starts, and out once the program is gone. */
export class Staging implements Running {
  readonly uploads: Upload[];
  readonly downloads: Download[];
  /** The exit code of an attempt that was stopped before its program had started. */
  stoppedWith: number | undefined;

  private readonly abort = new AbortController();
  private mover = NOT_RUNNING;
  private paths: PathMap | undefined;
  private artifacts: Promise<Artifacts> | undefined;
  private readonly losses = new Map<string, string>();

  constructor(
    private readonly node: { bundles: BundleStore; spawner: Spawner; movers: FairLimiter; values: ValueBudget },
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
    if (signal === "SIGKILL" || !this.artifacts) this.mover.signal("SIGKILL");
    if (this.artifacts) return false;
    this.stoppedWith = exitCodeOfSignal(signal);
    this.abort.abort();
    return true;
  }

  /** Rejects if the program must not start. */
  async stageIn(paths: PathMap): Promise<void> {
    const operations: FileOperation[] = [];
    for (const upload of this.uploads) {
      const where = { path: upload.path, spot: nodePathOf(upload.path, paths) };
      // Only the launcher's own directories have a private one above them, which keeps the node's accounts out.
      const readableByAll = paths.hasOtherUser === true && where.spot.vouched;
      const name = `in-${operations.length}`;
      if ("text" in upload) operations.push({ ...where, kind: "write", text: upload.text, mode: upload.mode ?? 0o644 });
      else operations.push({ ...where, kind: "unpack", bundle: await this.fetch(upload, name), readableByAll });
    }
    this.abort.signal.throwIfAborted();
    const done = await this.send(operations);
    this.abort.signal.throwIfAborted();
    for (const [index, operation] of operations.entries()) {
      const outcome = done[index];
      if (outcome && "problem" in outcome) throw this.stageInFailure(operation.path, outcome.problem);
      if ("bundle" in operation) rmSync(operation.bundle);
    }
    this.paths = paths;
    if (this.downloads.length > 0) this.expects(this.expectedFiles(paths));
  }

  /** Never rejects. The first call does the work. */
  stageOut(paths: PathMap | undefined = this.paths): Promise<Artifacts> {
    this.artifacts ??= paths
      ? this.collect(paths).catch((error) => this.artifactsOf(paths, () => ({ problem: describeError(error) })))
      : Promise.resolve({ missing: [] });
    return this.artifacts;
  }

  /** The artifacts as they are before `stageOut`. Undefined if there is nothing to stage out. */
  pendingArtifacts(): Artifacts | undefined {
    if (!this.paths || this.artifacts || this.downloads.length === 0) return undefined;
    return this.artifactsOf(this.paths, () => ({ problem: "its launcher died before it was read" }));
  }

  /** Notes why a download that no mapping covers is lost. */
  lose(path: string, cause: string): void {
    this.losses.set(path, cause);
  }

  /**
   * Only the mappings from while the program ran count as mounts. Later ones hold what was copied out of a container.
   */
  private nodePathOfDownload(path: string, paths: PathMap): NodePath {
    return nodePathWithMounts(path, paths, this.paths?.mappings ?? []);
  }

  private isInOwnScratch(top: NodePath): boolean {
    const isInScratch = this.directories.some((directory) => isWithin(pathAt(top), directory));
    return isInScratch && (top.mounts ?? []).every(({ spot }) => this.isInOwnScratch(spot));
  }

  /** Outside a scratch directory, nobody could tell later whether a file was this attempt's. Nothing deletes it there. */
  private expectedFiles(paths: PathMap): ExpectedFiles {
    const inPlace = new Map<string, InPlace>();
    const missing: Missing[] = [];
    for (const { path, name = path } of this.downloads.filter(({ text }) => !text)) {
      const spot = isReachable(path, paths) ? this.nodePathOfDownload(path, paths) : undefined;
      if (spot && this.isInOwnScratch({ ...spot, mounts: [] })) inPlace.set(name, this.partInOwnScratch(spot));
      else missing.push({ part: "file", name, state: "lost", cause: describeAbandoned(spot ? [spot] : []) });
    }
    return { packed: {}, inPlace: Object.fromEntries(inPlace), directories: [...this.directories], missing };
  }

  private partInOwnScratch(top: NodePath): InPlace {
    const mounts = top.mounts?.filter(({ spot }) => this.isInOwnScratch(spot));
    const others = (top.mounts ?? []).map(({ spot }) => spot).filter((spot) => !this.isInOwnScratch(spot));
    const partlyLost = others.length > 0 ? describeAbandoned(others) : undefined;
    return { spot: { ...top, mounts }, account: this.account, partlyLost };
  }

  private async collect(paths: PathMap): Promise<Artifacts> {
    await this.node.values.reserve(this.launch, this.untilKilled());
    const reachable = this.downloads.filter(({ path }) => isReachable(path, paths));
    const operations = reachable.map((download): FileOperation => {
      const where = { path: download.path, spot: this.nodePathOfDownload(download.path, paths) };
      if (download.text) return { ...where, kind: "read" };
      const copyBytes = COPY_BYTES[this.isInOwnScratch(where.spot) ? "scratch" : "shared"];
      return { ...where, kind: "pack", bundle: this.bundleOf(download), copyBytes };
    });
    const done = await this.send(operations);
    return this.artifactsOf(paths, (download) => done[reachable.indexOf(download)] ?? null);
  }

  /** Whatever has not been taken stays in place, and the scratch directories with it. */
  private artifactsOf(paths: PathMap, outcomeOf: (download: Download) => OperationResult): Artifacts {
    const artifacts: Artifacts = { missing: [] };
    for (const download of this.downloads) {
      const { path, name = path, text } = download;
      const outcome = outcomeOf(download);
      if (!isReachable(path, paths)) {
        const cause = this.losses.get(path) ?? "its container was removed before it could be copied out";
        artifacts.missing.push({ part: "file", name, state: "lost", cause });
      } else if (outcome && "text" in outcome) artifacts.values = withEntry(artifacts.values, name, outcome.text);
      else if (outcome) {
        const spot = this.nodePathOfDownload(path, paths);
        const { bytes, changedMs = 0, fingerprint, copied = false } = "bytes" in outcome ? outcome : {};
        if (text && "problem" in outcome)
          artifacts.missing.push({ part: "file", name, state: "left", path: pathAt(spot), cause: outcome.problem });
        if (copied) artifacts.packed = withEntry(artifacts.packed, name, this.copyOf(download, bytes as number));
        const shared = !this.isInOwnScratch(spot);
        if (copied && !shared) continue;
        const settledMs = Math.max(changedMs, Date.now());
        const source = { spot, account: this.account, bytes, settledMs, fingerprint, shared };
        artifacts.inPlace = withEntry(artifacts.inPlace, name, source);
        if (!copied) artifacts.directories = [...this.directories];
      }
    }
    return artifacts;
  }

  private bundleOf(download: Download): string {
    return this.file(`out-${this.downloads.indexOf(download)}`);
  }

  private copyOf(download: Download, bytes: number): LocalBlob {
    return { bytes, pieces: [{ file: this.bundleOf(download), bytes }] };
  }

  private async fetch({ blob, path }: Extract<Upload, { blob: string }>, name: string): Promise<string> {
    const { attempt, user } = this.launch.order;
    const request = { attempt, user, blob, to: this.file(name) };
    const { problem } = await this.node.bundles.fetch(request, this.abort.signal);
    if (problem !== null) throw this.stageInFailure(path, problem);
    return request.to;
  }

  private stageInFailure(path: string, problem: string): Unstartable {
    return new Unstartable(`${quoted(path)} could not be put in place on node ${this.launch.node}: ${problem}`);
  }

  private file(name: string): string {
    return join(this.node.bundles.directoryOf(this.launch.order.attempt), name);
  }

  private async send(operations: FileOperation[]): Promise<OperationResult[]> {
    if (operations.length === 0) return [];
    const killed = this.untilKilled();
    return this.node.movers.run(this.launch.order.user, () => this.runMover(operations, killed), killed);
  }

  /** A signal that aborts a wait whenever a running mover would be killed. */
  private untilKilled(): AbortSignal {
    const killed = new AbortController();
    this.mover = {
      signal(): boolean {
        killed.abort(new Error(MOVER_KILLED));
        return true;
      },
    };
    return killed.signal;
  }

  private async runMover(operations: FileOperation[], killed: AbortSignal): Promise<OperationResult[]> {
    killed.throwIfAborted();
    const list = this.file("operations");
    writeFileSync(list, JSON.stringify({ account: this.account, errands: operations } satisfies MoverRequest), {
      mode: 0o600,
    });
    const argv = [process.execPath, process.argv[1] as string, MOVER_FLAG, list];
    const plan = { file: process.execPath, argv, env: [], cwd: "/", pipeOwner: null };
    const printed = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
    const exitCode = await new Promise<number>((resolve, reject) => {
      this.mover = this.node.spawner.spawn(plan, {
        output: (stream, chunk) => printed[stream].push(Buffer.from(chunk)),
        gone: (exit) => resolve(exit.exitCode),
        failed: (code) => reject(new Error(`no process could be started to move its files (${code})`)),
      });
    });
    if (exitCode === 0) return JSON.parse(Buffer.concat(printed.stdout).toString());
    const errorLine = /^\w*Error: (.*)/m.exec(Buffer.concat(printed.stderr).toString())?.[1];
    throw new Error(errorLine ?? MOVER_KILLED);
  }
}

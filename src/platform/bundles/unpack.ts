import { randomUUID } from "node:crypto";
import {
  chmodSync,
  closeSync,
  fchmodSync,
  ftruncateSync,
  futimesSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  symlinkSync,
  writeSync,
} from "node:fs";
import { forSystem } from "../../model/base/raw-text.ts";
import { errorCode } from "../errors.ts";
import { makeDirectorySync } from "../os/directories.ts";
import { ByteReader } from "../streams/byte-reader.ts";
import { paddingAfter, readHeader, type TarHeader, TOP } from "./tar.ts";

/** Paths here are joined by hand: normalising one could turn `link/.` into `link`. */

const ZEROS = Buffer.alloc(64 * 1024);

/** Where something goes. `directory` is trusted, and no link below it is followed. */
export interface Destination {
  directory: string;
  /** Relative, without `..`. Empty for the directory itself. */
  name: string;
}

export interface UnpackOptions {
  /**
   * Let everyone read what the owner may. It is for a container whose image chooses another account, and only for a
   * place that a private directory above it guards.
   */
  readableByAll?: boolean;
}

/** Says whether it made the directory. */
function ensureDirectory(path: string, name: string, mode?: number): boolean {
  try {
    mkdirSync(forSystem(path), mode);
    return true;
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
    const stats = lstatSync(forSystem(path));
    if (stats.isDirectory()) return false;
    throw new Error(`${JSON.stringify(name)} is ${stats.isSymbolicLink() ? "a link" : "a file"}, not a directory`);
  }
}

/** Makes the directories on the way to a place, tells `entered` of each, and returns the place's path. */
function reach({ directory, name }: Destination, entered?: (path: string) => void): string {
  const steps = name.split("/").filter((step) => step !== "" && step !== ".");
  if (steps.includes("..")) throw new Error(`${JSON.stringify(name)} leads out of its directory`);
  makeDirectorySync(directory);
  for (let depth = 1; depth < steps.length; depth++) {
    const parent = steps.slice(0, depth).join("/");
    ensureDirectory(`${directory}/${parent}`, parent);
    entered?.(`${directory}/${parent}`);
  }
  return `${directory}/${steps.join("/") || "."}`;
}

/** What was private stays private when it is replaced. */
function modeOver(old: Stats, mode: number): number {
  return old.mode & 0o077 ? mode : mode & 0o700;
}

/** An entry that appears whole or not at all, and that replaces a link at its path instead of going through it. */
class Draft {
  readonly at: string | Buffer;
  private readonly old: Stats | undefined;

  constructor(private readonly path: string) {
    this.old = lstatSync(forSystem(path), { throwIfNoEntry: false });
    if (this.old?.isDirectory()) throw new Error("a directory stands where a file or a link should go");
    this.at = forSystem(`${path.slice(0, path.lastIndexOf("/"))}/.berth-${randomUUID()}`);
  }

  /** The mode that it should have, given what it replaces. */
  modeFor(mode: number): number {
    return this.old?.isFile() ? modeOver(this.old, mode) : mode;
  }

  async fill(mode: number, mtimeMs: number, contents: AsyncIterable<Buffer> | Buffer[]): Promise<void> {
    const fd = openSync(this.at, "wx", 0o600);
    try {
      setMode(() => fchmodSync(fd, mode));
      await writeSparsely(fd, contents);
      if (mtimeMs > 0) futimesSync(fd, new Date(), new Date(mtimeMs));
    } finally {
      closeSync(fd);
    }
  }

  publish(): void {
    renameSync(this.at, forSystem(this.path));
  }

  abandon(): void {
    rmSync(this.at, { force: true });
  }
}

/** Puts one file at `place`, with exactly that mode. */
export async function placeText(destination: Destination, text: string, mode: number): Promise<void> {
  const draft = new Draft(reach(destination));
  await draft.fill(mode, 0, [Buffer.from(text)]);
  draft.publish();
}

/** A file system that has no modes, such as FAT, refuses to set them. So does another's directory. */
function setMode(chmod: () => void): void {
  try {
    chmod();
  } catch (error) {
    if (!["EPERM", "ENOTSUP"].includes(errorCode(error))) throw error;
  }
}

/** Runs of zeros are left as holes, so that a sparse file takes no more disk space than it did. */
async function writeSparsely(fd: number, pieces: AsyncIterable<Buffer> | Buffer[]): Promise<void> {
  let position = 0;
  let endsInHole = false;
  for await (const piece of pieces) {
    for (let at = 0; at < piece.length; ) {
      const span = piece.subarray(at, at + ZEROS.length - (position % ZEROS.length));
      endsInHole = span.equals(ZEROS.subarray(0, span.length));
      const bytes = endsInHole ? span.length : writeSync(fd, span, 0, span.length, position);
      at += bytes;
      position += bytes;
    }
  }
  if (endsInHole) ftruncateSync(fd, position);
}

/**
 * One rule keeps an archive inside: each entry's parent must be a real directory that an earlier entry named. Nothing
 * ever replaces a directory, so no later entry can turn one into a link.
 */
class Extraction {
  private readonly directories = new Set<string>();
  /** The mode that each directory gets once it is full, outermost first. */
  private readonly modes = new Map<string, number>();
  /** Files and links that wait beside their places, by path. */
  private readonly drafts = new Map<string, Draft>();
  private top: string | undefined;

  constructor(
    private readonly destination: Destination,
    private readonly options: UnpackOptions,
  ) {}

  get isEmpty(): boolean {
    return this.top === undefined;
  }

  async take(header: TarHeader, contents: AsyncIterable<Buffer>): Promise<void> {
    const name = header.path.replace(/\/$/, "");
    const path = this.pathOf(name);
    if (this.drafts.has(path)) throw new Error(`the archive has ${JSON.stringify(name.slice(0, 300))} twice`);
    const mode = header.mode | (this.options.readableByAll ? ((header.mode & 0o500) >> 6) * 0o11 : 0);
    if (header.type === "File") {
      const draft = this.draft(path);
      return draft.fill((this.options.readableByAll ? mode : draft.modeFor(mode)) & 0o777, header.mtimeMs, contents);
    }
    if (header.size > 0) refuseKind(header);
    if (header.type === "Directory") this.placeDirectory(path, name, mode & 0o1777);
    else if (header.type === "SymbolicLink" && name !== TOP)
      symlinkSync(forSystem(header.linkpath ?? ""), this.draft(path).at);
    else refuseKind(header);
  }

  publish(): void {
    for (const [path, draft] of this.drafts) {
      draft.publish();
      this.drafts.delete(path);
    }
  }

  /** Removes what has not been published, and gives the directories their modes. */
  close(): void {
    for (const draft of this.drafts.values()) draft.abandon();
    for (const [path, mode] of [...this.modes].reverse()) setMode(() => chmodSync(forSystem(path), mode));
  }

  private draft(path: string): Draft {
    const draft = new Draft(path);
    this.drafts.set(path, draft);
    return draft;
  }

  private placeDirectory(path: string, name: string, mode: number): void {
    const isNew = ensureDirectory(path, `${this.destination.name}${name.slice(TOP.length)}`, 0o700);
    this.directories.add(name);
    // The caller's own directory is left as it is, even if that means that it cannot be written to.
    if (path.endsWith("/.")) return;
    const stats = this.unlock(path);
    // A top directory that was there is not the bundle's: it may be a scratch directory, or somebody's home.
    if (name === TOP && !isNew) return;
    // The set-group-id bit comes from the directory above, and stays.
    this.modes.set(path, (isNew || this.options.readableByAll ? mode : modeOver(stats, mode)) | (stats.mode & 0o3000));
  }

  /** Lets a read-only directory be filled. It is locked again at the end. */
  private unlock(path: string): Stats {
    const stats = lstatSync(forSystem(path));
    if ((stats.mode & 0o700) !== 0o700 && stats.uid === process.geteuid?.()) {
      this.modes.set(path, stats.mode & 0o7777);
      setMode(() => chmodSync(forSystem(path), stats.mode | 0o700));
    }
    return stats;
  }

  private pathOf(name: string): string {
    if (name === TOP && !this.top) {
      this.top = reach(this.destination, (parent) => this.unlock(parent));
      return this.top;
    }
    const slash = name.lastIndexOf("/");
    if (slash < 0 || !this.directories.has(name.slice(0, slash)) || /^\.{0,2}$/.test(name.slice(slash + 1)))
      throw new Error(`the archive's entry ${JSON.stringify(name.slice(0, 300))} lies outside its directory`);
    return `${this.top}${name.slice(TOP.length)}`;
  }
}

function refuseKind({ path, type }: TarHeader): never {
  throw new Error(
    `the archive's entry ${JSON.stringify(path.slice(0, 300))} is of a kind that is not allowed (${type})`,
  );
}

/**
 * Puts a bundle's file or directory at `place`. A directory joins one that is there; files replace files. No file
 * appears before `source` has ended, so one that checks its hash at its end lets no wrong byte through.
 */
export async function unpack(
  source: AsyncIterable<Buffer> | Iterable<Buffer>,
  destination: Destination,
  options: UnpackOptions = {},
): Promise<void> {
  const reader = new ByteReader(source, () => new Error("the archive is cut short"));
  const extraction = new Extraction(destination, options);
  try {
    for (let header = await readHeader(reader); header; header = await readHeader(reader)) {
      await extraction.take(header, reader.stream(header.size));
      await reader.skip(paddingAfter(header.size));
    }
    if (extraction.isEmpty) throw new Error("the archive is empty");
    await reader.skipRest();
    extraction.publish();
  } finally {
    extraction.close();
    await reader.close();
  }
}

import { randomUUID } from "node:crypto";
import { closeSync, lstatSync, mkdirSync, openSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { Parser, type ReadEntry } from "tar";
import { makeDirectorySync } from "../directories.ts";
import { TOP } from "./pack.ts";

/** Paths here are joined by hand: normalising one could turn `link/.` into `link`. */

/** Where something goes. `directory` is trusted, and no link below it is followed. */
export interface Place {
  directory: string;
  /** Relative, without `..`. Empty for the directory itself. */
  name: string;
}

function ensureDirectory(path: string, name: string): void {
  try {
    mkdirSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    const stats = lstatSync(path);
    if (stats.isDirectory()) return;
    throw new Error(`${JSON.stringify(name)} is ${stats.isSymbolicLink() ? "a link" : "a file"}, not a directory`);
  }
}

/** Makes the directories on the way to a place, and returns its path. */
export function reach({ directory, name }: Place): string {
  const steps = name.split("/").filter((step) => step !== "" && step !== ".");
  if (steps.includes("..")) throw new Error(`${JSON.stringify(name)} leads out of its directory`);
  makeDirectorySync(directory);
  for (let depth = 1; depth < steps.length; depth++) {
    const parent = steps.slice(0, depth).join("/");
    ensureDirectory(`${directory}/${parent}`, parent);
  }
  return `${directory}/${steps.join("/") || "."}`;
}

/** A file that appears whole or not at all, and that replaces a link at its path instead of going through it. */
export class Draft {
  readonly fd: number;
  private readonly draft: string;

  constructor(
    private readonly path: string,
    mode: number,
  ) {
    const old = lstatSync(path, { throwIfNoEntry: false });
    if (old?.isDirectory()) throw new Error("a directory stands where a file should go");
    this.draft = beside(path);
    // A private file stays private.
    this.fd = openSync(this.draft, "wx", old?.isFile() && !(old.mode & 0o077) ? mode & 0o700 : mode);
  }

  publish(): void {
    renameSync(this.draft, this.path);
    closeSync(this.fd);
  }

  abandon(): void {
    closeSync(this.fd);
    rmSync(this.draft, { force: true });
  }
}

function beside(path: string): string {
  return `${path.slice(0, path.lastIndexOf("/"))}/.berth-${randomUUID()}`;
}

function placeLink(path: string, target: string): void {
  if (lstatSync(path, { throwIfNoEntry: false })?.isDirectory())
    throw new Error("a directory stands where a link should go");
  const draft = beside(path);
  symlinkSync(target, draft);
  renameSync(draft, path);
}

/**
 * One rule keeps an archive inside: each entry's parent must be a real directory that an earlier entry named. Nothing
 * ever replaces a directory, so no later entry can turn one into a link.
 */
class Extraction {
  private readonly directories = new Set<string>();
  private draft: Draft | undefined;
  private top: string | undefined;

  constructor(private readonly place: Place) {}

  take(entry: ReadEntry): void {
    const name = entry.path.replace(/\/$/, "");
    const path = this.pathOf(name);
    if (entry.type === "File") {
      const draft = new Draft(path, (entry.mode ?? 0) & 0o100 ? 0o777 : 0o666);
      this.draft = draft;
      entry.on("end", () => {
        draft.publish();
        this.draft = undefined;
      });
      entry.on("data", (piece: Buffer) => writeFileSync(draft.fd, piece));
      return;
    }
    if (entry.type === "Directory") {
      ensureDirectory(path, `${this.place.name}${name.slice(TOP.length)}`);
      this.directories.add(name);
    } else if (entry.type === "SymbolicLink" && name !== TOP) placeLink(path, entry.linkpath ?? "");
    else refuseKind(entry);
    entry.resume();
  }

  finish(): void {
    if (this.draft || !this.top) throw new Error("the archive is cut short");
  }

  abandon(): void {
    this.draft?.abandon();
  }

  private pathOf(name: string): string {
    if (name === TOP && !this.top) {
      this.top = reach(this.place);
      return this.top;
    }
    const slash = name.lastIndexOf("/");
    if (slash < 0 || !this.directories.has(name.slice(0, slash)) || /^\.{0,2}$/.test(name.slice(slash + 1)))
      throw new Error(`the archive's entry ${JSON.stringify(name.slice(0, 300))} lies outside its directory`);
    return `${this.top}${name.slice(TOP.length)}`;
  }
}

function refuseKind({ path, type }: ReadEntry): never {
  throw new Error(
    `the archive's entry ${JSON.stringify(path.slice(0, 300))} is of a kind that is not allowed (${type})`,
  );
}

/** Puts a bundle's file or directory at `place`. A directory joins one that is there; files replace files. */
export async function unpack(source: AsyncIterable<Buffer> | Iterable<Buffer>, place: Place): Promise<void> {
  const extraction = new Extraction(place);
  // The parser calls these from within `write`, so what they throw ends the loop below.
  const parser = new Parser({ strict: true, onReadEntry: (entry) => extraction.take(entry) });
  parser.on("ignoredEntry", refuseKind).on("error", (error: Error) => {
    throw new Error(`it is not a sound archive (${error.message})`);
  });
  try {
    for await (const piece of source) parser.write(piece);
    parser.end();
    extraction.finish();
  } catch (error) {
    extraction.abandon();
    throw error;
  }
}

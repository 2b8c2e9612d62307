import { createHash } from "node:crypto";
import { closeSync, constants, lstatSync, openSync, readdirSync, readlinkSync, type Stats, statSync } from "node:fs";
import { setImmediate as yieldTurn } from "node:timers/promises";
import { forSystem, textOfBytes } from "../../model/base/raw-text.ts";
import { errorCode } from "../errors.ts";
import { systemReason } from "../os/files.ts";
import { END_OF_ARCHIVE, encodeHeader, paddingAfter, type TarHeader, TOP } from "./tar.ts";

/** The calls here are synchronous, which is several times faster for small files, so others get a turn this often. */
const ENTRIES_PER_TURN = 200;

export interface Entry {
  /** Its path below the top, which itself has the empty name. It may hold raw bytes, as in `raw-text.ts`. */
  name: string;
  type: "File" | "Directory" | "SymbolicLink";
  mode: number;
  size: number;
  ino: number;
  /** 0 for a directory, whose time says only that its names have changed. */
  mtimeMs: number;
  /** Where a link points. */
  target?: string;
}

/** A file or a directory. */
export interface Tree {
  path: string;
  /** The names in it that stand for other paths, as a container's volumes do. An inner one comes before an outer. */
  mounts?: { name: string; path: string }[];
}

/** What the bundle of a file or a directory will hold, and what it cannot. */
export interface Listing extends Tree {
  /** In the bundle's order: a directory comes before what it holds. */
  entries: Entry[];
  times: boolean;
  /** The bundle's exact size. */
  bytes: number;
  /** A short digest of the entries, which changes if anything is written. */
  stamp: string;
  unreadable: { name: string; cause: string }[];
  special: { name: string; kind: "pipe" | "socket" | "device" }[];
}

export interface ScanOptions {
  /** Asked of each entry below the top. A directory that is left out is not entered. */
  include?(name: string, stats: Stats): boolean;
  /** Keep the files' modification times. Without them, equal contents and modes make equal bundles on any machine. */
  times?: boolean;
  mounts?: Tree["mounts"];
}

export function pathOf({ path, mounts }: Tree, name: string): string | Buffer {
  const mount = mounts?.find((each) => `${name}/`.startsWith(`${each.name}/`));
  if (mount) return forSystem(mount.path + name.slice(mount.name.length));
  return forSystem(name === "" ? path : `${path}/${name}`);
}

/** It may have been swapped for a pipe since it was looked at, and a plain open of that would never return. */
export function openToRead(path: string | Buffer): number {
  return openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
}

export function headerOf({ name, type, mode, size, mtimeMs, target }: Entry, times: boolean): TarHeader {
  return {
    path: `${TOP}${name && "/"}${name}${type === "Directory" ? "/" : ""}`,
    type,
    mode,
    size,
    mtimeMs: times && type === "File" ? Math.max(0, Math.round(mtimeMs)) : 0,
    linkpath: target,
  };
}

/** Adds one entry to the listing, and returns the names in it. Throws if it cannot be read. */
function visit(listing: Listing, name: string, stats: Stats): string[] {
  const path = pathOf(listing, name);
  const { ino, size, mtimeMs } = stats;
  if (stats.isDirectory()) {
    const children = readdirSync(path, "buffer").map(textOfBytes).sort();
    listing.entries.push({ name, type: "Directory", mode: stats.mode & 0o1777, size: 0, ino, mtimeMs: 0 });
    return children.map((child) => (name === "" ? child : `${name}/${child}`));
  }
  if (stats.isFile()) {
    closeSync(openToRead(path));
    listing.entries.push({ name, type: "File", mode: stats.mode & 0o777, size, ino, mtimeMs });
  } else if (stats.isSymbolicLink()) {
    const target = textOfBytes(readlinkSync(path, "buffer"));
    listing.entries.push({ name, type: "SymbolicLink", mode: 0o755, size: 0, ino, mtimeMs, target });
  } else listing.special.push({ name, kind: stats.isFIFO() ? "pipe" : stats.isSocket() ? "socket" : "device" });
  return [];
}

/** Walks a file or a directory without reading contents. `path` itself may be a link, and must be readable. */
export async function scan(path: string, { include, times = false, mounts }: ScanOptions = {}): Promise<Listing> {
  const top = statSync(forSystem(path));
  if (!top.isFile() && !top.isDirectory()) throw new Error("it is neither a file nor a directory");
  const listing: Listing = { path, mounts, entries: [], times, bytes: 0, stamp: "", unreadable: [], special: [] };
  const attempt = <T>(name: string, step: () => T): T | undefined => {
    try {
      return step();
    } catch (error) {
      if (errorCode(error) !== "ENOENT") listing.unreadable.push({ name, cause: systemReason(error) });
      return undefined;
    }
  };
  const unmet = new Set(mounts?.map(({ name }) => name));
  const pending = visit(listing, "", top).reverse();
  for (let seen = 1; pending.length > 0; seen++) {
    const name = pending.pop() as string;
    const stats = attempt(name, () => (unmet.has(name) ? statSync : lstatSync)(pathOf(listing, name)));
    if (stats) unmet.delete(name);
    if (stats && (include?.(name, stats) ?? true))
      for (const child of attempt(name, () => visit(listing, name, stats))?.reverse() ?? []) pending.push(child);
    if (seen % ENTRIES_PER_TURN === 0) await yieldTurn();
  }
  for (const name of unmet) listing.unreadable.push({ name, cause: "what was mounted there cannot be found" });
  const stamp = createHash("sha256");
  let bytes = END_OF_ARCHIVE.length;
  for (const entry of listing.entries) {
    stamp.update(JSON.stringify(entry));
    bytes += encodeHeader(headerOf(entry, times)).length + entry.size + paddingAfter(entry.size);
  }
  return { ...listing, bytes, stamp: stamp.digest("hex").slice(0, 32) };
}

import { constants, type Stats } from "node:fs";
import { lstat, open, readdir, readlink, stat } from "node:fs/promises";
import { Header, type HeaderData } from "tar";
import { LIMITS } from "../../model/limits.ts";
import { formatSize } from "../../model/quantities.ts";
import { systemReason } from "../files.ts";

/**
 * A bundle is a tar archive whose one top entry, a file or a directory, has this name. Entries are sorted and carry no
 * time, owner or permission but "executable", so equal contents make equal bytes on any machine.
 */
export const TOP = "content";

const BLOCK_BYTES = 512;
const NAME_BYTES = 100;
const LONG_NAME = "././@LongLink";
const LONG_FIELDS = [
  ["path", "NextFileHasLongPath"],
  ["linkpath", "NextFileHasLongLinkpath"],
] as const;
const PIECE_BYTES = 256 * 1024;

function block(data: HeaderData): Buffer {
  const header = new Header({ size: 0, mode: 0o755, ...data, uid: 0, gid: 0, mtime: new Date(0) });
  header.encode();
  return header.block as Buffer;
}

function* padding(size: number): Generator<Buffer> {
  if (size % BLOCK_BYTES > 0) yield Buffer.alloc(BLOCK_BYTES - (size % BLOCK_BYTES));
}

/** Long names go ahead in GNU tar's way: the library misreads a PAX record that holds a newline. */
function* header(data: HeaderData): Generator<Buffer> {
  const short = { ...data };
  for (const [field, type] of LONG_FIELDS) {
    const name = Buffer.from(`${data[field] ?? ""}\0`);
    if (name.length < NAME_BYTES) continue;
    yield* [block({ path: LONG_NAME, type, size: name.length }), name, ...padding(name.length)];
    short[field] = LONG_NAME;
  }
  yield block(short);
}

async function* contents(path: string, size: number): AsyncGenerator<Buffer> {
  // It may have been swapped for a pipe since it was looked at, and opening that would never return.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    for (let left = size; left > 0; ) {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(Math.min(left, PIECE_BYTES)));
      if (bytesRead === 0) throw new Error("it shrank while it was being read");
      left -= bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
  yield* padding(size);
}

/** Links stay links. Sockets, pipes and devices are left out. */
async function* entries(path: string, name: string, known?: Stats): AsyncGenerator<Buffer> {
  let children: string[] = [];
  try {
    const stats = known ?? (await lstat(path));
    if (stats.isSymbolicLink()) yield* header({ path: name, type: "SymbolicLink", linkpath: await readlink(path) });
    else if (stats.isDirectory()) {
      children = (await readdir(path)).sort();
      yield* header({ path: `${name}/`, type: "Directory" });
    } else if (stats.isFile()) {
      if (stats.size > LIMITS.bundleBytes) throw tooLarge();
      yield* header({ path: name, type: "File", size: stats.size, mode: stats.mode & 0o100 ? 0o755 : 0o644 });
      yield* contents(path, stats.size);
    }
  } catch (error) {
    throw name === TOP ? error : new Error(`${JSON.stringify(name.slice(TOP.length + 1))}: ${systemReason(error)}`);
  }
  for (const child of children) yield* entries(`${path}/${child}`, `${name}/${child}`);
}

function tooLarge(): Error {
  return new Error(`it is larger than the limit of ${formatSize(LIMITS.bundleBytes)}`);
}

/** The bytes of the bundle of a file or a directory. `path` itself may be a link. */
export async function* pack(path: string): AsyncGenerator<Buffer> {
  const stats = await stat(path);
  if (!stats.isFile() && !stats.isDirectory()) throw new Error("it is neither a file nor a directory");
  const end = Buffer.alloc(2 * BLOCK_BYTES);
  let bytes = end.length;
  for await (const piece of entries(path, TOP, stats)) {
    bytes += piece.length;
    if (bytes > LIMITS.bundleBytes) throw tooLarge();
    yield piece;
  }
  yield end;
}

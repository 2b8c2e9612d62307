import { Header, type HeaderData, Pax } from "tar";
import { forSystem, hasRawBytes, textOfBytes } from "../../model/base/raw-text.ts";
import type { ByteReader } from "../streams/byte-reader.ts";

/**
 * A bundle is a tar archive whose one top entry, a file or a directory, has this name. Entries are sorted and carry no
 * owner. The library's own packer and parser are not used, because they take every name for UTF-8.
 */
export const TOP = "content";

const BLOCK_BYTES = 512;
const NAME_BYTES = 100;
const LONGEST_EXTENSION_BYTES = 1024 * 1024;
const LONG_NAME = "././@LongLink";
const LONG_FIELDS = [
  ["path", "NextFileHasLongPath"],
  ["linkpath", "NextFileHasLongLinkpath"],
] as const;

export const END_OF_ARCHIVE = Buffer.alloc(2 * BLOCK_BYTES);

/** Names may hold raw bytes, as in `raw-text.ts`. */
export interface TarHeader {
  path: string;
  type: Header["type"];
  mode: number;
  size: number;
  /** 0 where the bundle has no time for it. */
  mtimeMs: number;
  linkpath?: string;
}

export function paddingAfter(size: number): number {
  return (BLOCK_BYTES - (size % BLOCK_BYTES)) % BLOCK_BYTES;
}

function block(data: HeaderData): Buffer {
  const header = new Header({ mode: 0o755, uid: 0, gid: 0, mtime: new Date(0), ...data });
  header.encode();
  return header.block as Buffer;
}

/** Names that the header cannot hold go ahead in GNU tar's way: the library misreads a PAX record that holds a newline. */
export function encodeHeader({ mtimeMs, ...fields }: TarHeader): Buffer {
  const data = { ...fields, mtime: new Date(mtimeMs) };
  // The header has whole seconds, and `make` tells finer times apart.
  const blocks: Buffer[] = data.mtime.getMilliseconds() > 0 ? [new Pax({ mtime: data.mtime }).encode()] : [];
  for (const [field, type] of LONG_FIELDS) {
    const text = `${data[field] ?? ""}\0`;
    if (Buffer.byteLength(text) < NAME_BYTES && !hasRawBytes(text)) continue;
    const name = Buffer.from(forSystem(text));
    blocks.push(block({ path: LONG_NAME, type, size: name.length }), name, Buffer.alloc(paddingAfter(name.length)));
    data[field] = LONG_NAME;
  }
  return Buffer.concat([...blocks, block(data)]);
}

/** The next entry's header, with all that went ahead of it. Undefined at the archive's end. */
export async function readHeader(reader: ByteReader): Promise<TarHeader | undefined> {
  const ahead: HeaderData = {};
  for (;;) {
    const header = new Header(await reader.read(BLOCK_BYTES));
    if (header.nullBlock) return undefined;
    const { type, size = 0 } = header;
    const [longField] = LONG_FIELDS.find(([, longType]) => longType === type) ?? [];
    const isExtension = longField !== undefined || type === "ExtendedHeader" || type === "GlobalExtendedHeader";
    if (!header.cksumValid || (isExtension && size > LONGEST_EXTENSION_BYTES))
      throw new Error("it is not a sound archive");
    if (!isExtension) {
      return {
        type,
        path: ahead.path ?? header.path ?? "",
        linkpath: ahead.linkpath ?? header.linkpath,
        mode: header.mode ?? 0,
        size: ahead.size ?? size,
        mtimeMs: (ahead.mtime ?? header.mtime)?.getTime() ?? 0,
      };
    }
    const text = textOfBytes(await reader.read(size));
    await reader.skip(paddingAfter(size));
    if (longField) ahead[longField] = text.replace(/\0.*/s, "");
    else if (type === "ExtendedHeader") {
      const { path = ahead.path, linkpath = ahead.linkpath, size, mtime } = Pax.parse(text);
      Object.assign(ahead, { path, linkpath, size, mtime });
    }
  }
}

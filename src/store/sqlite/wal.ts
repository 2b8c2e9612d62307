import { type FileHandle, open } from "node:fs/promises";
import { endianness } from "node:os";
import { ifMissing } from "../files.ts";
import { commitIn } from "./header.ts";

/** Reads SQLite's write-ahead log: https://www.sqlite.org/fileformat2.html#the_write_ahead_log */

const HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;
const FRAMES_PER_READ = 256;
const MAGIC = { littleEndian: 0x377f0682, bigEndian: 0x377f0683 };

/** Each commit is given by its number, which is 0 if it has none or that is unreadable. */
export interface LogContents {
  /** Those that SQLite will recover: all up to the first frame that is not sound. */
  readable: number[];
  /** Where the last of those ends. */
  readableBytes: number;
  /** Those further on that the writer went on from, and had therefore synced. A torn last commit is not among them. */
  stranded: number[];
}

interface Frame {
  endOffset: number;
  salt: bigint;
  /** Its checksum follows from that of the frame before it, so it is whole and was written after that one. */
  chained: boolean;
  endsCommit: boolean;
  /** In a copy of the first page. */
  commit: number | undefined;
}

type Checksum = [number, number];

function extend([first, second]: Checksum, bytes: Buffer, littleEndian: boolean): Checksum {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let at = 0; at < bytes.length; at += 8) {
    first = (first + words.getInt32(at, littleEndian) + second) | 0;
    second = (second + words.getInt32(at + 4, littleEndian) + first) | 0;
  }
  return [first, second];
}

function checksumAt(bytes: Buffer, offset: number): Checksum {
  return [bytes.readInt32BE(offset), bytes.readInt32BE(offset + 4)];
}

function equal(a: Checksum, b: Checksum): boolean {
  return a[0] === b[0] && a[1] === b[1];
}

async function* framesOf(
  file: FileHandle,
  pageBytes: number,
  start: Checksum,
  littleEndian: boolean,
): AsyncGenerator<Frame> {
  const frameBytes = FRAME_HEADER_BYTES + pageBytes;
  const buffer = Buffer.alloc(frameBytes * FRAMES_PER_READ);
  let previous = start;
  for (let position = HEADER_BYTES; ; position += buffer.length) {
    const { bytesRead } = await file.read({ buffer, position });
    for (let at = 0; at + frameBytes <= bytesRead; at += frameBytes) {
      const page = buffer.subarray(at + FRAME_HEADER_BYTES, at + frameBytes);
      const expected = extend(extend(previous, buffer.subarray(at, at + 8), littleEndian), page, littleEndian);
      const pageNumber = buffer.readUInt32BE(at);
      previous = checksumAt(buffer, at + 16);
      yield {
        endOffset: position + at + frameBytes,
        salt: buffer.readBigUInt64BE(at + 8),
        chained: pageNumber !== 0 && equal(expected, previous),
        endsCommit: buffer.readUInt32BE(at + 4) !== 0,
        commit: pageNumber === 1 ? commitIn(page) : undefined,
      };
    }
    if (bytesRead < buffer.length) return;
  }
}

/** `salt` marks the frames of the log's present use; behind them lie older ones. It is unknown if the header is damaged. */
async function sortCommits(frames: AsyncIterable<Frame>, salt: bigint | undefined): Promise<LogContents> {
  const contents: LogContents = { readable: [], readableBytes: 0, stranded: [] };
  let intact = salt !== undefined;
  let commit = 0;
  let followsCommit = false;
  for await (const frame of frames) {
    if (frame.chained) salt ??= frame.salt;
    const isSound = frame.chained && frame.salt === salt;
    intact &&= isSound;
    if (followsCommit && isSound) contents.stranded.push(commit);
    if (followsCommit || !isSound) commit = 0;
    if (isSound) commit = frame.commit ?? commit;
    if (intact && frame.endsCommit) {
      contents.readable.push(commit);
      contents.readableBytes = frame.endOffset;
    }
    followsCommit = !intact && frame.endsCommit && frame.salt === salt;
  }
  return contents;
}

export async function readLog(path: string, pageBytes: number): Promise<LogContents> {
  const file = await open(path, "r").catch(ifMissing);
  if (!file) return { readable: [], readableBytes: 0, stranded: [] };
  try {
    const { buffer: header } = await file.read({ buffer: Buffer.alloc(HEADER_BYTES), position: 0 });
    const magic = header.readUInt32BE(0);
    const hasMagic = Object.values(MAGIC).includes(magic);
    const littleEndian = hasMagic ? magic === MAGIC.littleEndian : endianness() === "LE";
    const checksum = checksumAt(header, 24);
    const isSound = hasMagic && equal(checksum, extend([0, 0], header.subarray(0, 24), littleEndian));
    const frames = framesOf(file, pageBytes, checksum, littleEndian);
    return await sortCommits(frames, isSound ? header.readBigUInt64BE(16) : undefined);
  } finally {
    await file.close();
  }
}

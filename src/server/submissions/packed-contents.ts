import type { Hash } from "../../model/base/ids.ts";
import type { Content } from "../../model/records/stored-state.ts";

/** Contents in one buffer, which passes from a thread without a copy and can be unpacked a little at a time. */
export interface PackedContents {
  bytes: ArrayBuffer;
  places: { hash: Hash; start: number; end: number }[];
}

export function pack(contents: Content[]): PackedContents {
  const bytes = new ArrayBuffer(contents.reduce((sum, { text }) => sum + Buffer.byteLength(text), 0));
  const buffer = Buffer.from(bytes);
  let end = 0;
  const places = contents.map(({ hash, text }) => {
    const start = end;
    end += buffer.write(text, start);
    return { hash, start, end };
  });
  return { bytes, places };
}

/** Each batch ends with the content that brings it to `batchBytes`. */
export function* unpack({ bytes, places }: PackedContents, batchBytes: number): Generator<Content[]> {
  const buffer = Buffer.from(bytes);
  let [batch, from]: [Content[], number] = [[], 0];
  for (const { hash, start, end } of places) {
    batch.push({ hash, text: buffer.toString("utf8", start, end) });
    if (end - from < batchBytes && end < buffer.length) continue;
    yield batch;
    [batch, from] = [[], end];
  }
}

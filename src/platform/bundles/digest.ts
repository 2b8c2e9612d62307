import { createHash } from "node:crypto";
import { open } from "node:fs/promises";
import type { Bundle } from "../../model/job/file-spec.ts";

export async function measure(source: AsyncIterable<Buffer>): Promise<Bundle> {
  const hash = createHash("sha256");
  let bytes = 0;
  for await (const piece of source) {
    hash.update(piece);
    bytes += piece.length;
  }
  return { blob: hash.digest("hex"), bytes };
}

/** Writes a bundle to a new private file, and says whether its bytes were the right ones. The caller removes the file. */
export async function receive(source: AsyncIterable<Buffer>, path: string, blob: Bundle["blob"]): Promise<boolean> {
  const file = await open(path, "wx", 0o600);
  async function* written(): AsyncGenerator<Buffer> {
    for await (const piece of source) {
      await file.appendFile(piece);
      yield piece;
    }
  }
  try {
    const arrived = await measure(written());
    await file.sync();
    return arrived.blob === blob;
  } finally {
    await file.close();
  }
}

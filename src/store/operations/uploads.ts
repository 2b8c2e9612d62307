import type { ReadPool, Write } from "../sql/driver.ts";
import * as statements from "../sql/uploads.ts";
import type { Uploads } from "../store.ts";
import { readColumn } from "./reading.ts";

const FORGOTTEN_AT_ONCE = 500;

export function uploadsOn(pool: ReadPool, write: (epoch: number, writes: Write[]) => Promise<void>): Uploads {
  return {
    uploadedBytes: async (user, blob) => (await readColumn<number>(pool, statements.bytesOf(user, blob)))[0] ?? 0,
    noteUpload: (epoch, upload) => write(epoch, [statements.note(upload)]),
    async forgetUploads(epoch, beforeMs): Promise<void> {
      for (let more = true; more; ) {
        const blobs = await readColumn<string>(pool, statements.unused(beforeMs, FORGOTTEN_AT_ONCE));
        if (blobs.length > 0) await write(epoch, [statements.forget(blobs, beforeMs)]);
        more = blobs.length === FORGOTTEN_AT_ONCE;
      }
    },
  };
}

import { PassThrough } from "node:stream";
import { type BlobLoss, describeLosses } from "../../model/records/blob-loss.ts";
import { lossesIn } from "../../platform/streams/backup-frames.ts";
import { IncompleteError } from "../transport/errors.ts";

export interface BackupOptions {
  /**
   * Told, before the stream ends, of the blobs that were missing or damaged. The backup holds all else. Without this the
   * stream fails with an `IncompleteError`, so that such a backup does not replace a whole one unnoticed.
   */
  onLosses?(losses: BlobLoss[]): void;
}

/** Passes a backup's bytes on, and reads a copy of them meanwhile: only its last frames say what it lacks. */
export async function* checkedBackup(pieces: AsyncIterable<Buffer>, options: BackupOptions): AsyncGenerator<Buffer> {
  const copy = new PassThrough();
  const verdict = lossesIn(copy).catch((error: Error) => new Error(`the backup ${error.message}`));
  let resume = (): void => {};
  copy.on("drain", () => resume()).on("close", () => resume());
  try {
    for await (const piece of pieces) {
      if (copy.destroyed) break;
      if (!copy.write(piece))
        await new Promise<void>((resolve) => {
          resume = resolve;
        });
      yield piece;
    }
    copy.end();
    const losses = await verdict;
    if (losses instanceof Error) throw losses;
    if (losses.length === 0) return;
    if (options.onLosses) return options.onLosses(losses);
    const listed = describeLosses(losses, "`onLosses` is given");
    throw new IncompleteError(`the backup lacks output or files; pass \`onLosses\` to save all the rest:\n${listed}`);
  } finally {
    copy.destroy();
  }
}

import { rename, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { ifMissing, syncPath } from "../files.ts";
import { markerPath, readMarker } from "./commit-marker.ts";
import { damaged, lostCommits } from "./damage.ts";
import { APPLICATION_ID } from "./header.ts";
import { inspect } from "./loss.ts";
import type { Thread } from "./thread.ts";

/** Checking reads the whole file. In a larger one, damage is reported when a read meets it. */
const MAX_CHECKED_BYTES = 512 * 1024 * 1024;

export function databasePath(dataDir: string): string {
  return join(dataDir, "berth.db");
}

/** The file appears whole or not at all, so one without our header is never a new cluster's. */
async function create(path: string, thread: Thread): Promise<void> {
  const draft = `${path}.new`;
  await writeFile(draft, "", { mode: 0o600 });
  await thread.call(0, { type: "create", path: draft, applicationId: APPLICATION_ID });
  await syncPath(draft);
  await rename(draft, path);
  await syncPath(dirname(path));
}

/** Creates the database, or checks the one that is there. `reader` is read-only, so it leaves damage as it is. */
export async function prepareFile(path: string, reader: Thread): Promise<void> {
  const file = await stat(path).catch(ifMissing);
  if (!file) {
    const log = await stat(`${path}-wal`).catch(ifMissing);
    if (log && log.size > 0) throw damaged(path, "it is missing, but its log is there");
    if (await readMarker(path)) throw damaged(path, `it is missing, but ${basename(markerPath(path))} is there`);
    return await create(path, reader);
  }
  // SQLite would take a damaged log for one that ends sooner, so it must not see the files before this has passed.
  const { loss } = await inspect(path);
  if (loss) throw lostCommits(path, loss);
  if (file.size > MAX_CHECKED_BYTES) return;
  const finding = (await reader.call(0, { type: "query", text: "PRAGMA quick_check(1)", parameters: [] }))[0]?.[0];
  if (finding !== "ok") throw damaged(path, String(finding).split("\n").at(-1) as string);
}

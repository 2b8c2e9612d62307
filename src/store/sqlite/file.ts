import { rename, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { ifMissing, syncPath } from "../files.ts";
import { damaged, type Thread } from "./thread.ts";

/** "Brth", in the file's header. */
const APPLICATION_ID = 0x42727468;

/** Checking reads the whole file. In a larger one, damage is reported when a read meets it. */
const MAX_CHECKED_BYTES = 512 * 1024 * 1024;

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
    return await create(path, reader);
  }
  if (file.size === 0) throw damaged(path, "it is empty");
  const pragma = async (text: string): Promise<unknown> =>
    (await reader.call(0, { type: "query", text: `PRAGMA ${text}`, parameters: [] }))[0]?.[0];
  if ((await pragma("application_id")) !== APPLICATION_ID) throw damaged(path, "it is not a Berth database");
  const finding = file.size <= MAX_CHECKED_BYTES ? await pragma("quick_check(1)") : "ok";
  if (finding !== "ok") throw damaged(path, String(finding).split("\n").at(-1) as string);
}

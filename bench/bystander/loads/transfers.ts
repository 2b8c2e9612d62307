import { createHash, randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { databasePath } from "../../../src/store/sqlite/file.ts";
import { verify } from "../../benchmark.ts";
import { type HeavyUser, times } from "../heavy-user.ts";
import type { Load } from "../load.ts";

const MIB = 2 ** 20;
const UPLOAD = { mib: 128, callers: 4, turns: 3 };

/** 15 MB that does not compress, so that a backup outgrows the buffers of its connection too. */
async function storeTemplates({ berth }: HeavyUser): Promise<void> {
  for (let number = 0; number < 5; number++) {
    const spec = {
      templates: [{ name: "main", container: { command: ["echo", randomBytes(2_250_000).toString("base64")] } }],
    };
    const template = {
      apiVersion: "argoproj.io/v1alpha1",
      kind: "WorkflowTemplate",
      metadata: { name: `t${number}` },
      spec,
    };
    await berth.setTemplate(`t${number}`, JSON.stringify(template));
  }
}

async function leaveTemplatesUnread(user: HeavyUser): Promise<void> {
  await times(60, () => user.attempt("requests", user.open("GET /v1/templates")));
  await user.timeUp;
}

async function leaveBackupsUnread(user: HeavyUser): Promise<void> {
  const backups = times(3, () => user.attempt("backups", user.open("GET /v1/backup")));
  // By now each backup that was taken up has filled its connection, and stands still.
  await sleep(1_000);
  const audit = await user.attempt("audits", user.berth.audit());
  await Promise.all([backups, user.timeUp]);
  user.count("MiB of write-ahead log", Math.round(statSync(`${databasePath(user.plan.dataDir)}-wal`).size / MIB));
  verify(audit !== undefined, "the audit got no answer");
}

/** The uploads differ only in their last bytes, so that the load hashes the rest once. */
async function uploadMuch(user: HeavyUser): Promise<void> {
  const pieces: Buffer[] = Array(UPLOAD.mib).fill(randomBytes(MIB));
  const start = pieces.reduce((hash, piece) => hash.update(piece), createHash("sha256"));
  await times(UPLOAD.callers, async (caller) => {
    for (let turn = 0; turn < UPLOAD.turns && !user.signal.aborted; turn++) {
      const end = Buffer.from(`${caller} ${turn}`);
      const line = `PUT /v1/uploads/${start.copy().update(end).digest("hex")}?bytes=${UPLOAD.mib * MIB + end.length}`;
      await user.attempt("uploads", user.send(line, [...pieces, end]));
    }
  });
  await user.timeUp;
}

/** Large bodies, in both directions. */
export const TRANSFER_LOADS: Record<string, Load> = {
  templates: { prepare: storeTemplates, run: leaveTemplatesUnread },
  backups: { admin: true, prepare: storeTemplates, run: leaveBackupsUnread },
  uploads: { run: uploadMuch },
};

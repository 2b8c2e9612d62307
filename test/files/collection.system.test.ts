import { readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { BLOB_GRACE_MS } from "../../src/server/blobs/collector.ts";
import { collectBlobs } from "../../src/store/blobs/collect.ts";
import { openBlobs } from "../../src/store/blobs/open.ts";
import { openStore } from "../../src/store/database/open.ts";
import { HOUR_MS, outcome, story, submit } from "../support/stories.ts";

story(
  "an upload is collected only when no job has it, and none could still be given it",
  { agents: { n1: {} } },
  async (c) => {
    const root = join(c.server.dataDir, "blobs");
    const age = (hours: number) => {
      const then = new Date(Date.now() - hours * HOUR_MS);
      for (const path of readdirSync(root, { recursive: true })) utimesSync(join(root, String(path)), then, then);
    };
    const upload = async (path: string) => ({ ...(await c.admin.upload(c.sandbox.write(path, path))), path });
    const [used, unused] = [await upload("used"), await upload("unused")];
    const id = await submit(c.admin, {
      command: ["sh", "-c", "echo 1 > out"],
      uploads: [used],
      downloads: [{ path: "out" }],
    });
    await outcome(c.admin, id);
    const left = (await c.admin.files(id))[0]!.files.out!;
    age(13);
    await expect(c.admin.submit({ command: ["true"], uploads: [unused] })).rejects.toThrow(/upload it first/);

    await c.server.kill();
    const [store, blobs] = [await openStore({ dataDir: c.server.dataDir }), await openBlobs(root)];
    expect(await collectBlobs(store, blobs, BLOB_GRACE_MS)).toBe(0);
    age(25);
    await collectBlobs(store, blobs, BLOB_GRACE_MS);
    await store.close();
    const kept = await Promise.all(
      [used, left, unused].map(async ({ blob }) => (await blobs.stat(blob)) !== undefined),
    );
    expect(kept).toEqual([true, true, false]);
    await c.server.start();
  },
);

import { expect, test } from "vitest";
import { sha256 } from "../../../src/platform/hash.ts";
import { collect, ids, lead, open, rowCounts, seqs } from "../harness.ts";
import * as r from "../records.ts";

export function sharingContract(place) {
  test("lists come in parts that are small in rows and in bytes, and that make up the whole", async () => {
    const { store, commit } = await lead(await open(await place()));
    const note = (n) => "x".repeat(n % 100 < 10 ? 100_000 : 1);
    await commit({
      jobs: r.times(700, (id) => r.job(id, { reason: id < 300 ? note(id) : null })),
      events: r.times(700, (seq) => r.event(seq, 1, "secret.set", { user: "ann", name: note(seq) })),
    });
    const all = r.times(700, (n) => n);
    expect(ids(await collect(store.jobsInParts({ limit: 650 })))).toEqual(all.slice(50).reverse());
    expect(seqs(await collect(store.eventsInParts({ limit: 450 })))).toEqual(all.slice(250));
    expect(seqs(await collect(store.eventsInParts({ after: 5, limit: Infinity })))).toEqual(all.slice(5));
    for (const parts of [store.jobsInParts({ limit: 700 }), store.eventsInParts({ limit: 700 }), store.dump()])
      for await (const part of parts) expect(JSON.stringify(part).length).toBeLessThan(500_000);
    expect(await rowCounts(store)).toMatchObject({ jobs: 700, events: 700 });
  });

  test("a user's list has their live and ended jobs in one order, across its parts", async () => {
    const { store, commit } = await lead(await open(await place()));
    const ended = { state: "succeeded", endedAtMs: 5 };
    await commit({ jobs: r.times(900, (id) => r.job(id, { user: id % 3 ? "ann" : "bob", ...(id % 7 < 3 && ended) })) });
    const own = r.times(900, (id) => id).filter((id) => id % 3 && id < 850);
    expect(ids(await collect(store.jobsInParts({ user: "ann", before: 850, limit: 500 })))).toEqual(
      own.reverse().slice(0, 500),
    );
  });

  test("staged contents are kept while their stage is open, and afterwards only for a job", async () => {
    const { store, epoch, commit, pruneAll } = await lead(await open(await place()));
    const [wanted, ...unwanted] = r.times(250, (n) => r.content(`content ${n}`));
    const stage = store.stage(epoch);
    await stage.add([wanted, ...unwanted]);
    await pruneAll(0);
    expect(await rowCounts(store)).toMatchObject({ contents: 250 });
    await commit({ jobs: [r.job(1)], jobReferences: [{ job: 1, contents: [], staged: [wanted.hash] }] });
    stage.release();
    await pruneAll(0);
    expect(await rowCounts(store)).toMatchObject({ contents: 1, job_contents: 1 });
    expect(await store.content(wanted.hash)).toBe(wanted.text);
  });

  test("stored output counts for as long as its attempt is kept", async () => {
    const { store, epoch, commit } = await lead(await open(await place()));
    const [out, err, stray] = ["out", "err", "stray"].map(sha256);
    for (const blob of [out, err, stray]) await store.noteUpload(epoch, { user: "ann", blob, bytes: 10, atMs: 1 });
    const output = { stdout: { blob: out, bytes: 10 }, stderr: { blob: err, bytes: 10 } };
    await commit({ jobs: [r.job(1)], attempts: [r.attempt(1, 1, output)] });
    await store.forgetUploads(epoch, 5);
    expect([await store.uploadedBytes("ann"), await store.uploadedBytes("ann", stray)]).toEqual([20, 0]);
  });

  test("an upload counts for its user until it is old and no job has it", async () => {
    const { store, epoch, commit } = await lead(await open(await place()));
    const [used, old, young] = ["used", "old", "young"].map(sha256);
    await store.noteUpload(epoch, { user: "ann", blob: used, bytes: 2 ** 40, atMs: 1 });
    await store.noteUpload(epoch, { user: "ann", blob: old, bytes: 10, atMs: 1 });
    await store.noteUpload(epoch, { user: "ann", blob: young, bytes: 100, atMs: 1 });
    await store.noteUpload(epoch, { user: "ann", blob: young, bytes: 100, atMs: 9 });
    await store.noteUpload(epoch, { user: r.AWKWARD, blob: old, bytes: 10, atMs: 9 });
    await commit({ jobs: [r.job(1)], jobReferences: [{ job: 1, contents: [], blobs: [used] }] });
    expect([await store.uploadedBytes("ann"), await store.uploadedBytes("ann", old)]).toEqual([2 ** 40 + 110, 10]);
    await store.forgetUploads(epoch, 5);
    expect([await store.uploadedBytes("ann"), await store.uploadedBytes(r.AWKWARD)]).toEqual([2 ** 40 + 100, 10]);
  });
}

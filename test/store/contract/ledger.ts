import { expect, test } from "vitest";
import { ids, isSql, jobsAmong, lead, loadPast, open } from "../harness.ts";
import * as r from "../records.ts";

const NO_PARTS = { quorums: [], steps: [], programs: [] };

export function ledgerContract(place) {
  test("after a restart, what is live loads as it was last committed, under a later epoch", async () => {
    const location = await place();
    const { store, epoch, commit } = await lead(await open(location));
    const standing = { queue: "root.default", user: "ann", pastUse: {}, atMs: 1, lastRunsMs: [] };
    const queues = { config: null, unlisted: [] };
    const revoked = { name: "0".repeat(64), node: "n1", by: "admin" };
    await commit({
      queues,
      users: [r.user("ann"), r.user("bob")],
      credentials: [{ name: "join", seed: "first" }, revoked],
      secrets: [r.secret("ann", "A"), r.secret("ann", "B"), r.secret("bob", "A")],
      fleets: [r.fleet("f1"), r.fleet("f2")],
      nodes: [r.node("n1"), r.node("n2")],
      submitters: [standing],
      apps: [r.app("a", 1, 1), r.app("b", 1, 1)],
      reservations: [r.reservation(2), r.reservation(1), r.reservation(3)],
      jobs: [r.job(3), r.job(1), r.job(2)],
      taskPages: [r.page(1, 0, "1r"), r.page(2, 0, "1r")],
      attempts: [r.attempt(1, 3), r.attempt(2, 2), r.attempt(3, 1)],
    });
    await commit({
      removedUsers: ["bob"],
      credentials: [{ name: "join", seed: "second" }],
      removedSecrets: [r.secret("bob", "A"), r.secret("ann", "B")],
      secrets: [r.secret("ann", "B", "again")],
      removedFleets: ["f1"],
      fleets: [r.fleet("f2", 1)],
      removedNodes: ["n1", "n2"],
      nodes: [{ ...r.node("n2"), draining: true }],
      submitters: [{ ...standing, atMs: 2 }],
      apps: [r.app("b", 1, 1, 9)],
      reservations: [r.reservation(2, 9)],
      jobs: [r.endedJob(2, 9)],
      attempts: [r.endedAttempt(2, 2, 4)],
    });
    await store.release(epoch);
    await store.close();

    const next = await lead(await open(location));
    expect(next.epoch).toBeGreaterThan(epoch);
    if (isSql(store)) expect(await next.store.tokenSeeds()).toEqual({ join: "second" });
    expect(await next.store.load()).toEqual({
      incarnation: "first",
      counters: r.COUNTERS,
      awaited: [],
      retained: [],
      queues,
      users: [r.user("admin"), r.user("ann")],
      credentials: [revoked, { name: "join", seed: "second" }],
      secrets: [r.secret("ann", "A"), r.secret("ann", "B", "again")],
      fleets: [r.fleet("f2", 1)],
      nodes: [{ ...r.node("n2"), draining: true }],
      submitters: [{ ...standing, atMs: 2 }],
      apps: [r.app("a", 1, 1)],
      reservations: [r.reservation(1), r.reservation(3)],
      jobs: [r.job(1), r.job(3)],
      taskPages: [r.page(1, 0, "1r")],
      ...NO_PARTS,
      templates: [],
      attempts: [r.attempt(1, 3), r.attempt(3, 1)],
    });
  });

  test("a load has the ended jobs for which live ones still wait", async () => {
    const { store, commit } = await lead(await open(await place()));
    await commit({ jobs: [r.endedJob(1, 9), r.endedJob(2, 9), r.job(3), { ...r.job(4), waitsFor: [2, 3] }] });
    expect((await store.load()).awaited).toEqual([r.endedJob(2, 9)]);
  });

  test("a load of many pages misses nothing", async () => {
    const { store, commit } = await lead(await open(await place()));
    const jobs = r.times(4001, (id) => r.job(id));
    await commit({
      jobs,
      taskPages: jobs.map(({ id }) => r.page(id, 0, "1r")),
      attempts: r.times(4000, (id) => r.attempt(id, 1 + (id % 3))),
    });
    const loaded = await store.load();
    expect(ids(loaded.jobs)).toEqual(ids(jobs));
    expect(loaded.taskPages.map((page) => page.job)).toEqual(ids(jobs));
    expect(ids(loaded.attempts)).toEqual(r.times(4000, (id) => id));
  });

  test("an earlier epoch can neither commit, prune, renew nor release", async () => {
    const { store, epoch, commit, prune } = await lead(await open(await place()));
    await commit({ jobs: [r.endedJob(1, 1)] });
    const later = await store.acquire(r.HOLDER, r.LEASE_MS);
    expect(later).toMatchObject({ held: true, epoch: epoch + 1 });

    await expect(commit({ jobs: [r.job(2)] })).rejects.toMatchObject({ kind: "fenced" });
    await expect(prune(100)).rejects.toMatchObject({ kind: "fenced" });
    expect(await jobsAmong(store, [1, 2])).toEqual([1]);
    expect(await store.renew(epoch, r.LEASE_MS)).toBe(false);
    await store.release(epoch);
    if (isSql(store)) await expect(store.restore(store.dump(), { replace: true })).rejects.toThrow("a server is using");
    expect(await store.renew(later.epoch, r.LEASE_MS)).toBe(true);
  });

  test("a commit that fails part of the way leaves nothing, and the next one works", async () => {
    const { store, commit } = await lead(await open(await place()));
    const failing = commit({ jobs: [r.job(1)], attempts: [r.attempt(1, null)] });
    await expect(failing).rejects.toMatchObject({ kind: "unavailable" });
    expect(await store.load()).toMatchObject({ counters: null, jobs: [] });
    await commit({ jobs: [r.job(2)], attempts: [r.attempt(1, 2)] });
    expect(ids((await store.load()).jobs)).toEqual([2]);
  });

  test("loadPast finds ended jobs, their pages, the last generations and earlier requests", async () => {
    const { store, commit } = await lead(await open(await place()));
    await commit({
      jobs: [r.endedJob(1, 5), r.endedJob(2, 5)],
      taskPages: [r.page(1, 0, "1f"), r.page(2, 0, "1s")],
      apps: [r.app("a", 1, 1, 2), r.app("a", 2, 3, 4), { ...r.app("a", 7, 1), user: "bob" }],
      requests: [r.request("k1"), r.request("k2")],
    });
    const apps = ["a", "unknown"].map((id) => ({ user: "ann", id }));
    expect(await loadPast(store, { jobs: [2, 9], pagesOf: [1], apps, requests: ["k2", "k9"] })).toEqual({
      jobs: [r.endedJob(2, 5)],
      taskPages: [r.page(1, 0, "1f")],
      ...NO_PARTS,
      apps: [{ user: "ann", id: "a", generation: 2 }],
      requests: [r.request("k2")],
    });
    expect(await loadPast(store, {})).toEqual({ jobs: [], taskPages: [], ...NO_PARTS, apps: [], requests: [] });
  });

  test("any text comes back as it was, and matches only itself", async () => {
    const { store, commit } = await lead(await open(await place()));
    const text = r.AWKWARD;
    const lookalike = text.replace("\ud800", "\ud801");
    const job = r.job(1, { name: text, user: text, queue: `${text}.leaf`, app: { id: text, generation: 1 } });
    const key = text.repeat(500);
    const contents = [r.content(text), r.content(""), r.content(text)];
    await commit({
      jobs: [job],
      attempts: [r.endedAttempt(1, 1, 2, { message: text, user: text })],
      apps: [r.app(text, 3, 1)],
      requests: [r.request(key)],
      jobReferences: [{ job: 1, contents }],
    });
    for (const { hash, text } of contents) expect(await store.content(hash)).toBe(text);
    expect(await store.content(text)).toBeUndefined();
    expect(await loadPast(store, { requests: [key], apps: [{ user: "ann", id: text }] })).toMatchObject({
      requests: [r.request(key)],
      apps: [{ id: text, generation: 3 }],
    });
    expect((await store.load()).jobs).toEqual([job]);
    if (!isSql(store)) return;
    for (const field of ["name", "user", "queue", "app"]) {
      expect(await store.jobs({ [field]: text, limit: 1 })).toEqual([job]);
      expect(await store.jobs({ [field]: lookalike, limit: 1 })).toEqual([]);
    }
    expect((await store.attempt(1)).message).toBe(text);
    expect((await store.usage(0, 9))[0].user).toBe(text);
  });
}

export function openingContract(place) {
  test("a cluster is created once", async () => {
    const store = await open(await place());
    expect(await store.identity()).toBeUndefined();
    const outcomes = await Promise.all(
      ["a", "b", "c"].map((name) => store.create({ ...r.IDENTITY, incarnation: name }, r.user(name))),
    );
    expect(outcomes.filter(Boolean)).toHaveLength(1);
    const winner = "abc"[outcomes.indexOf(true)];
    expect(await store.load()).toMatchObject({ incarnation: winner, counters: null, users: [r.user(winner)] });

    await store.replaceIdentity(r.IDENTITY);
    expect(await store.identity()).toEqual(r.IDENTITY);
  });

  test("a data directory serves one store at a time, and a closed store says so", async () => {
    const location = await place();
    const store = await open(location);
    await expect(open(location)).rejects.toMatchObject({
      kind: "unusable",
      message: expect.stringContaining("another server is using"),
    });
    await store.close();
    await expect(store.identity()).rejects.toMatchObject({ kind: "unavailable" });
    expect(await (await open(location)).identity()).toBeUndefined();
  });
}

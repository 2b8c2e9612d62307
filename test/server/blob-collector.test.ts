import { expect, onTestFinished, test, vi } from "vitest";
import { startBlobCollector } from "../../src/server/blobs/collector.ts";
import type { ServerContext } from "../../src/server/routes/context.ts";
import { makeCertificate } from "../../src/server/startup/certificate.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;

/** A cluster that is 100 days old, with blobs of those ages. */
async function collector(agesMs: Record<string, number>) {
  const { certificate } = await makeCertificate();
  vi.useFakeTimers({ now: Date.now() + 100 * DAY_MS });
  onTestFinished(() => void vi.useRealTimers());
  const putAt = new Map(Object.entries(agesMs).map(([hash, ageMs]) => [hash, Date.now() - ageMs]));
  const marks = new Map<string, number>();
  const listed = (hash: string) => ({ hash, bytes: 1, ageMs: Date.now() - putAt.get(hash) });
  const blobs = {
    async *list() {
      yield [...putAt.keys()].map(listed);
    },
    stat: async (hash: string) => listed(hash),
    remove: async (hash: string) => putAt.delete(hash),
    removeTempFiles: vi.fn(async () => {}),
    mark: async (own: string) =>
      [...marks.set(own, Date.now())].map(([name, atMs]) => ({ name, place: name, ageMs: Date.now() - atMs })),
  };
  const unreferencedBlobs = vi.fn(async (hashes: string[]) => hashes.filter((hash) => hash !== "referenced"));
  const forgetUploads = vi.fn(async (_epoch: number, _beforeMs: number) => {});
  const role = { role: "leader", leader: { nowMs: () => Date.now() } };
  const log = { info: vi.fn(), warn: vi.fn() };
  const identity = { certificate, incarnation: "first" };
  const context = {
    blobs,
    identity,
    store: { unreferencedBlobs, forgetUploads },
    leadership: { current: () => role },
    log,
  };
  const stop = startBlobCollector(context as unknown as ServerContext);
  onTestFinished(stop);
  return { left: () => [...putAt.keys()], blobs, marks, identity, role, log, unreferencedBlobs, forgetUploads, stop };
}

test("only a leader removes blobs, only old and unreferenced ones, and a failed round is not the last", async () => {
  const c = await collector({ stale: 25 * HOUR_MS, referenced: 25 * HOUR_MS, young: 19 * HOUR_MS });
  c.unreferencedBlobs.mockRejectedValueOnce(new Error("away"));
  c.role.role = "standby";
  await vi.advanceTimersByTimeAsync(2 * HOUR_MS);
  expect(c.unreferencedBlobs).not.toHaveBeenCalled();
  c.role.role = "leader";
  await vi.advanceTimersByTimeAsync(2 * HOUR_MS);
  expect(c.log.warn).toHaveBeenCalledOnce();
  expect(c.blobs.removeTempFiles).toHaveBeenCalled();
  expect(c.forgetUploads.mock.lastCall?.[1]).toBeLessThanOrEqual(Date.now() - DAY_MS);
  expect(c.left()).toEqual(["referenced", "young"]);
  c.stop();
  expect(vi.getTimerCount()).toBe(0);
});

test("a wall clock that is 40 days ahead during a round costs no blob", async () => {
  const c = await collector({ young: 0 });
  vi.setSystemTime(Date.now() + 40 * DAY_MS);
  await vi.advanceTimersByTimeAsync(2 * MINUTE_MS);
  expect(c.unreferencedBlobs).toHaveBeenCalledWith(["young"]);
  vi.setSystemTime(Date.now() - 40 * DAY_MS);
  await vi.advanceTimersByTimeAsync(2 * HOUR_MS);
  expect(c.left()).toEqual(["young"]);
});

test("nor does one that stays ahead of cluster time", async () => {
  const c = await collector({ young: 0 });
  vi.setSystemTime(Date.now() + 40 * DAY_MS);
  c.role.leader.nowMs = () => Date.now() - 40 * DAY_MS;
  await vi.advanceTimersByTimeAsync(2 * HOUR_MS);
  expect(c.left()).toEqual(["young"]);
});

test("a store that another cluster has used is left alone, and so is what is older than this cluster", async () => {
  const c = await collector({ stale: 2 * DAY_MS, ancient: 102 * DAY_MS });
  c.marks.set("another.first", Date.now() - 50 * DAY_MS);
  await vi.advanceTimersByTimeAsync(2 * HOUR_MS);
  expect(c.left()).toEqual(["stale", "ancient"]);
  expect(c.log.warn).toHaveBeenCalledWith(expect.objectContaining({ marks: ["another.first"] }), expect.any(String));
  c.marks.delete("another.first");
  await vi.advanceTimersByTimeAsync(2 * HOUR_MS);
  expect(c.left()).toEqual(["ancient"]);
});

test("after a restore, the blobs of the cluster as it was before are kept for a week", async () => {
  const c = await collector({ later: 0 });
  await vi.advanceTimersByTimeAsync(HOUR_MS);
  c.identity.incarnation = "second";
  await vi.advanceTimersByTimeAsync(6 * DAY_MS);
  expect(c.left()).toEqual(["later"]);
  await vi.advanceTimersByTimeAsync(2 * DAY_MS);
  expect(c.left()).toEqual([]);
});

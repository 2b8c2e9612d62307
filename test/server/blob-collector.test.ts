import { expect, onTestFinished, test, vi } from "vitest";
import { startBlobCollector } from "../../src/server/blob-collector.ts";
import type { Services } from "../../src/server/services.ts";

const HOUR_MS = 3_600_000;

test("only a leader removes blobs, only old and unreferenced ones, and a failed round is not the last", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const ages = new Map(Object.entries({ stale: 25 * HOUR_MS, referenced: 25 * HOUR_MS, young: 23 * HOUR_MS }));
  const listed = (hash: string) => ({ hash, bytes: 1, ageMs: ages.get(hash) });
  const blobs = {
    async *list() {
      yield [...ages.keys()].map(listed);
    },
    stat: async (hash: string) => listed(hash),
    remove: async (hash: string) => ages.delete(hash),
  };
  const unreferencedBlobs = vi.fn(async (hashes: string[]) => hashes.filter((hash) => hash !== "referenced"));
  unreferencedBlobs.mockRejectedValueOnce(new Error("away"));
  const role = { role: "standby" };
  const log = { info: vi.fn(), warn: vi.fn() };
  const services = { blobs, store: { unreferencedBlobs }, leadership: { current: () => role }, log };
  const stop = startBlobCollector(services as unknown as Services);

  await vi.advanceTimersByTimeAsync(2 * HOUR_MS);
  expect(unreferencedBlobs).not.toHaveBeenCalled();
  role.role = "leader";
  await vi.advanceTimersByTimeAsync(2 * HOUR_MS);
  expect(log.warn).toHaveBeenCalledOnce();
  expect([...ages.keys()]).toEqual(["referenced", "young"]);
  stop();
  expect(vi.getTimerCount()).toBe(0);
});

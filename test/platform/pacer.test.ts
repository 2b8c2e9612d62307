import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Pacer } from "../../src/platform/pacer.ts";

/** One user does steps of a millisecond without end. Time passes only by those, or when nobody can run. */
async function stepsInTenSeconds(isOtherAbout: boolean) {
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  let [nowMs, steps, mostPassed] = [0, 0, 0];
  const pacer = new Pacer(() => nowMs);
  const work = async () => {
    for (; nowMs < 10_000; steps++) {
      await pacer.turn("heavy");
      nowMs += 1;
    }
  };
  for (let n = 0; n < 50; n++) void work();
  for (let round = 0; nowMs < 10_000; round++) {
    const [beforeMs, before] = [nowMs, steps];
    if (isOtherAbout && round % 100 === 0) await pacer.turn("quiet");
    mostPassed = Math.max(mostPassed, steps - before);
    await setImmediate();
    if (nowMs === beforeMs) nowMs += 1;
    vi.advanceTimersByTime(nowMs - beforeMs);
  }
  return { steps, mostPassed };
}

test("a user who is alone has the whole event loop", async () => {
  expect((await stepsInTenSeconds(false)).steps).toBeGreaterThan(9_900);
});

test("beside another, a user has about a third, and the other does not wait behind their line", async () => {
  const { steps, mostPassed } = await stepsInTenSeconds(true);
  expect(steps).toBeGreaterThan(3_000);
  expect(steps).toBeLessThan(4_000);
  expect(mostPassed).toBeLessThanOrEqual(2);
});

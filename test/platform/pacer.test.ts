import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Pacer } from "../../src/platform/fairness/pacer.ts";

/** One user does steps of a millisecond without end. Time passes only by those, or when nobody can run. */
async function stepsInTenSeconds(isOtherAbout: boolean, cpuMsPerStep = 1) {
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  let [nowMs, steps, mostPassed] = [0, 0, 0];
  const pacer = new Pacer(
    () => nowMs,
    () => steps * cpuMsPerStep,
  );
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

test("beside another, a user has about half, and the other does not wait behind their queue", async () => {
  const { steps, mostPassed } = await stepsInTenSeconds(true);
  expect(steps).toBeGreaterThan(4_500);
  expect(steps).toBeLessThan(5_500);
  expect(mostPassed).toBeLessThanOrEqual(2);
});

/** One user floods. Another asks for a sixth of the time, and at first for `backlog` steps more. */
async function floodBesideSteadyUser({ backlog = 0, asideMs = 0 } = {}) {
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  let nowMs = 0;
  const [steps, pacer] = [
    { heavy: 0, steady: 0 },
    new Pacer(
      () => nowMs,
      () => nowMs,
    ),
  ];
  const step = async (user: keyof typeof steps) => {
    await pacer.turn(user);
    steps[user]++;
    nowMs += 1;
    if (user === "heavy") pacer.chargeAside(user, asideMs);
  };
  const flood = async () => {
    while (nowMs < 10_000) await step("heavy");
  };
  for (let n = 0; n < 50; n++) void flood();
  let [asked, mostBehind] = [0, 0];
  while (nowMs < 10_000) {
    const beforeMs = nowMs;
    for (; asked < backlog + nowMs / 6; asked++) void step("steady");
    await setImmediate();
    if (nowMs === beforeMs) nowMs += 1;
    vi.advanceTimersByTime(nowMs - beforeMs);
    mostBehind = Math.max(mostBehind, asked - steps.steady);
  }
  return { floodSteps: steps.heavy, mostBehind, behindAtEnd: asked - steps.steady };
}

test("a flood yields to a steady user, who is never held back", async () => {
  const { floodSteps, mostBehind } = await floodBesideSteadyUser();
  expect(mostBehind).toBeLessThanOrEqual(2);
  expect(floodSteps).toBeGreaterThan(800);
  expect(floodSteps).toBeLessThan(1_500);
});

test("a steady user who has fallen behind catches up beside a flood", async () => {
  expect((await floodBesideSteadyUser({ backlog: 300 })).behindAtEnd).toBeLessThanOrEqual(2);
});

test("work on other threads comes out of the same share", async () => {
  expect((await floodBesideSteadyUser({ asideMs: 3 })).floodSteps).toBeLessThan(1_500 / 4);
});

test("time for which the machine ran something else is not held against a user", async () => {
  expect((await stepsInTenSeconds(true, 0.25)).steps).toBeGreaterThan(9_500);
});

import { afterAll, beforeAll, expect, test } from "vitest";
import { describeFailure } from "../../sim/campaign.ts";
import { SCENARIO_NAMES } from "../../sim/scenarios/all.ts";
import { Simulator } from "../../sim/simulator.ts";

let simulator: Simulator;

beforeAll(async () => {
  simulator = await Simulator.build();
});
afterAll(() => simulator.close());

test.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 10])("seed %i keeps every promise", async (seed) => {
  const { failure } = await simulator.seed(seed, true);
  expect(failure && describeFailure(`seed ${seed}`, failure)).toBeNull();
});

test("a seed gives the same history byte for byte, on a fresh thread or a used one", async () => {
  const digests = new Set();
  for (const seed of [3, 4, 5]) {
    const [first, second] = await Promise.all([simulator.seed(seed, true), simulator.seed(seed, true)]);
    expect(first.trace!.lines.length).toBeGreaterThan(100);
    expect(second).toEqual(first);
    digests.add(first.trace!.digest);
  }
  expect(digests.size).toBe(3);
});

test.each(SCENARIO_NAMES)("the scenario %s", async (name) => {
  const failure = await simulator.scenario(name);
  expect(failure && describeFailure(name, failure)).toBeNull();
});

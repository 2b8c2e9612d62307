import { afterAll, beforeAll, expect, test } from "vitest";
import { describeFailure, runCampaign } from "../../sim/campaign.ts";
import { SCENARIO_NAMES } from "../../sim/scenarios/all.ts";
import { Simulator } from "../../sim/simulator.ts";

let simulator: Simulator;

beforeAll(async () => {
  simulator = await Simulator.build();
});
afterAll(() => simulator.close());

test("200 fixed seeds keep every promise, and reach every rare situation", { timeout: 900_000 }, async () => {
  const scope = { from: 1, seeds: 200, minutes: Number.POSITIVE_INFINITY, workers: 1, mostFailures: 3 };
  const campaign = await runCampaign(simulator, scope);
  expect(campaign.failed.map(({ seed, failure }) => describeFailure(`seed ${seed}`, failure!)).join("\n\n")).toBe("");
  expect(campaign.seeds).toBe(200);
  expect(campaign.medianInputs).toBeGreaterThanOrEqual(1000);
  expect(campaign.neverReached).toEqual([]);
});

test("a seed gives the same history byte for byte, on a fresh thread or a used one", async () => {
  const digests = new Set();
  for (const seed of [3, 4, 5]) {
    const [first, second] = await Promise.all([simulator.seed(seed, true), simulator.seed(seed, true)]);
    expect(first.trace!.lines.length).toBeGreaterThan(1000);
    expect(second).toEqual(first);
    digests.add(first.trace!.digest);
  }
  expect(digests.size).toBe(3);
});

test.each(SCENARIO_NAMES)("the scenario %s", async (name) => {
  const failure = await simulator.scenario(name);
  expect(failure && describeFailure(name, failure)).toBeNull();
});

import { expect, onTestFinished, test } from "vitest";
import { describeFailure, runCampaign } from "../../sim/campaign.ts";
import { Simulator } from "../../sim/simulator.ts";

test("200 fixed seeds keep every promise, and reach every rare situation", { timeout: 1_500_000 }, async () => {
  const simulator = await Simulator.build();
  onTestFinished(() => simulator.close());
  const scope = { from: 1, seeds: 200, minutes: Number.POSITIVE_INFINITY, workers: 1, mostFailures: 3 };
  const campaign = await runCampaign(simulator, scope);
  expect(campaign.failed.map(({ seed, failure }) => describeFailure(`seed ${seed}`, failure!)).join("\n\n")).toBe("");
  expect(campaign.seeds).toBe(200);
  expect(campaign.medianInputs).toBeGreaterThanOrEqual(1000);
  expect(campaign.neverReached).toEqual([]);
});

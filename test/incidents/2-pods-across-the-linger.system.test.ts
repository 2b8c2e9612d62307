import { describe, expect, test } from "vitest";
import { needsKubernetes } from "../kube/control-plane.ts";
import { useRig } from "../kube/rig.ts";
import { range } from "../support/stories.ts";
import { untilInstant } from "../support/until.ts";

/**
 * YUNIKORN-3218, with pods: each application's second pod is aimed a little before or after the instant at which the
 * application completes. It takes a moment to reach the server, so more are aimed before.
 */
const LINGER_MS = 3000;
const OFFSETS_MS = [-2900, -1000, -300, ...range(-20, 4).map((step) => step * 4), 100, 500];

describe.runIf(needsKubernetes())("incident 2", () => {
  const rig = useRig({ appLinger: `${LINGER_MS}ms` });

  async function twoSteps(offsetMs: number, index: number): Promise<number> {
    const labels = { applicationId: `flow-${index}` };
    const [one, two] = [`one-${index}`, `two-${index}`];
    await rig.addPod(one, { labels });
    await rig.bound(one);
    await rig.setStatus(one, { phase: "Succeeded" });
    const completionMs = Date.parse((await rig.job(one, "succeeded")).endedAt!) + LINGER_MS;

    await untilInstant(completionMs + offsetMs);
    await rig.addPod(two, { labels });
    expect(await rig.bound(two)).toBe("k1");
    const { submittedAt, appGeneration } = await rig.job(two);
    expect(appGeneration).toBe(Date.parse(submittedAt) < completionMs ? 1 : 2);

    // The first generation's timer has had its moment, and must have left this pod's application alone.
    await untilInstant(completionMs + 500);
    const live = (await rig.admin.apps()).filter(({ id }) => id === labels.applicationId);
    expect(live).toMatchObject([{ generation: appGeneration, state: "running" }]);
    return appGeneration!;
  }

  test("pods that reuse an application's id are all bound", async () => {
    await rig.addNode("k1", { cpu: OFFSETS_MS.length });
    expect(new Set(await Promise.all(OFFSETS_MS.map(twoSteps)))).toEqual(new Set([1, 2]));
  });
});

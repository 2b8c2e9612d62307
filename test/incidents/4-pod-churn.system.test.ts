import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { needsKubernetes } from "../kube/control-plane.ts";
import { inParallel, watchPods } from "../kube/pod-watch.ts";
import { useRig } from "../kube/rig.ts";
import { range } from "../support/stories.ts";

/**
 * YUNIKORN-3421: deleting a pod just as it was first scheduled, before its application was accepted, or during recovery
 * froze all scheduling. Here pods are deleted at once, after a moment, or only once they are bound, so that a stall
 * would stop the churn itself.
 */
const PODS = 5000;
const NODES = range(1, 4).map((number) => `k${number}`);
const PODS_PER_NODE = 8;
const AT_ONCE = 96;
const labels = { applicationId: "churn" };

describe.runIf(needsKubernetes())("incident 4", () => {
  const rig = useRig({ appLinger: "50ms" });

  test("pods that come and go, with kills in between, never stall scheduling or overbook a node", async () => {
    await Promise.all(NODES.map((name) => rig.addNode(name, { cpu: PODS_PER_NODE })));
    const tenants = new Map(NODES.map((name) => [name, new Set<string>()]));
    const onBinding = new Map<string, () => void>();
    let fullest = 0;
    const watch = await watchPods(rig.plane, ({ type, object: { metadata, spec } }) => {
      const here = tenants.get(spec.nodeName ?? "");
      here?.[type === "DELETED" ? "delete" : "add"](metadata.uid);
      fullest = Math.max(fullest, here?.size ?? 0);
      if (here && type !== "DELETED") onBinding.get(metadata.name)?.();
      return metadata.name === "last";
    });
    const addAndAwait = async (name: string) => {
      const bound = new Promise<void>((resolve) => onBinding.set(name, resolve));
      await rig.addPod(name, { labels });
      await bound;
    };

    const victims = [rig.bridge, rig.cluster.server, rig.bridge, rig.cluster.server];
    let kills = Promise.resolve();
    await inParallel(PODS, AT_ONCE, async (index) => {
      const victim = index % 1000 === 999 ? victims.pop() : undefined;
      if (victim) kills = kills.then(() => victim.restart());
      const name = `pod-${index}`;
      const awaitsBinding = index % 10 === 0;
      await (awaitsBinding ? addAndAwait(name) : rig.addPod(name, { labels }));
      if (index % 3 > 0) await sleep(randomInt(200));
      await rig.removePod(name);
    });
    await kills;

    // All the room has come back, and no more than that.
    await Promise.all(range(1, NODES.length * PODS_PER_NODE).map((number) => addAndAwait(`filler-${number}`)));
    await rig.addPod("last", { labels });
    expect(await rig.verdict("last")).toContain("CPU");
    await watch.done;
    expect(fullest).toBe(PODS_PER_NODE);
    expect((await rig.admin.audit()).checked.attempts).toBeGreaterThan(PODS / 10);
  });
});

import { expect, test } from "vitest";
import { attemptsOf, outcome, submit } from "../../support/stories.ts";
import { until } from "../../support/until.ts";
import type { Rig } from "../rig.ts";

const JOBS = "berth-jobs";
const container = { image: "example.invalid/tool" };

const ended = (terminated: object) => ({ containerStatuses: [{ name: "task", state: { terminated } }] });
const waiting = { reason: "ImagePullBackOff", message: "no such image" };

/** What a kubelet would say, and what that makes of the attempt. */
const ENDINGS: [status: object, attempt: object][] = [
  [
    { phase: "Succeeded", ...ended({ exitCode: 0 }) },
    { state: "succeeded", missing: [{ state: "dropped", cause: expect.stringContaining("did not give it") }] },
  ],
  [{ phase: "Failed", ...ended({ exitCode: 137, reason: "OOMKilled" }) }, { reason: "memory" }],
  [{ phase: "Failed", reason: "DeadlineExceeded", ...ended({ exitCode: 0 }) }, { reason: "timeout" }],
  [
    { phase: "Failed", reason: "Evicted", message: "disk pressure" },
    { state: "lost", message: "Evicted: disk pressure" },
  ],
  [{ containerStatuses: [{ name: "task", state: { waiting } }] }, { reason: "unstartable", message: "no such image" }],
];

export function jobs(rig: Rig): void {
  const podOf = (job: number) =>
    until(async () => (await rig.pods(JOBS)).find(({ metadata }) => metadata.annotations?.["berth/job"] === `${job}`));
  const allGone = () => until(async () => (await rig.pods(JOBS)).every(({ metadata }) => metadata.deletionTimestamp));

  test("have what the job asked for and no token, and are deleted if cancelled before they start", async () => {
    await rig.addNode("k1", { allocatable: { "nvidia.com/gpu": "1" } });
    const asked = { cpus: 0.5, memory: 2 ** 26, gpus: 1, timeLimitMs: 90_500, env: { PRICE: "$(HOME)" } };
    const job = await submit(rig.admin, { container, command: ["echo", "{}"], items: ["$$ $(PRICE)"], ...asked });
    const { metadata, spec } = await podOf(job);
    expect(spec).toMatchObject({ nodeName: "k1", restartPolicy: "Never", activeDeadlineSeconds: 91 });
    expect(spec.volumes).toBeUndefined();
    const limits = { memory: `${2 ** 26}`, "nvidia.com/gpu": "1" };
    expect(spec.containers).toMatchObject([
      { args: ["echo", "$$$$ $$(PRICE)"], resources: { limits, requests: { cpu: "500m" } } },
    ]);
    expect(spec.containers[0].env).toContainEqual({ name: "PRICE", value: "$$(HOME)" });

    await rig.admin.cancel(job);
    await allGone();
    expect((await rig.cluster.node("k1"))?.used).toMatchObject({ cpus: 0.5, gpus: 1, pods: 1 });
    await rig.removePod(metadata.name, JOBS);
    expect(await outcome(rig.admin, job)).toBe("cancelled");
  });

  test("end as their pods do, also while the bridge is away", async () => {
    await rig.addNode("k1", { cpu: ENDINGS.length });
    const jobs = await Promise.all(ENDINGS.map(() => submit(rig.admin, { container, atMostOnce: true })));
    const pods = await Promise.all(jobs.map(podOf));
    await rig.bridge.kill();
    await Promise.all(ENDINGS.map(([status], index) => rig.setStatus(pods[index].metadata.name, status, JOBS)));
    await rig.bridge.start();
    await Promise.all(jobs.map((job) => outcome(rig.admin, job)));
    expect(await Promise.all(jobs.map((job) => attemptsOf(rig.admin, job)))).toMatchObject(
      ENDINGS.map(([, attempt]) => [attempt]),
    );
    await allGone();
    // The one whose image cannot be had is still there.
    expect((await rig.cluster.node("k1"))?.used.cpus).toBe(1);
  });

  test("fail with the cause if Kubernetes refuses the pod", async () => {
    await rig.addNode("k1", { allocatable: { "hugepages-2Mi": "1Gi" } });
    const job = await submit(rig.admin, { container, resources: { "hugepages-2Mi": 3 } });
    expect(await outcome(rig.admin, job)).toBe("failed");
    expect(await attemptsOf(rig.admin, job)).toMatchObject([
      { reason: "unstartable", message: expect.stringMatching(/refused.*hugepages/) },
    ]);
  });

  test("of an earlier incarnation of the cluster are deleted, and a look-alike elsewhere is left alone", async () => {
    await rig.addNode("k1");
    const plan = { labels: { "app.kubernetes.io/managed-by": "berth" }, spec: { nodeName: "k1" } };
    await rig.addPod("berth-0123456789-1", plan);
    await rig.addPod("berth-0123456789-1", { ...plan, namespace: JOBS });
    await allGone();
    expect((await rig.pod("berth-0123456789-1")).metadata.deletionTimestamp).toBeUndefined();
  });
}

import { expect, test } from "vitest";
import { attemptsOf, expectClearError } from "../../support/stories.ts";
import { until } from "../../support/until.ts";
import { YUNIKORN } from "../objects.ts";
import type { Rig } from "../rig.ts";

function member(app: string, minMember: number) {
  const groups = JSON.stringify([{ name: "workers", minMember, minResource: { cpu: "1" } }]);
  const annotations = { [`${YUNIKORN}/task-groups`]: groups, [`${YUNIKORN}/task-group-name`]: "workers" };
  return { labels: { applicationId: app }, annotations };
}

export function pods(rig: Rig): void {
  test("are bound, wait with a reason, and end as Kubernetes says", async () => {
    await rig.addNode("k1", { cpu: 2 });
    await rig.addPod("theirs", { spec: { schedulerName: "other", nodeName: "k1" } });
    await rig.addPod("ignored", { spec: { schedulerName: "other" } });
    await rig.addPod("first", { spec: { activeDeadlineSeconds: 600 } });
    expect(await rig.bound("first")).toBe("k1");
    await rig.setStatus("first", { phase: "Running" });
    const first = await rig.job("first", "running");
    expect(first).toMatchObject({ kind: "pod", user: "nobody", app: "yunikorn-default-autogen", timeLimitMs: 600_000 });

    const { metadata } = await rig.addPod("second");
    const reason = await rig.verdict("second");
    expect(reason).toContain("CPU");
    const events = `/api/v1/namespaces/default/events?fieldSelector=involvedObject.uid=${metadata.uid}`;
    await until(async () => (await rig.plane.call("GET", events)).items.length > 0);
    const selected = await rig.cluster.berth("cancel", "--state", "pending");
    expect(selected.stdout + selected.stderr).toContain("nothing was cancelled");
    const commands = [["nodes"], ["ps"], ["why", "default/second"], ["show", `${first.id}`], ["logs", `${first.id}`]];
    const [nodes, ps, why, show, logs] = await Promise.all(commands.map((args) => rig.cluster.berth(...args)));
    expect(nodes!.stdout).toMatch(/k1 +ready .* 2\/2/);
    expect(ps!.stdout).toMatch(/default\/second +nobody/);
    expect(why!.stdout).toContain(reason);
    expect(show!.stdout).not.toContain("scratch");
    expect(logs!.stderr).toMatch(/^[^\n]*kubectl logs[^\n]*\n$/);
    expect((await rig.plane.call("GET", events)).items).toMatchObject([
      { reason: "FailedScheduling", message: reason },
    ]);

    const containerStatuses = [{ name: "main", state: { terminated: { exitCode: 7 } } }];
    await rig.setStatus("first", { phase: "Failed", containerStatuses });
    expect(await rig.bound("second")).toBe("k1");
    expect(await attemptsOf(rig.admin, first.id)).toMatchObject([{ state: "failed", exitCode: 7, node: "k1" }]);
    expect((await rig.pod("ignored")).spec.nodeName).toBeUndefined();
  });

  test("are known by uid, so one that replaces its namesake is another", async () => {
    await rig.addNode("k1", { cpu: 1 });
    await rig.addPod("same");
    await rig.bound("same");
    const { id } = await rig.job("same");
    await rig.removePod("same");
    await rig.addPod("same");
    await rig.bound("same");
    expect([(await rig.admin.job(id)).state, (await rig.job("same")).id]).toEqual(["cancelled", id + 1]);
  });

  test("go in the order of their priority classes", async () => {
    await rig.plane.create({
      apiVersion: "scheduling.k8s.io/v1",
      kind: "PriorityClass",
      metadata: { name: "urgent" },
      value: 1000,
    });
    await rig.addPod("early");
    await rig.addPod("urgent", { spec: { priorityClassName: "urgent" } });
    expect((await rig.job("urgent")).priority).toBe(1000);
    await rig.addNode("k1", { cpu: 1 });
    expect(await rig.bound("urgent")).toBe("k1");
    expect((await rig.job("early")).startedAt).toBeNull();
  });

  test("with annotations that cannot be used wait, and keep no other waiting", async () => {
    await rig.addNode("k1");
    const odd = [
      ["app-id", "x".repeat(5000), "cannot use its app"],
      ["queue", "new\nline", "cannot use its queue"],
      ["user.info", '{"user": "two words"}', "cannot use its user"],
      ["task-groups", "[{", "is not JSON"],
      ["task-groups", '[{"name": "a", "minMember": 1, "minResource": {}, "tolerations": 3}]', "malformed"],
    ];
    const asked = odd.map(async ([key, value, words], index) => {
      await rig.addPod(`odd-${index}`, { annotations: { [`${YUNIKORN}/${key}`]: value! } });
      expect(await rig.verdict(`odd-${index}`)).toContain(words);
    });
    await Promise.all(asked);
    await rig.addPod("plain");
    expect(await rig.bound("plain")).toBe("k1");
  });

  test("of a gang wait for resources for all, which are then kept for those that come later", async () => {
    await rig.addNode("k1", { cpu: 2 });
    await rig.addPod("driver", member("spark", 3));
    expect(await rig.verdict("driver")).toContain("3 pods");
    await rig.addNode("k2", { cpu: 1 });
    await rig.bound("driver");
    await rig.addPod("outsider");
    expect(await rig.verdict("outsider")).toContain("CPU");
    for (const name of ["executor-1", "executor-2"]) await rig.addPod(name, member("spark", 3));
    await Promise.all(["executor-1", "executor-2"].map((name) => rig.bound(name)));
    expect(await rig.pods("default")).toHaveLength(4);
  });

  test("the command names what is wrong with its token or its kubeconfig", async () => {
    const { server, tokenFile, kubeconfig } = rig.bridge.options;
    const { sandbox } = rig.cluster;
    const kube = (token = tokenFile!, config = kubeconfig!) =>
      sandbox.run(["kube", "--server", server!, "--token-file", token, "--kubeconfig", config]);
    const foreign = sandbox.write("foreign.token", `berth.bridge.${"a".repeat(43)}.${"b".repeat(43)}`);
    const [join, unknown, missing] = await Promise.all([
      kube(sandbox.write("join", rig.cluster.server.token("join"))),
      kube(foreign),
      kube(tokenFile, "absent"),
    ]);
    expectClearError(join, 2, /holds a join token; berth kube needs bridge\.token/);
    expectClearError(unknown, 1, /does not know the token/);
    expectClearError(missing, 2, /cannot read the kubeconfig absent/);
  });
}

import { afterAll, afterEach, beforeAll, expect } from "vitest";
import type { Berth, JobView } from "../../src/client/index.ts";
import { type ClusterPlan, TestCluster } from "../support/cluster.ts";
import type { Relay } from "../support/relay.ts";
import { expectIdle, nodeReaches } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { TestBridge } from "./bridge.ts";
import { ControlPlane } from "./control-plane.ts";
import { type NodePlan, node, type PodPlan, pod, podPath } from "./objects.ts";

/** Kubernetes, a Berth cluster, and the bridge between them. The tests play the kubelets. */
export class Rig {
  plane!: ControlPlane;
  cluster!: TestCluster;
  bridge!: TestBridge;
  /** The bridge's way to the API server. */
  link!: Relay;

  get admin(): Berth {
    return this.cluster.admin;
  }

  async start(plan: ClusterPlan): Promise<void> {
    this.plane = new ControlPlane();
    this.cluster = new TestCluster();
    await Promise.all([this.plane.start(), this.cluster.start(plan)]);
    this.link = await this.cluster.relay(this.plane.port);
    this.bridge = new TestBridge(this.cluster, await this.plane.bridgeKubeconfig(this.link.port));
    await this.bridge.start();
    await until(() => this.bridge.connections > 0 || !this.bridge.running, { what: "the bridge to connect" });
    expect(this.bridge.running, this.bridge.log()).toBe(true);
  }

  async addNode(name: string, plan?: NodePlan): Promise<void> {
    await this.plane.create(node(name, plan));
    await nodeReaches(this.cluster, name, "ready");
  }

  addPod(name: string, plan?: PodPlan) {
    return this.plane.create(pod(name, plan));
  }

  pod(name: string, namespace?: string) {
    return this.plane.call("GET", podPath(name, namespace));
  }

  async pods(namespace?: string) {
    return (await this.plane.call("GET", namespace ? `/api/v1/namespaces/${namespace}/pods` : "/api/v1/pods")).items;
  }

  setStatus(name: string, status: object, namespace?: string) {
    return this.plane.call("PATCH", `${podPath(name, namespace)}/status`, { status });
  }

  removePod(name: string, namespace?: string) {
    return this.plane.remove(podPath(name, namespace));
  }

  /** Waits for its binding, and returns the node. */
  bound(name: string, namespace?: string): Promise<string> {
    return until(async () => (await this.pod(name, namespace)).spec.nodeName, { what: `${name} to be bound` });
  }

  /** Waits until it is bound, and returns null, or until its condition says why it is not. */
  async verdict(name: string, namespace?: string): Promise<string | null> {
    const decided = async () =>
      (await this.pod(name, namespace)).status.conditions?.find(({ type }) => type === "PodScheduled");
    const { status, message } = await until(decided, { what: `a verdict on ${name}` });
    return status === "True" ? null : message;
  }

  /** The newest job of a pod by that name, once it is in that state. */
  job(name: string, state?: string, namespace = "default"): Promise<JobView> {
    const found = async () => {
      const jobs = await this.admin.jobs({ name: `${namespace}/${name}` });
      const newest = jobs.toSorted((a, b) => b.id - a.id)[0];
      return (state ?? newest?.state) === newest?.state && newest;
    };
    return until(found, { what: `${name} to have a job that is ${state ?? "known"}` });
  }

  /** Deletes every pod, sees that nothing stays booked, and deletes every node. */
  async clear(): Promise<void> {
    const namespaces = new Set<string>((await this.pods()).map(({ metadata }) => metadata.namespace));
    await Promise.all([...namespaces].map((name) => this.plane.remove(`/api/v1/namespaces/${name}/pods`)));
    await until(async () => (await this.admin.jobs({ live: true })).length === 0, { what: "every job to end" });
    await until(() => expectIdle(this.cluster).then(() => true), { what: "usage to return to zero" });
    await this.plane.remove("/api/v1/nodes");
    await until(async () => (await this.admin.nodes()).length === 0, { what: "every node to go" });
  }
}

/** One rig for the enclosing suite. After each test nothing may be left booked, and at the end the audit must pass. */
export function useRig(plan: ClusterPlan = {}): Rig {
  const rig = new Rig();
  beforeAll(() => rig.start(plan));
  afterEach(async ({ task }) => {
    if (task.result?.state === "fail")
      console.error(`${rig.cluster.logs()}\n--- bridge\n${rig.bridge.log().slice(-3000)}`);
    await rig.clear();
  });
  afterAll(async () => {
    try {
      expect((await rig.admin.audit()).violations).toEqual([]);
      expect(rig.cluster.servers.map((server) => server.log()).join("")).not.toMatch(/bug|malformed/);
    } finally {
      await Promise.all([rig.cluster.destroy(), rig.plane.destroy()]);
    }
  });
  return rig;
}

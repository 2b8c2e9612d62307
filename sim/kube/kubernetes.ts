import type { V1Node, V1ObjectMeta, V1Pod, V1PodStatus } from "@kubernetes/client-node";
import type { KubeNodePlan } from "../engine/plan.ts";
import type { Simulation } from "../engine/simulation.ts";
import { behaviourIn } from "../nodes/task.ts";
import { nodeObject, type PodNeeds, type PodPlan, podObject } from "./objects.ts";
import type { Watch } from "./watch.ts";

/** A pod as it really is. Its object is replaced at each change, since watchers keep the ones that they were shown. */
export interface Pod {
  readonly uid: string;
  readonly name: string;
  readonly plan: PodNeeds & Partial<PodPlan>;
  /** Of one that the bridge made for a Berth job. */
  readonly attempt?: number;
  object: V1Pod;
  node: string | undefined;
  phase: "Pending" | "Running" | "Succeeded" | "Failed";
  deleted: boolean;
  /** When a bridge was first shown it on its node. */
  shownAtMs?: number;
}

export interface KubeNode {
  readonly plan: KubeNodePlan;
  readonly object: V1Node;
  /** When a bridge was first shown it as it now is. */
  shownAtMs?: number;
}

export function occupiesNode({ node, phase, deleted }: Pod): boolean {
  return node !== undefined && !deleted && (phase === "Pending" || phase === "Running");
}

/** The API server's objects, and the kubelets that run them. Like the real one, it does not check that a binding fits. */
export class Kubernetes {
  /** Those that exist, by name. A name may be used again. */
  readonly pods = new Map<string, Pod>();
  /** All that there have been. */
  readonly byUid = new Map<string, Pod>();
  readonly nodes = new Map<string, KubeNode>();
  readonly watches = { pods: new Set<Watch<V1Pod>>(), nodes: new Set<Watch<V1Node>>() };
  awayUntilMs = 0;
  requestsOpen = 0;
  private version = 0;

  constructor(
    private readonly world: Simulation,
    nodes: KubeNodePlan[],
  ) {
    for (const plan of nodes) this.putNode(plan, false);
  }

  putNode(plan: KubeNodePlan, cordoned: boolean): void {
    const object = nodeObject(plan, cordoned);
    this.nodes.set(plan.name, { plan, object });
    this.world.note("kube", `has the node ${plan.name}${cordoned ? ", cordoned" : ""}`);
    for (const watch of this.watches.nodes) watch.notify(object, "changed");
  }

  removeNode({ plan: { name }, object }: KubeNode): void {
    this.nodes.delete(name);
    this.world.note("kube", `loses the node ${name}`);
    for (const watch of this.watches.nodes) watch.notify(object, "deleted");
    for (const pod of [...this.pods.values()]) if (pod.node === name) this.remove(pod);
  }

  submit(plan: PodPlan): void {
    if (!this.pods.has(plan.name)) this.create(podObject(plan), plan);
  }

  create(object: V1Pod, plan: Pod["plan"], attempt?: number): Pod {
    const [uid, name] = [`u${this.byUid.size + 1}`, object.metadata?.name ?? ""];
    const pod: Pod = { uid, name, plan, attempt, object, node: undefined, phase: "Pending", deleted: false };
    this.pods.set(name, pod);
    this.byUid.set(uid, pod);
    this.world.note("kube", () => `makes pod ${uid} as ${name}: ${JSON.stringify({ ...plan, behaviour: undefined })}`);
    if (object.spec?.nodeName) this.assign(pod, object.spec.nodeName);
    this.change(pod, { uid, creationTimestamp: this.stamp() });
    return pod;
  }

  bind(pod: Pod, nodeName: string): void {
    pod.object = { ...pod.object, spec: { containers: [], ...pod.object.spec, nodeName } };
    this.assign(pod, nodeName);
    this.change(pod);
  }

  /** A pod that occupies a node stays until its kubelet has stopped it. */
  delete(pod: Pod): void {
    const { clock, random } = this.world;
    if (!occupiesNode(pod)) this.remove(pod);
    else if (!pod.object.metadata?.deletionTimestamp) {
      this.world.note("kube", () => `begins to delete pod ${pod.uid}`);
      this.change(pod, { deletionTimestamp: this.stamp(30_000), deletionGracePeriodSeconds: 30 });
      clock.after(random.gap(100), null, () => {
        if (random.chance(0.5)) this.end(pod, 143);
        this.remove(pod);
      });
    }
  }

  end(pod: Pod, exitCode: number, reason?: string): void {
    if (!occupiesNode(pod)) return;
    const state = { terminated: { exitCode, finishedAt: this.stamp() } };
    const containerStatuses = [{ name: "main", image: "", imageID: "", ready: false, restartCount: 0, state }];
    pod.phase = exitCode === 0 ? "Succeeded" : "Failed";
    this.world.note("kube", () => `pod ${pod.uid} exits with ${exitCode}`);
    this.change(pod, {}, { reason, containerStatuses });
  }

  change(pod: Pod, metadata: V1ObjectMeta = {}, status: V1PodStatus = {}): void {
    const { object, phase } = pod;
    pod.object = {
      spec: object.spec,
      metadata: { ...object.metadata, ...metadata, resourceVersion: `${++this.version}` },
      status: { ...object.status, ...status, phase },
    };
    for (const watch of this.watches.pods) watch.notify(pod.object, "changed");
  }

  private stamp(laterMs = 0): Date {
    return new Date(this.world.plan.beginningMs + this.world.clock.nowMs + laterMs);
  }

  private remove(pod: Pod): void {
    if (pod.deleted) return;
    pod.deleted = true;
    this.pods.delete(pod.name);
    this.world.note("kube", () => `pod ${pod.uid} is gone`);
    for (const watch of this.watches.pods) watch.notify(pod.object, "deleted");
  }

  private assign(pod: Pod, node: string): void {
    const { clock, random } = this.world;
    pod.node = node;
    this.world.note("kube", () => `pod ${pod.uid} is bound to ${node}`);
    clock.after(random.int(1, 50), null, () => (this.nodes.has(node) ? this.start(pod) : this.remove(pod)));
  }

  private start(pod: Pod): void {
    const { clock, random } = this.world;
    const { containers, activeDeadlineSeconds } = pod.object.spec ?? {};
    const { runMs, fails } = behaviourIn(containers?.[0]?.args ?? []);
    if (!occupiesNode(pod)) return;
    pod.phase = "Running";
    this.change(pod, {}, { startTime: this.stamp() });
    clock.after(runMs * (0.5 + random.next()), null, () => this.end(pod, random.chance(fails) ? 1 : 0));
    if (activeDeadlineSeconds)
      clock.after(1000 * activeDeadlineSeconds, null, () => this.end(pod, 143, "DeadlineExceeded"));
  }
}

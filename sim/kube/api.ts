import type { V1Node, V1Pod } from "@kubernetes/client-node";
import type { Answer, Kind, Kinds, KubeApi, PodRef, Watcher } from "../../src/kube/host/host.ts";
import type { Cancel } from "../../src/model/base/host.ts";
import type { Process } from "../engine/machine.ts";
import type { Simulation } from "../engine/simulation.ts";
import type { Kubernetes, Pod } from "./kubernetes.ts";
import { NAMESPACE } from "./objects.ts";
import { Watch } from "./watch.ts";

export const JOB_NAMESPACE = "berth-jobs";

const NAMESPACES = ["kube-system", NAMESPACE, JOB_NAMESPACE].map((name) => ({ metadata: { name, uid: name } }));

const DONE = { status: 200, message: "" };
const NO_ANSWER = { status: 0, message: "no answer" };
const FORBIDDEN = { status: 403, message: "an admission rule forbids it" };
const NOT_FOUND = { status: 404, message: "not found" };
const CONFLICT = { status: 409, message: "conflict" };
const OVER_BUDGET = { status: 429, message: "a disruption budget forbids it" };

type CallFault = "is lost" | "loses its answer" | "lands late" | "is refused";

export interface KubeObserver {
  /** The bridge put a pod on a node, by binding or making it. */
  bound?(pod: Pod): void;
  /** A request to make a pod of this name arrives, whose sender will not learn what came of it. */
  creationUnconfirmed?(name: string): void;
}

/** One bridge's way to the API server, and all that can go wrong on it. */
export class Api implements KubeApi {
  constructor(
    private readonly world: Simulation<KubeObserver>,
    private readonly kubernetes: Kubernetes,
    private readonly process: Process,
  ) {}

  watch<Watched extends Kind>(kind: Watched, watcher: Watcher<Kinds[Watched]>): Cancel {
    const watch =
      kind === "pods"
        ? this.watchPods(watcher as Watcher<V1Pod>)
        : kind === "nodes"
          ? this.watchNodes(watcher as Watcher<V1Node>)
          : new Watch(this.process, watcher, () => (kind === "namespaces" ? (NAMESPACES as Kinds[Watched][]) : []));
    return () => watch.close();
  }

  get({ name }: Omit<PodRef, "uid">): Promise<Answer & { pod?: V1Pod }> {
    return this.call(`a look at ${name}`, () => {
      const pod = this.kubernetes.pods.get(name)?.object;
      return pod ? { ...DONE, pod } : NOT_FOUND;
    });
  }

  bind(ref: PodRef, node: string): Promise<Answer> {
    const { kubernetes, world } = this;
    const bind = (pod: Pod, fault?: CallFault): Answer => {
      if (pod.node) return CONFLICT;
      if (fault) world.count(fault === "lands late" ? "a binding lands late" : "a binding takes effect unanswered");
      kubernetes.bind(pod, node);
      for (const observer of world.observers) observer.bound?.(pod);
      return DONE;
    };
    return this.callOn(ref, "the binding", bind, FORBIDDEN);
  }

  evict(ref: PodRef): Promise<Answer> {
    const { world } = this;
    return this.callOn(ref, "the eviction", (pod) => {
      const spared = world.faultRates.kubeFails > 0 && world.random.chance(0.4);
      world.count(spared ? "an eviction is refused" : "a pod is evicted");
      if (!spared) this.kubernetes.delete(pod);
      return spared ? OVER_BUDGET : DONE;
    });
  }

  create(object: V1Pod): Promise<Answer> {
    const { kubernetes, world } = this;
    const name = object.metadata?.name ?? "";
    const cpu = object.spec?.containers[0]?.resources?.requests?.cpu ?? "0";
    const milliCpus = Number.parseFloat(cpu) * (cpu.endsWith("m") ? 1 : 1000);
    const create = (fault?: CallFault): Answer => {
      for (const observer of world.observers) if (fault) observer.creationUnconfirmed?.(name);
      if (kubernetes.pods.has(name)) return CONFLICT;
      const pod = kubernetes.create(object, { milliCpus }, Number(name.split("-").at(-1)));
      for (const observer of world.observers) observer.bound?.(pod);
      return DONE;
    };
    return this.call(`the creation of ${name}`, create, FORBIDDEN);
  }

  delete(ref: PodRef): Promise<Answer> {
    return this.callOn(ref, "the deletion", (pod) => {
      this.kubernetes.delete(pod);
      return DONE;
    });
  }

  expire(ref: PodRef, annotations: Record<string, string>): Promise<Answer> {
    const { kubernetes, world } = this;
    return this.callOn(ref, "the expiry", (pod) => {
      kubernetes.change(pod, { annotations: { ...pod.object.metadata?.annotations, ...annotations } });
      world.clock.after(world.random.gap(100), null, () => kubernetes.end(pod, 143, "DeadlineExceeded"));
      return DONE;
    });
  }

  markUnschedulable(ref: PodRef, resourceVersion: string, message: string): Promise<Answer> {
    return this.callOn(ref, "the notice", (pod) => {
      if (pod.object.metadata?.resourceVersion !== resourceVersion) return CONFLICT;
      this.world.note("kube", () => `pod ${pod.uid} is told: ${message}`);
      this.kubernetes.change(pod, {}, { conditions: [{ type: "PodScheduled", status: "False", message }] });
      return DONE;
    });
  }

  private watchPods(watcher: Watcher<V1Pod>): Watch<V1Pod> {
    const { pods, byUid, watches } = this.kubernetes;
    const all = (): V1Pod[] => [...pods.values()].map(({ object }) => object);
    const watch = new Watch(this.process, watcher, all, ({ metadata, spec }) => {
      const pod = byUid.get(metadata?.uid ?? "");
      if (pod && spec?.nodeName) pod.shownAtMs ??= this.world.clock.nowMs;
    });
    watches.pods.add(watch);
    return watch;
  }

  private watchNodes(watcher: Watcher<V1Node>): Watch<V1Node> {
    const { nodes, watches } = this.kubernetes;
    const all = (): V1Node[] => [...nodes.values()].map(({ object }) => object);
    const watch = new Watch(this.process, watcher, all, (object) => {
      const node = nodes.get(object.metadata?.name ?? "");
      if (node?.object === object) node.shownAtMs ??= this.world.clock.nowMs;
    });
    watches.nodes.add(watch);
    return watch;
  }

  private callOn(
    { name, uid }: PodRef,
    what: string,
    operation: (pod: Pod, fault?: CallFault) => Answer,
    refusal?: Answer,
  ): Promise<Answer> {
    const onPod = (fault?: CallFault): Answer => {
      const pod = this.kubernetes.pods.get(name);
      return !pod ? NOT_FOUND : pod.uid === uid ? operation(pod, fault) : CONFLICT;
    };
    return this.call(`${what} of pod ${uid}`, onPod, refusal);
  }

  private faultFor(what: string, refusable: boolean): CallFault | undefined {
    const { clock, random, faultRates } = this.world;
    if (this.kubernetes.awayUntilMs > clock.nowMs) return "is lost";
    if (!random.chance(faultRates.kubeFails)) return undefined;
    const fault = random.oneOf<CallFault>(
      "is lost",
      "loses its answer",
      "lands late",
      refusable ? "is refused" : "is lost",
    );
    this.world.note("kube", `${what} ${fault}`);
    return fault;
  }

  /** What has been sent is carried out even if the bridge has died since. */
  private call(what: string, operation: (fault?: CallFault) => Answer, refusal?: Answer): Promise<Answer> {
    const { kubernetes, world, process } = this;
    const { clock, random } = world;
    const fault = this.faultFor(what, refusal !== undefined);
    return new Promise((resolve) => {
      if (fault) process.after(20, () => resolve((fault === "is refused" && refusal) || NO_ANSWER));
      if (fault === "is lost" || fault === "is refused") return;
      kubernetes.requestsOpen++;
      clock.after(fault === "lands late" ? random.oneOf(60, random.int(30, 1000)) : world.latencyMs(), null, () => {
        const answer = operation(fault);
        kubernetes.requestsOpen--;
        if (!fault) clock.after(world.latencyMs(), process, () => resolve(answer));
      });
    });
  }
}

import { once } from "node:events";
import { WebSocket } from "ws";
import type { PodClaim, PodFacts } from "../../src/model/kube/spec.ts";
import { ANYWHERE, asks, claimOf, NO_NEWS } from "../support/kube-facts.ts";

const ONE_CPU = asks(1);
const NODE = {
  name: "k1",
  capacity: { milliCpus: 2000, pods: 110 },
  labels: { zone: "a" },
  taints: [],
  address: "192.0.2.1",
  version: "v1.34.0",
};

export function pod(uid: string, facts: Partial<PodFacts> = {}, claim: Partial<PodClaim> = {}): PodFacts {
  return {
    ...{ uid, name: uid, node: null, phase: "pending", failure: null, deleting: false, attempt: null },
    resources: ONE_CPU,
    presence: { namespace: "default", labels: { app: uid }, hostPorts: [], repels: [] },
    claim: claimOf({ user: "analyst", app: uid, ...claim }),
    ...facts,
  };
}

/** Two pods that start together, and fill the node. */
export function gang(app: string): PodFacts[] {
  const groups = [{ name: "workers", count: 2, resources: ONE_CPU, constraints: ANYWHERE, apart: false }];
  const claim = { app, group: "workers", gang: { groups, timeoutMs: 600_000, soft: false } };
  return [1, 2].map((member) => pod(`${app}-${member}`, {}, claim));
}

/** Stands in for `berth kube` and a Kubernetes cluster of one node, on which a pod runs as soon as it is bound. */
export class ScriptedBridge {
  readonly pods = new Map<string, PodFacts>();

  private constructor(private readonly socket: WebSocket) {}

  static async connect(url: string, token: string, protocol: number, pods: PodFacts[]): Promise<ScriptedBridge> {
    const socket = new WebSocket(`${url}/v1/bridge`, { headers: { authorization: `Bearer ${token}` } });
    const bridge = new ScriptedBridge(socket);
    for (const each of pods) bridge.pods.set(each.uid, each);
    await once(socket, "message");
    bridge.send({ type: "sync", protocol, bridge: "b1", cluster: "k", jobPresence: null, nodes: [NODE], pods });
    const pings = setInterval(() => bridge.send({ type: "ping", sentAt: 0 }), 500);
    socket.on("close", () => clearInterval(pings)).on("error", () => {});
    socket.on("message", (data) => {
      for (const { type, uid, node } of JSON.parse(String(data)).orders ?? []) {
        if (type === "bind") bridge.change(uid, { node, phase: "running" });
      }
    });
    return bridge;
  }

  add(...pods: PodFacts[]): void {
    for (const each of pods) this.pods.set(each.uid, each);
    this.send({ type: "update", ...NO_NEWS, pods });
  }

  change(uid: string, facts: Partial<PodFacts>): void {
    this.add({ ...this.pods.get(uid)!, ...facts });
  }

  runs(uid: string): boolean {
    return this.pods.get(uid)?.phase === "running";
  }

  close(): void {
    this.socket.terminate();
  }

  private send(message: object): void {
    this.socket.send(JSON.stringify(message));
  }
}

import type { V1CSINode, V1PersistentVolume, V1Pod, V1Volume } from "@kubernetes/client-node";
import type { Cancel } from "../../model/base/host.ts";
import { type BridgeHost, instantOf, type Kind, type Kinds, refOf } from "../host/host.ts";
import { unreadLimits } from "./yunikorn.ts";

/** If a watch is down for longer than this, the mirror is too stale to schedule by. */
const LONGEST_OUTAGE_MS = 10_000;

export interface MirrorListener {
  /** What follows from this pod may have changed. It may have been deleted: then this is its last state. */
  pod(pod: V1Pod): void;
  node(name: string): void;
}

type Stores = { readonly [Each in Kind]: Map<string, Kinds[Each]> };

function keyOf(kind: Kind, { metadata }: Kinds[Kind]): string {
  if (kind === "pods") return metadata?.uid ?? "";
  return kind === "persistentvolumeclaims" ? `${metadata?.namespace}/${metadata?.name}` : (metadata?.name ?? "");
}

export function claimOf(pod: V1Pod, { name, ephemeral, persistentVolumeClaim }: V1Volume): string | undefined {
  const claim = ephemeral ? `${pod.metadata?.name}-${name}` : persistentVolumeClaim?.claimName;
  return claim && `${pod.metadata?.namespace}/${claim}`;
}

/** Each as NAMESPACE/NAME. */
export function claimsOf(pod: V1Pod): string[] {
  return pod.spec?.volumes?.flatMap((volume) => claimOf(pod, volume) ?? []) ?? [];
}

function oldestFirst<Item extends Kinds[Kind]>(items: Item[]): Item[] {
  const dated = items.map((item) => ({ item, atMs: instantOf(item.metadata?.creationTimestamp) ?? 0 }));
  return dated.sort((a, b) => a.atMs - b.atMs).map(({ item }) => item);
}

/** The API server's objects as they were last seen. Pods are kept by uid, claims by NAMESPACE/NAME, the rest by name. */
export class Mirror {
  readonly all: Stores = {
    pods: new Map(),
    nodes: new Map(),
    namespaces: new Map(),
    persistentvolumes: new Map(),
    persistentvolumeclaims: new Map(),
    priorityclasses: new Map(),
    csinodes: new Map(),
  };
  /** The CSI drivers that limit how many volumes some node may have attached. */
  readonly limitedDrivers = new Set<string>();
  listener: MirrorListener | undefined;
  /** The uids of the pods that use each claim, in the order of their coming. */
  private readonly users = new Map<string, Set<string>>();
  private readonly staleKinds = new Set(Object.keys(this.all) as Kind[]);
  private readonly outages = new Map<Kind, { reason: string; cancel: Cancel }>();
  private readonly watches: Cancel[];

  /** `clusterChanged` is called when `cluster` may have changed. */
  constructor(
    private readonly host: Pick<BridgeHost, "api" | "clock" | "log">,
    private readonly clusterChanged: () => void,
  ) {
    this.watches = [...this.staleKinds].map((kind) => this.watch(kind));
  }

  /** The id of the Kubernetes cluster. Undefined unless the mirror is complete and current. */
  get cluster(): string | undefined {
    return this.staleKinds.size > 0 ? undefined : this.all.namespaces.get("kube-system")?.metadata?.uid;
  }

  /** In the order of their coming. */
  usersOf(claim: string): V1Pod[] {
    return [...(this.users.get(claim) ?? [])].flatMap((uid) => this.all.pods.get(uid) ?? []);
  }

  close(): void {
    for (const cancel of this.watches) cancel();
    for (const { cancel } of this.outages.values()) cancel();
  }

  private watch<Watched extends Kind>(kind: Watched): Cancel {
    return this.host.api.watch(kind, {
      listed: (items) => {
        const keys = new Set(items.map((item) => keyOf(kind, item)));
        for (const [key, item] of [...this.all[kind]]) if (!keys.has(key)) this.note(kind, item, false);
        for (const item of oldestFirst(items)) this.note(kind, item, true);
        this.interrupted(kind, null);
      },
      changed: (item) => this.note(kind, item, true),
      deleted: (item) => this.note(kind, item, false),
      interrupted: (reason) => this.interrupted(kind, reason),
    });
  }

  private interrupted(kind: Kind, reason: string | null): void {
    const { clock, log } = this.host;
    const earlier = this.outages.get(kind);
    if (reason === null) {
      earlier?.cancel();
      this.outages.delete(kind);
      if (this.staleKinds.delete(kind)) this.clusterChanged();
      return;
    }
    if (reason !== earlier?.reason) log.warn({ kind, reason }, "cannot watch Kubernetes; trying again");
    const markStale = (): void => {
      this.staleKinds.add(kind);
      this.clusterChanged();
    };
    this.outages.set(kind, { reason, cancel: earlier?.cancel ?? clock.after(LONGEST_OUTAGE_MS, markStale) });
  }

  private note<Noted extends Kind>(kind: Noted, item: Kinds[Noted], exists: boolean): void {
    const key = keyOf(kind, item);
    const version = item.metadata?.resourceVersion;
    if (exists && version && this.all[kind].get(key)?.metadata?.resourceVersion === version) return;
    if (exists) this.all[kind].set(key, item);
    else this.all[kind].delete(key);
    if (kind === "pods") this.notePod(item as V1Pod, exists);
    else if (kind === "nodes") this.listener?.node(key);
    else if (kind === "csinodes") this.noteLimits(key, item as V1CSINode);
    else if (this.listener) for (const pod of this.dependants(kind, key, item)) this.listener.pod(pod);
    if (kind === "namespaces" && exists) this.warnOfLimits(key, unreadLimits(item.metadata));
    if (kind === "namespaces" && key === "kube-system") this.clusterChanged();
  }

  private warnOfLimits(namespace: string, annotations: string[]): void {
    if (annotations.length > 0)
      this.host.log.warn({ namespace, annotations }, "these have no effect; set the limits in Berth's queues");
  }

  private notePod(pod: V1Pod, exists: boolean): void {
    const { uid } = refOf(pod);
    this.listener?.pod(pod);
    for (const claim of claimsOf(pod)) {
      const users = this.users.get(claim) ?? new Set();
      if (exists) this.users.set(claim, users.add(uid));
      else if (users.delete(uid) && users.size === 0) this.users.delete(claim);
      if (!this.all.persistentvolumeclaims.get(claim)?.spec?.accessModes?.includes("ReadWriteOncePod")) continue;
      for (const rival of this.usersOf(claim)) this.listener?.pod(rival);
    }
  }

  private noteLimits(node: string, { spec }: V1CSINode): void {
    const known = this.limitedDrivers.size;
    for (const { name, allocatable } of spec.drivers ?? [])
      if (allocatable?.count !== undefined) this.limitedDrivers.add(name);
    this.listener?.node(node);
    if (this.limitedDrivers.size === known) return;
    for (const name of this.all.nodes.keys()) this.listener?.node(name);
    for (const claim of this.users.keys()) for (const pod of this.usersOf(claim)) this.listener?.pod(pod);
  }

  private dependants(kind: Kind, key: string, item: Kinds[Kind]): V1Pod[] {
    if (kind === "persistentvolumeclaims") return this.usersOf(key);
    if (kind === "persistentvolumes") {
      const claim = (item as V1PersistentVolume).spec?.claimRef;
      return this.usersOf(`${claim?.namespace}/${claim?.name}`);
    }
    return [...this.all.pods.values()].filter(
      ({ metadata, spec }) => key === (kind === "namespaces" ? metadata?.namespace : spec?.priorityClassName),
    );
  }
}

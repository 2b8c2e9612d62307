import type {
  V1CSINode,
  V1Namespace,
  V1Node,
  V1PersistentVolume,
  V1PersistentVolumeClaim,
  V1Pod,
  V1PriorityClass,
} from "@kubernetes/client-node";
import type { Cancel, Clock, Link, Log, Peer } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import type { Bundle } from "../../model/job/file-spec.ts";
import type { BridgeMessage, ToBridge } from "../../model/wire/kube-protocol.ts";

/** All that the bridge needs of the world. Production passes what is in io/, the simulator its own. */

export interface BridgeSettings {
  /** Random, and new with each process. */
  id: string;
  /** Tried in turn. */
  servers: string[];
  schedulerName: string;
  /** Where the pods for Berth's jobs are made. Null: nowhere. */
  jobNamespace: string | null;
}

/** By their names in the API. The client's types say `Date` for instants, which here are still text. */
export interface Kinds {
  pods: V1Pod;
  nodes: V1Node;
  namespaces: V1Namespace;
  persistentvolumes: V1PersistentVolume;
  persistentvolumeclaims: V1PersistentVolumeClaim;
  priorityclasses: V1PriorityClass;
  csinodes: V1CSINode;
}

export type Kind = keyof Kinds;

export interface Watcher<Item> {
  /** All that there is: at first, and again whenever changes may have been missed. */
  listed(items: Item[]): void;
  changed(item: Item): void;
  /** With its last state. */
  deleted(item: Item): void;
  /** Why the watch cannot go on for now, or null once it does again. */
  interrupted(reason: string | null): void;
}

/** The uid is a precondition, so that nothing is ever done to a later pod of the same name. */
export interface PodRef {
  namespace: string;
  name: string;
  uid: string;
}

/** A `status` of 0 is no answer: the request may or may not have taken effect. */
export interface Answer {
  status: number;
  message: string;
}

/** No promise here is ever rejected, and each settles in a bounded time. */
export interface KubeApi {
  watch<Watched extends Kind>(kind: Watched, watcher: Watcher<Kinds[Watched]>): Cancel;
  /** As it stands now, not as a cache has it. */
  get(pod: Omit<PodRef, "uid">): Promise<Answer & { pod?: V1Pod }>;
  bind(pod: PodRef, node: string): Promise<Answer>;
  evict(pod: PodRef): Promise<Answer>;
  create(pod: V1Pod): Promise<Answer>;
  delete(pod: PodRef): Promise<Answer>;
  /** Lowers its `activeDeadlineSeconds` to one, and adds the annotations. */
  expire(pod: PodRef, annotations: Record<string, string>): Promise<Answer>;
  /** Sets its condition, unless it has changed since that version, and then records an event. */
  markUnschedulable(pod: PodRef, resourceVersion: string, message: string): Promise<Answer>;
}

/** A 429 says only that the API server is busy, a 401 that a token has to be read again. */
export function isCertain({ status }: Answer): boolean {
  return status >= 200 && status < 500 && ![401, 408, 429].includes(status);
}

export function isSuccess({ status }: Answer): boolean {
  return status >= 200 && status < 300;
}

/** The annotation that `markLog` sets. Being on the pod, it outlasts the bridge. */
export const FIRST_LINE_AT = "berth/first-line-at";

export type PodLog =
  /** `isCut`: it is longer than can be kept. `isRotated`: it is known to have lost its beginning. */
  | { outcome: "read"; content: Buffer; isCut: boolean; isRotated?: boolean }
  /** The API server is away. */
  | { outcome: "later" }
  | { outcome: "unreadable"; message: string };

export interface StreamRequest {
  token: string;
  node: string;
  /** Null if there is nothing to send. */
  pod: PodRef | null;
  offset: number;
  follow: boolean;
}

export interface BridgeHost {
  clock: Clock;
  log: Log;
  api: KubeApi;
  /** As an agent's: a connection that cannot be made is one that closes, and nothing is called back at once. */
  dialServer(url: string, peer: Peer<ToBridge>): Link<BridgeMessage>;
  /** Never rejects. `firstLineAt` is what `markLog` noted. */
  readLog(pod: PodRef, firstLineAt?: string): Promise<PodLog>;
  /**
   * Notes on a pod when its log's first line was written. Says whether that is settled, and never rejects. A host whose
   * logs are never rotated needs none.
   */
  markLog?(pod: PodRef): Promise<boolean>;
  /** Puts it in the blob store, through that server. */
  upload(url: string, node: string, attempt: AttemptId, content: Buffer): Promise<Bundle>;
  stream(url: string, request: StreamRequest): void;
  /** The bridge has stopped for good. */
  fail(message: string): void;
}

export function refOf({ metadata = {} }: V1Pod): PodRef {
  const { namespace = "", name = "", uid = "" } = metadata;
  return { namespace, name, uid };
}

export function hasEnded({ status }: V1Pod): boolean {
  return status?.phase === "Succeeded" || status?.phase === "Failed";
}

export function instantOf(time: Date | string | undefined): number | null {
  return time ? new Date(time).getTime() : null;
}

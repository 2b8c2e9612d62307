import type { IncomingMessage } from "node:http";
import type { V1Pod } from "@kubernetes/client-node";
import type { Cancel } from "../../model/base/host.ts";
import { orUndefined } from "../../platform/errors.ts";
import {
  type Answer,
  isSuccess,
  type Kind,
  type Kinds,
  type KubeApi,
  type PodRef,
  type Watcher,
} from "../host/host.ts";
import type { ApiServer } from "./api-server.ts";
import { Watch } from "./watch.ts";

const GROUPS: Partial<Record<Kind, string>> = {
  priorityclasses: "/apis/scheduling.k8s.io",
  csinodes: "/apis/storage.k8s.io",
};

const PATCH = { method: "PATCH", type: "application/strategic-merge-patch+json" };

const NOT_JSON: Answer = { status: 0, message: "the answer is not JSON" };
const LONGEST_STAMP_BYTES = "2006-01-02T15:04:05.000000000+07:00".length;

function podsOf(namespace: string | undefined): string {
  return `/api/v1/namespaces/${namespace}/pods`;
}

function pathOf({ namespace, name }: Omit<PodRef, "uid">): string {
  return `${podsOf(namespace)}/${name}`;
}

/** Every request that the bridge makes of Kubernetes. deploy/kubernetes/rbac.yaml allows these, and no others. */
export class Kubernetes implements KubeApi {
  constructor(
    private readonly server: ApiServer,
    private readonly schedulerName: string,
  ) {}

  watch<Watched extends Kind>(kind: Watched, watcher: Watcher<Kinds[Watched]>): Cancel {
    const abort = new AbortController();
    void new Watch(this.server, `${GROUPS[kind] ?? "/api"}/v1/${kind}`, watcher, abort.signal).run();
    return () => abort.abort();
  }

  async get(pod: Omit<PodRef, "uid">): Promise<Answer & { pod?: V1Pod }> {
    const { body, ...answer } = await this.server.ask(pathOf(pod));
    return isSuccess(answer) ? (orUndefined(() => ({ ...answer, pod: JSON.parse(body) })) ?? NOT_JSON) : answer;
  }

  bind(pod: PodRef, node: string): Promise<Answer> {
    const body = { metadata: { name: pod.name, uid: pod.uid }, target: { kind: "Node", name: node } };
    return this.server.ask(`${pathOf(pod)}/binding`, { method: "POST", body });
  }

  evict(pod: PodRef): Promise<Answer> {
    const deleteOptions = { preconditions: { uid: pod.uid } };
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod.name }, deleteOptions };
    return this.server.ask(`${pathOf(pod)}/eviction`, { method: "POST", body });
  }

  create(pod: V1Pod): Promise<Answer> {
    return this.server.ask(podsOf(pod.metadata?.namespace), { method: "POST", body: pod });
  }

  delete(pod: PodRef): Promise<Answer> {
    return this.server.ask(pathOf(pod), { method: "DELETE", body: { preconditions: { uid: pod.uid } } });
  }

  expire(pod: PodRef, annotations: Record<string, string>): Promise<Answer> {
    const body = { metadata: { uid: pod.uid, annotations }, spec: { activeDeadlineSeconds: 1 } };
    return this.server.ask(pathOf(pod), { ...PATCH, body });
  }

  async markUnschedulable(pod: PodRef, resourceVersion: string, message: string): Promise<Answer> {
    const { namespace, name, uid } = pod;
    const now = new Date().toISOString();
    const condition = {
      type: "PodScheduled",
      status: "False",
      reason: "Unschedulable",
      message,
      lastTransitionTime: now,
    };
    const body = { metadata: { uid, resourceVersion }, status: { conditions: [condition] } };
    const marked = await this.server.ask(`${pathOf(pod)}/status`, { ...PATCH, body });
    if (!isSuccess(marked)) return marked;
    const event = {
      metadata: { generateName: `${uid}-` },
      involvedObject: { apiVersion: "v1", kind: "Pod", namespace, name, uid },
      type: "Warning",
      reason: "FailedScheduling",
      message,
      source: { component: this.schedulerName },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    return this.server.ask(`/api/v1/namespaces/${namespace}/events`, { method: "POST", body: event });
  }

  annotate(pod: PodRef, annotations: Record<string, string>): Promise<Answer> {
    return this.server.ask(pathOf(pod), { ...PATCH, body: { metadata: { uid: pod.uid, annotations } } });
  }

  /** The time stamp of the first line that the kubelet serves of a log. Empty if it serves none. */
  async firstLineAt(pod: PodRef): Promise<Answer & { stamp: string }> {
    const path = `${pathOf(pod)}/log?container=task&timestamps=true&limitBytes=${LONGEST_STAMP_BYTES}`;
    const { body, ...answer } = await this.server.ask(path);
    return { ...answer, stamp: /^\d{4}-\S+/.exec(body)?.[0] ?? "" };
  }

  /** Rejects if no response begins. */
  log(
    pod: PodRef,
    { follow, limitBytes }: { follow: boolean; limitBytes: number },
    signal?: AbortSignal,
  ): Promise<IncomingMessage> {
    const path = `${pathOf(pod)}/log?container=task&follow=${follow}&limitBytes=${limitBytes}`;
    return this.server.send(path, { signal, timeoutMs: follow ? 0 : undefined });
  }
}

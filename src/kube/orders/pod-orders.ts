import type { KubeUpdate, PodOrder } from "../../model/wire/kube-protocol.ts";
import type { Mirror } from "../facts/mirror.ts";
import { type Answer, type BridgeHost, hasEnded, isCertain, isSuccess } from "../host/host.ts";
import type { WorkQueue } from "./work-queue.ts";

/** A success is never reported: the watch shows it. Only what Kubernetes has refused for certain is. */

export type Outcomes = Partial<Pick<KubeUpdate, "exited" | "uploads" | "unbound" | "spared">>;

/** What carrying out orders takes, for as long as one connection lasts. */
export interface OrderContext {
  host: BridgeHost;
  mirror: Mirror;
  workQueue: WorkQueue;
  report(outcomes: Outcomes): void;
}

/** After this many tries, the fault is not a brief one. */
const TRIES_BEFORE_WARNING = 5;

export function warnIfLasting({ host }: OrderContext, tries: number, what: string, answer: Answer): void {
  if (tries === TRIES_BEFORE_WARNING) host.log.warn({ reason: answer.message }, `cannot ${what} yet; trying again`);
}

/**
 * The pod's resources stay booked while the outcome is in doubt, and the same binding is repeated. Even a refusal may
 * follow a try that took effect, so the pod is then looked at.
 */
export async function bind(context: OrderContext, order: PodOrder & { node: string }, tries: number): Promise<boolean> {
  const { host, mirror, report } = context;
  const { attempt, uid, node } = order;
  const seen = mirror.all.pods.get(uid);
  if (!seen || seen.spec?.nodeName || seen.metadata?.deletionTimestamp || hasEnded(seen)) return true;
  const answer = await host.api.bind(order, node);
  if (isSuccess(answer)) return true;
  warnIfLasting(context, tries, `bind ${order.namespace}/${order.name}`, answer);
  if (!isCertain(answer)) return false;
  const { status, pod } = await host.api.get(order);
  if (!pod) return status === 404;
  if (pod.metadata?.uid === uid && !pod.spec?.nodeName && !pod.metadata.deletionTimestamp)
    report({ unbound: [{ attempt, message: answer.message }] });
  return true;
}

/** A budget that allows no disruption answers 429, two that both cover the pod 500, and an admission rule 400 or 403. */
const EVICTION_REFUSALS = [400, 403, 422, 429, 500];

export async function evict(context: OrderContext, order: PodOrder, tries: number): Promise<boolean> {
  const { host, mirror, report } = context;
  const seen = mirror.all.pods.get(order.uid);
  if (!seen || seen.metadata?.deletionTimestamp || hasEnded(seen)) return true;
  const answer = await host.api.evict(order);
  const spared = EVICTION_REFUSALS.includes(answer.status);
  if (spared) {
    host.log.info({ pod: `${order.namespace}/${order.name}`, reason: answer.message }, "an eviction was refused");
    report({ spared: [order.attempt] });
  } else warnIfLasting(context, tries, `evict ${order.namespace}/${order.name}`, answer);
  return spared || isSuccess(answer);
}

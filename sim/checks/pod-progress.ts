import { ofKind } from "../../src/model/records/job.ts";
import { type Kubernetes, occupiesNode, type Pod } from "../kube/kubernetes.ts";
import { clash } from "../kube/objects.ts";
import type { World } from "../world/world.ts";
import { capsOn } from "./queues.ts";

/** What the bridge has yet to be shown, or to pass on. */
export function unreported({ database, bridge }: World, { watches, requestsOpen }: Kubernetes): string | undefined {
  const all = [...watches.pods, ...watches.nodes];
  if (requestsOpen > 0 || all.length === 0 || all.some(({ isCurrent }) => !isCurrent)) return "a watch is behind";
  const shownAtMs = Math.max(database.leasedAtMs, ...all.map((watch) => watch.shownAtMs));
  return bridge?.hasPassedOn(shownAtMs) ? undefined : "the bridge is out of touch";
}

/** Whether it fits the empty cluster, with all of its gang unless the members may start singly. */
function fitsEmptyCluster({ nodes }: Kubernetes, { plan }: Pod): boolean {
  let places = 0;
  for (const { plan: node, object } of nodes.values()) {
    if (object.spec?.unschedulable || (plan.zone && plan.zone !== node.zone)) continue;
    places += Math.min(clash(plan, plan) ? 1 : node.mostPods, Math.floor(node.milliCpus / plan.milliCpus));
  }
  return places >= (plan.gang?.soft === false ? plan.gang.members : 1);
}

/** P3, once faults have stopped and the queues are open: each pod has ended, or does not fit and has been told so. */
export function unsettledPod(world: World, kubernetes: Kubernetes): string | undefined {
  const { pods, nodes } = kubernetes;
  const { tables } = world;
  const jobs = new Map([...tables.liveJobs.values()].map((job) => [ofKind(job, "pod")?.pod.uid, job]));
  for (const pod of pods.values()) {
    const { uid, node, attempt, object } = pod;
    if (occupiesNode(pod) || attempt) return `pod ${uid} is still on ${node}`;
    if (node) continue;
    const job = jobs.get(uid);
    jobs.delete(uid);
    // A queue that is draining keeps its quotas, and a gang may be in another queue than its later pods.
    const gang = [...tables.liveJobs.values()].find(
      ({ kind, app }) => kind === "placeholder" && app?.id === job?.app?.id,
    );
    const isCapped = [job, gang].some((each) => each && capsOn(tables.queues, each).length > 0);
    if (fitsEmptyCluster(kubernetes, pod) && !isCapped) return `pod ${uid}, of job ${job?.id}, could be bound`;
    if (!object.status?.conditions) return `pod ${uid} has not been told why it waits`;
  }
  for (const [uid, { id }] of jobs) if (uid) return `job ${id} outlives pod ${uid}`;
  const stray = world.plan.kubeNodes?.find(({ name }) => nodes.has(name) !== tables.nodes.has(name));
  return stray ? `Berth and Kubernetes disagree on whether there is a ${stray.name}` : unreported(world, kubernetes);
}

import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import { ofKind } from "../../src/model/records/job.ts";
import { type Kubernetes, occupiesNode, type Pod } from "../kube/kubernetes.ts";
import { clash, type PodNeeds } from "../kube/objects.ts";
import type { Check, World } from "../world/world.ts";
import { jobOf, liveWhere } from "./accounting.ts";

/**
 * Other schedulers act unseen, so Berth answers for what it had been shown: each placement on a node of Kubernetes fits
 * beside its own bookings and the pods that it knew to be there, and its resources are freed once, when the pod has gone.
 */
export function pods(world: World): Check {
  const { tables } = world;
  const jobs = new Map<string, number>();
  const clearedJobs = new Set<number>();
  /** By uid, the nodes that a pod has been placed on. */
  const placements = new Map<string, Set<string>>();
  const released = new Set<number>();
  const ofAttempt = new Map<number | undefined, Pod>();
  const doubted = new Set<string>();
  const bookedGangs = new Set<string | undefined>();

  function podOf({ byUid }: Kubernetes, attempt: AttemptRecord): Pod | undefined {
    const pod = ofKind(jobOf(tables, attempt), "pod")?.pod;
    return pod ? byUid.get(pod.uid) : ofAttempt.get(attempt.id);
  }

  function checkFit(kubernetes: Kubernetes, attempt: AttemptRecord, own: PodNeeds): void {
    const { id, node: name } = attempt;
    const fail = (what: string): void => world.fail("P1", `attempt ${id} is placed on ${name} ${what}`);
    const earlier = liveWhere(tables, (other) => other.node === name && other.id < id);
    const booked = earlier.map((other) => podOf(kubernetes, other));
    const unbooked = [...kubernetes.pods.values()].filter(
      (pod) =>
        pod.node === name && occupiesNode(pod) && !booked.includes(pod) && world.bridge?.hasPassedOn(pod.shownAtMs),
    );
    const beside: PodNeeds[] = [
      ...earlier.map(({ resources: { milliCpus = 0 } }, at) => booked[at]?.plan ?? { milliCpus }),
      ...unbooked.map(({ plan }) => plan),
    ];
    const { milliCpus = 0, mostPods = 0, zone } = world.plan.kubeNodes?.find((node) => node.name === name) ?? {};
    const used = beside.reduce((sum, other) => sum + other.milliCpus, own.milliCpus);
    const named = [...booked, ...unbooked].flatMap((pod) => (pod ? `pod ${pod.uid}` : [])).join(", ");
    if ((own.milliCpus > 0 && used > milliCpus) || beside.length >= mostPods)
      fail(`although it does not fit beside ${named}`);
    const broken = beside.map((other) => clash(own, other)).find(Boolean);
    if (broken) fail(`against the ${broken} of one of ${named}`);
    if (own.zone && own.zone !== zone) fail("against its node selector");
    const node = kubernetes.nodes.get(name);
    if (node?.object.spec?.unschedulable && world.bridge?.hasPassedOn(node.shownAtMs)) fail("despite a cordon");
    if (unbooked.length > 0) world.count("a pod is placed beside another scheduler's");
  }

  function checkPlacement(kubernetes: Kubernetes, attempt: AttemptRecord): void {
    const { id, job, node, adopted, resources } = attempt;
    const { app, kind } = jobOf(tables, attempt);
    const pod = podOf(kubernetes, attempt);
    if (kind === "placeholder" || adopted) bookedGangs.add(app?.id);
    if (pod) placements.set(pod.uid, (placements.get(pod.uid) ?? new Set()).add(node));
    if (pod && liveWhere(tables, (other) => other.job === job).length > 1)
      world.fail("P4", `pod ${pod.uid} is booked twice, with attempt ${id}`);
    if (adopted) {
      if (pod?.node !== node) world.fail("pods", `attempt ${id} takes over pod ${pod?.uid}, which is not on ${node}`);
      world.count("a bound pod is taken over");
      return;
    }
    checkFit(kubernetes, attempt, pod?.plan ?? { milliCpus: resources.milliCpus ?? 0 });
    if (pod?.plan.gang?.soft !== false) return;
    if (!bookedGangs.has(app?.id)) world.fail("P7", `attempt ${id} places pod ${pod.uid} before its gang is placed`);
    world.count("a pod joins its gang");
  }

  function checkEnd(kubernetes: Kubernetes, attempt: AttemptRecord): void {
    const { id, state, message } = attempt;
    const pod = podOf(kubernetes, attempt);
    if (released.has(id)) world.fail("pods", `attempt ${id} is released a second time`);
    released.add(id);
    if (message?.includes("refused to bind")) world.count("a binding is refused");
    if (message?.includes("was silent")) world.count("the nodes of a silent bridge are lost");
    // A creation may land after the list that did not show it. Such a pod counts as another scheduler's until it is gone.
    if (!pod || state === "lost" || message === "its pod is not there" || doubted.has(pod.name)) return;
    if (occupiesNode(pod)) world.fail("P1", `attempt ${id} is released while pod ${pod.uid} is on ${pod.node}`);
    if (state === "succeeded" && pod.phase !== "Succeeded")
      world.fail("P2", `attempt ${id} is stored as succeeded, but pod ${pod.uid} is ${pod.phase}`);
    if (pod.attempt && state === "succeeded") world.count("a job runs as a pod");
  }

  return {
    committed({ commit, placed, ended }): void {
      const { kubernetes } = world;
      if (!kubernetes) return;
      for (const event of commit.events) {
        // While no bridge is connected, a user may clear away the job of a pod or a gang that waits.
        const cleared =
          event.type === "job.cancelled" && event.by !== "Kubernetes" ? tables.jobs.get(event.job) : undefined;
        if (cleared?.kind === "pod") clearedJobs.add(cleared.id);
        if (cleared?.kind === "placeholder") bookedGangs.add(cleared.app?.id);
      }
      for (const { id, pod } of commit.jobs.filter((job) => job.kind === "pod")) {
        if (clearedJobs.has(id)) continue;
        const first = jobs.get(pod.uid) ?? id;
        if (first !== id && !clearedJobs.has(first)) world.fail("pods", `job ${id} is the second of pod ${pod.uid}`);
        jobs.set(pod.uid, id);
      }
      for (const attempt of placed) if (world.isKubeNode(attempt.node)) checkPlacement(kubernetes, attempt);
      for (const attempt of ended) if (world.isKubeNode(attempt.node)) checkEnd(kubernetes, attempt);
    },
    bound(pod): void {
      const { uid, name, node = "", attempt } = pod;
      if (attempt === undefined) {
        if (!placements.get(uid)?.has(node)) world.fail("P2", `pod ${uid} is bound to ${node}, which is not stored`);
        return;
      }
      if (attempt > (tables.counters?.lastAttempt ?? 0))
        world.fail("P2", `attempt ${attempt} starts before it is stored`);
      if (ofAttempt.has(attempt) && !doubted.has(name)) world.fail("P4", `attempt ${attempt} gets a second pod`);
      ofAttempt.set(attempt, pod);
    },
    creationUnconfirmed: (name) => void doubted.add(name),
  };
}

import { faultlessPlan, NO_FAULTS } from "../engine/plan.ts";
import type { Situation } from "../engine/situations.ts";
import { injectKubeFault, KUBE_FAULTS, type KubeFault } from "../faults/kube.ts";
import type { Kubernetes } from "../kube/kubernetes.ts";
import type { PodPlan } from "../kube/objects.ts";
import { ADMIN, type World } from "../world/world.ts";
import { sweep } from "./scenario.ts";

const ROUNDS = 80;
const NODES = ["k1", "k2"].map((name) => ({ name, milliCpus: 2000, mostPods: 110, zone: "a" }));

const REACHES: Situation[] = [
  "a binding is refused",
  "a binding lands late",
  "an eviction is refused",
  "a binding takes effect unanswered",
  "a pod is placed beside another scheduler's",
  "the nodes of a silent bridge are lost",
];

function podNamed(name: string, changes: Partial<PodPlan> = {}): PodPlan {
  return { name, app: "churn", milliCpus: 1000, behaviour: { runMs: 100 }, ...changes };
}

async function script(world: World, fault: KubeFault | "the leader is killed" | null): Promise<void> {
  const { random, plan } = world;
  const kubernetes = world.kubernetes as Kubernetes;
  kubernetes.submit(podNamed("theirs", { foreignOn: "k1", behaviour: { runMs: 8000 } }));
  await world.run(1500);
  for (let round = 0; round < ROUNDS; round++) {
    // In the run without restarts no pod is deleted either, so that nothing else frees the resources of a refused one.
    const pod = podNamed(`p${fault ? random.int(1, 8) : round}`);
    const namesake = kubernetes.pods.get(pod.name);
    if (namesake) kubernetes.delete(namesake);
    kubernetes.submit(pod);
    const forMs = round === ROUNDS - 10 ? plan.settings.nodeTimeoutMs + 500 : 200;
    if (round % 20 === 10 && fault === "the leader is killed") world.leader?.crash(forMs);
    else if (round % 20 === 10 && fault) injectKubeFault(world, fault as KubeFault, forMs);
    if (round % 20 === 5 && fault) {
      world.client(ADMIN).send({ type: "drainNode", node: "k2", force: true });
      await world.until("the drain is answered", () => world.callsOpen === 0);
      world.client(ADMIN).send({ type: "undrainNode", node: "k2" });
    }
    await world.run(random.oneOf(0, 1, 5, 30, 100));
  }
  world.faultRates = NO_FAULTS;
  // They can be bound only if every deleted pod has given back what it held.
  const gang = { members: NODES.length, soft: false };
  const everything = NODES.map(({ name, milliCpus }) => podNamed(`all-${name}`, { app: "last", milliCpus, gang }));
  for (const pod of everything) kubernetes.submit(pod);
  await world.until(
    "a gang that needs everything succeeds",
    () => everything.every(({ name }) => kubernetes.pods.get(name)?.phase === "Succeeded"),
    30_000,
  );
}

const settings = { appLingerMs: 20, leaseMs: 1000, nodeTimeoutMs: 3000 };
const faultRates = { ...NO_FAULTS, kubeFails: 0.3 };

/** Pods of one application are made and deleted at every stage, under few names, with each kind of fault in between. */
export const podChurn = sweep(
  [null, ...KUBE_FAULTS, "the leader is killed" as const],
  () => faultlessPlan([], { kubeNodes: NODES, latencyMs: 3, faultRates }, settings),
  REACHES,
  script,
);

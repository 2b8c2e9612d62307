import type { KubeNodePlan } from "../engine/plan.ts";
import type { Random } from "../engine/random.ts";
import type { Kubernetes } from "../kube/kubernetes.ts";
import type { PodPlan } from "../kube/objects.ts";
import { commandFor } from "../nodes/task.ts";
import { ADMIN, type World } from "../world/world.ts";

/** Few, so that a deleted pod's name soon belongs to another. */
const NAMES = 40;

const WEIGHTS = { create: 10, delete: 7, foreign: 2, gang: 1, job: 1.5, steal: 0.5, node: 0.5, drain: 0.6 };

function randomPod(random: Random): PodPlan {
  const team = (): string => random.oneOf("red", "blue");
  return {
    name: `p${random.int(1, NAMES)}`,
    behaviour: { runMs: random.oneOf(30, 300, 1500), fails: 0.1 },
    milliCpus: random.oneOf(0, 500, 1000, 1000, 2000, 3000),
    zone: random.maybe(0.15, random.oneOf("a", "b")),
    hostPort: random.maybe(0.15, 8080),
    team: team(),
    avoids: random.maybe(0.15, team()),
    user: random.oneOf("ann", "bob"),
    app: random.maybe(0.7, random.oneOf("etl", "web")),
    queue: random.oneOf("default", "default", "a", "b"),
  };
}

/** Those who use Kubernetes, its other scheduler and its administrator. None of them waits for Berth. */
class PodGenerator {
  private readonly random: Random;
  private gangs = 0;

  constructor(
    private readonly world: World,
    private readonly kubernetes: Kubernetes,
  ) {
    this.random = world.random;
  }

  create(): void {
    this.kubernetes.submit(randomPod(this.random));
  }

  /** Often the newest, which is on its way to a node, and often to make another of its name. */
  delete(): void {
    const { kubernetes, random } = this;
    const pods = [...kubernetes.pods.values()];
    const pod = random.chance(0.3) ? pods.at(-1) : random.pick(pods);
    if (!pod) return;
    kubernetes.delete(pod);
    if (!pod.attempt && random.chance(0.3)) kubernetes.submit({ ...randomPod(random), name: pod.name });
  }

  foreign(): void {
    const foreignOn = this.random.pick(this.kubernetes.nodes.keys());
    if (foreignOn) this.kubernetes.submit({ ...randomPod(this.random), behaviour: { runMs: 3000 }, foreignOn });
  }

  /** Its members come one by one, and sometimes not all of them. */
  gang(): void {
    const { kubernetes, world, random } = this;
    const app = `gang${++this.gangs}`;
    const gang = { members: random.int(2, 4), soft: random.chance(0.3) };
    const plan = { ...randomPod(random), milliCpus: random.oneOf(500, 1000, 2000), app, gang };
    for (let member = random.oneOf(0, 0, 1); member < gang.members; member++)
      world.later(random.oneOf(0, random.gap(300)), () => kubernetes.submit({ ...plan, name: `${app}-${member}` }));
  }

  job(): void {
    const { world, random } = this;
    const command = commandFor({ runMs: random.oneOf(30, 300), fails: 0.2 });
    const on = { "kubernetes.io/hostname": this.someNode().name };
    world.client("cy").submit({ command, container: { image: "busybox" }, on: random.maybe(0.6, on), retries: 1 });
  }

  /** Someone else binds a pod that is Berth's to place. */
  steal(): void {
    const { kubernetes, random } = this;
    const pod = [...kubernetes.pods.values()].findLast(({ node }) => !node);
    const node = random.pick(kubernetes.nodes.keys());
    if (pod && node) kubernetes.bind(pod, node);
  }

  /** Cordons or removes a node, or brings it back. */
  node(): void {
    const { kubernetes, random } = this;
    const plan = this.someNode();
    const node = kubernetes.nodes.get(plan.name);
    if (node && random.chance(0.3)) kubernetes.removeNode(node);
    else kubernetes.putNode(plan, node?.object.spec?.unschedulable === false);
  }

  drain(): void {
    const { world } = this;
    const admin = world.client(ADMIN);
    const node = this.someNode().name;
    admin.send({ type: "drainNode", node, force: true });
    world.later(this.random.gap(300), () => admin.send({ type: "undrainNode", node }));
  }

  private someNode(): KubeNodePlan {
    return this.random.pick(this.world.plan.kubeNodes ?? []) as KubeNodePlan;
  }
}

export function drivePods(world: World): void {
  const { kubernetes, random } = world;
  if (!kubernetes) return;
  const generator = new PodGenerator(world, kubernetes);
  world.every(random.oneOf(15, 40), () => generator[random.weighted(WEIGHTS) as keyof typeof WEIGHTS]());
}

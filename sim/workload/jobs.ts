import type { JobSpec, Needs } from "../../src/model/job/spec.ts";
import { GIB, HOSTS_FLEET } from "../engine/plan.ts";
import type { Random } from "../engine/random.ts";
import { commandFor } from "../nodes/task.ts";
import { ELASTIC_FLEET } from "./fleets.ts";
import { SECRET_ENV } from "./secrets.ts";

function randomNeeds(random: Random): Needs {
  const gpus = random.maybe(0.15, random.int(1, 2));
  return {
    cpus: random.oneOf(0.5, 1, 1, 1, 2, 3),
    memory: random.maybe(0.3, random.int(1, 4) * GIB),
    gpus,
    gpuModels: gpus && random.chance(0.3) ? ["A100"] : undefined,
    resources: random.maybe(0.05, { licence: 1 }),
    on: random.maybe(0.1, { zone: random.oneOf("a", "b") }),
    fleets: random.maybe(0.03, [random.oneOf(HOSTS_FLEET, ELASTIC_FLEET)]),
    exclusive: random.maybe(0.06, true),
  };
}

function randomGang(random: Random): JobSpec {
  const stopWhen = random.oneOf<JobSpec["stopWhen"]>("all-done", "all-done", "master-done");
  if (random.chance(0.6)) return { ...randomNeeds(random), nodes: random.int(2, 3), stopWhen };
  const idle = random.maybe(stopWhen === "master-done" ? 0.5 : 0, true as const);
  const groups = [{ nodes: 1 }, { nodes: random.int(1, 2), idle }];
  return { groups: groups.map((group) => ({ ...randomNeeds(random), ...group })), stopWhen };
}

/** A spec for many jobs. A run has only a few, so that equal demands often compete and P5 can be checked. */
export function randomBaseSpec(random: Random, meanRunMs: number): JobSpec {
  const runMs = Math.ceil(meanRunMs * random.oneOf(0.1, 0.5, 1, 1, 2));
  const often = (): number => random.oneOf(0, 0, 0.1, 0.5);
  const nature = random.weighted({ ordinary: 7, preemptible: 2, atMostOnce: 1 });
  return {
    ...(random.chance(0.2) ? randomGang(random) : randomNeeds(random)),
    command: commandFor({ runMs, fails: often(), ignoresTerm: often(), hangs: random.oneOf(0, 0, 0.01) }),
    timeLimitMs: random.maybe(0.7, Math.ceil(runMs * random.oneOf(1.2, 2, 5))),
    warning: random.maybe(0.35, { signal: "SIGUSR1", leadMs: Math.ceil(runMs / 3) }),
    requeueOnTimeout: random.maybe(nature === "atMostOnce" ? 0 : 0.25, true),
    stopGraceMs: random.oneOf<number | undefined>(0, 100, 500, 2000, undefined),
    container: random.maybe(0.05, { image: "busybox" }),
    ports: random.maybe(0.08, [{ local: 0, remote: 6006 }]),
    secretEnv: random.maybe(0.1, SECRET_ENV),
    retries: random.oneOf(0, 0, 1, 2),
    preemptible: nature === "preemptible",
    atMostOnce: nature === "atMostOnce",
  };
}

/** Adds verification to a spec, if it can have it. */
export function randomVerification(random: Random, { nodes, groups, atMostOnce }: JobSpec): JobSpec {
  if (nodes || groups || atMostOnce) return {};
  return { verify: random.oneOf(2, 2, 2, 3), verifyShare: random.maybe(0.5, random.oneOf(0.2, 0.5)) };
}

/** Makes some jobs, but no gangs, into arrays or lists of items. */
export function randomTasks(random: Random, base: JobSpec): JobSpec {
  if (base.nodes || base.groups || random.chance(0.55)) return {};
  const count = random.oneOf(2, 3, 5, 8, 16);
  const most = { maxParallel: random.maybe(0.2, random.int(1, 4)), maxFailures: random.maybe(0.2, random.int(1, 2)) };
  if (random.chance(0.7)) return { array: random.oneOf(`1-${count}`, `2-${2 * count}:2`), ...most };
  return { items: Array.from({ length: count }, (_, at) => `item ${at + 1}`), ...most };
}

import type { JobDefinition } from "../../src/model/job/definition.ts";
import type { NodeInfo } from "../../src/model/node/node.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { WhyView } from "../../src/model/wire/views.ts";
import { nodePlan } from "../engine/plan.ts";
import { INSTANCE_CPUS } from "../servers/cloud.ts";
import { isOfKubernetes, type Tables } from "../store/tables.ts";
import type { World } from "../world/world.ts";
import { type Host, hasTaskFor, jobOf, liveWhere, nextReplica, possibleBookings, total } from "./accounting.ts";
import { applicationOf, beyond, type Cap, capsOn } from "./queues.ts";

type Code = WhyView["code"];

/** The instances that fleets may still make. They make none for preemptible work. */
function instancesFor({ fleets }: Tables, { kind, definition }: JobRecord, caps: Cap[]): NodeInfo[] {
  return [...fleets.values()].flatMap(({ name: fleet, spec, members, observed }) => {
    if (spec.kind !== "elastic" || definition.policy.preemptible) return [];
    // Nobody can know that instances of an unknown size would suit a gang's quota better than the nodes that are there.
    if (kind === "gang" && caps.length > 0 && !observed && !spec.resources.cpus) return [];
    const { info } = nodePlan("", INSTANCE_CPUS, { fleet, blocks: spec.blocks, runtime: true });
    return Array.from({ length: spec.max - members.length }, () => info);
  });
}

function exceedsApplications(tables: Tables, job: JobRecord, cap: Cap): boolean {
  const admitted = new Set(
    [...tables.liveJobs.values()].filter((other) => other.countsAsRunning && cap.covers(other)).map(applicationOf),
  );
  const full = admitted.size >= (cap.maxApplications ?? Number.POSITIVE_INFINITY);
  return full && !admitted.has(applicationOf(job)) && !job.definition.policy.preemptible;
}

/** Why a demand cannot start beside the replicas, which are all that runs. Nothing, if it could. */
function obstacles(tables: Tables, job: JobRecord, definition: JobDefinition): Code[] {
  const present = [...tables.nodes.values()].map(
    ({ name, info }): Host => ({ info, beside: liveWhere(tables, ({ node }) => node === name) }),
  );
  const caps = capsOn(tables.queues, job);
  const possible = [...present, ...instancesFor(tables, job, caps).map((info) => ({ info, beside: [] }))];
  const charged = (cap: Cap): AttemptRecord[] =>
    liveWhere(tables, (attempt) => attempt.reservation === null && cap.covers(jobOf(tables, attempt)));
  const isAllowed = (resources: Record<string, number>): boolean =>
    caps.every(
      (cap) =>
        !beyond(cap, total([...charged(cap), { resources }]), resources) && !exceedsApplications(tables, job, cap),
    );
  const usedUp = (host: Host): boolean => present.includes(host) && !hasTaskFor(tables, job, host.info.address);
  const usable = possible.filter((host) => !usedUp(host));
  if (possibleBookings(definition, usable).some(isAllowed)) return [];

  const emptied = present.map(({ info }) => ({ info, beside: [] }));
  const ifEmpty = possibleBookings(definition, emptied);
  if (ifEmpty.length === 0) return ["too-large", "no-nodes"];
  const crowded = possibleBookings(definition, present).length < ifEmpty.length;
  const lacksNodes = present.some(usedUp) || ifEmpty.length < (definition.copies ?? 0);
  const truths: [Code, boolean][] = [
    ["quota", !ifEmpty.every(isAllowed)],
    ["resources", crowded],
    ["copies", lacksNodes],
  ];
  return truths.flatMap(([code, holds]) => (holds ? code : []));
}

/** A workflow can only be held up by a try that cannot start: its own, or that of one which has a mutex it wants. */
function reasonsOfWorkflow(world: World, { id, user }: JobRecord): Code[] {
  const { liveJobs, steps } = world.tables;
  const tries = [...liveJobs.values()].filter((job) => job.step && job.user === user);
  const own = tries.filter(({ step }) => step?.workflow === id);
  if (own.length > 0) return own.flatMap((job) => trueReasons(world, job));
  const held = [...liveJobs.values()]
    .flatMap((job) => (job.user === user && job.id !== id && steps.get(job.id)) || [])
    .flatMap(({ holdsLocks, mutexes = [] }) => (holdsLocks ? mutexes : []));
  const blocked = steps
    .get(id)
    ?.some(({ phase, mutexes }) => phase === "queued" && mutexes?.some((name) => held.includes(name)));
  return blocked && tries.length > 0 ? ["mutex", "max-parallel"] : [];
}

/** What `berth why` may truly say of a job on a cluster that is whole, and idle but for its services. */
function trueReasons(world: World, job: JobRecord): Code[] {
  const { tables } = world;
  const { suspended, waitsFor, counts } = job;
  if (suspended) return ["suspended"];
  if (waitsFor.length > 0) return waitsFor.every((id) => tables.liveJobs.has(id)) ? ["dependency"] : [];
  if (job.kind === "workflow") return reasonsOfWorkflow(world, job);
  if (job.kind !== "service") return obstacles(tables, job, job.definition);
  const next = nextReplica(tables, job, Number.POSITIVE_INFINITY);
  if (next) return obstacles(tables, job, next);
  return job.service.updated === job.service.wanted && counts.running === job.service.wanted ? ["running"] : [];
}

/** P3, once faults have stopped and only replicas run: whatever still waits cannot run, and says why. */
export function checkReasons(world: World, answers: WhyView[]): void {
  for (const job of world.tables.liveJobs.values()) {
    // See pod-progress.ts.
    if (isOfKubernetes(job)) continue;
    const why = answers.find((answer) => answer.job === job.id);
    const reasons = trueReasons(world, job);
    if (why && reasons.includes(why.code)) {
      if (why.code !== "running") world.count("a job is left waiting for a true reason");
      continue;
    }
    const truth = reasons.length > 0 ? `the reason is ${reasons}` : "it could go on";
    const asked = JSON.stringify(job.definition.parts);
    world.fail(
      "P3",
      `job ${job.id} waits on an idle cluster, saying "${why?.reason}", but ${truth} (${job.queue}, ${asked})`,
    );
  }
}

import type { AttemptRecord, JobDefinition, JobRecord, NodeInfo } from "../../src/model/records.ts";
import type { WhyView } from "../../src/model/views.ts";
import { nodePlan } from "../plan.ts";
import { INSTANCE_CPUS } from "../world/cloud.ts";
import type { Tables } from "../world/tables.ts";
import type { World } from "../world/world.ts";
import { type Host, jobOf, liveWhere, nextReplica, total, waysToHost } from "./amounts.ts";
import { applicationOf, beyond, type Cap, capsOn } from "./queues.ts";

type Code = WhyView["code"];

/** The instances that fleets may still make. They make none for preemptible work. */
function instancesFor({ fleets }: Tables, { preemptible }: JobDefinition): NodeInfo[] {
  return [...fleets.values()].flatMap(({ name: fleet, spec, members }) => {
    if (spec.kind !== "elastic" || preemptible) return [];
    const { info } = nodePlan("", INSTANCE_CPUS, { fleet, blocks: spec.blocks, runtime: true });
    return Array.from({ length: spec.max - members.length }, () => info);
  });
}

function lacksSeat(tables: Tables, job: JobRecord, cap: Cap): boolean {
  const seated = new Set(
    [...tables.liveJobs.values()].filter((other) => other.seated && cap.covers(other)).map(applicationOf),
  );
  const full = seated.size >= (cap.maxApplications ?? Number.POSITIVE_INFINITY);
  return full && !seated.has(applicationOf(job)) && !job.definition.preemptible;
}

/** Why a demand cannot start beside the replicas, which are all that runs. Nothing, if it could. */
function obstacles(tables: Tables, job: JobRecord, definition: JobDefinition): Code[] {
  const present = [...tables.nodes.values()].map(
    ({ name, info }): Host => ({ info, beside: liveWhere(tables, ({ node }) => node === name) }),
  );
  const possible = [...present, ...instancesFor(tables, definition).map((info) => ({ info, beside: [] }))];
  const caps = capsOn(tables.queues, job);
  const charged = (cap: Cap): AttemptRecord[] =>
    liveWhere(tables, (attempt) => attempt.reservation === null && cap.covers(jobOf(tables, attempt)));
  const isAllowed = (resources: Record<string, number>): boolean =>
    caps.every(
      (cap) => !beyond(cap, total([...charged(cap), { resources }]), resources) && !lacksSeat(tables, job, cap),
    );
  if (waysToHost(definition, possible).some(isAllowed)) return [];

  const ifEmpty = waysToHost(
    definition,
    present.map(({ info }) => ({ info, beside: [] })),
  );
  if (ifEmpty.length === 0) return ["too-large", "no-nodes"];
  const crowded = waysToHost(definition, present).length < ifEmpty.length;
  return [...(ifEmpty.every(isAllowed) ? [] : ["quota" as const]), ...(crowded ? ["resources" as const] : [])];
}

/** What `berth why` may truly say of a job on a cluster that is whole, and idle but for its services. */
function trueReasons({ tables }: World, job: JobRecord): Code[] {
  const { suspended, waitsFor, service, counts } = job;
  if (suspended) return ["suspended"];
  if (waitsFor.length > 0) return waitsFor.every((id) => tables.liveJobs.has(id)) ? ["dependency"] : [];
  if (!service) return obstacles(tables, job, job.definition);
  const next = nextReplica(tables, job, Number.POSITIVE_INFINITY);
  if (next) return obstacles(tables, job, next);
  return service.updated === service.wanted && counts.running === service.wanted ? ["running"] : [];
}

/** P3, once faults have stopped and only replicas run: whatever still waits cannot run, and says why. */
export function checkReasons(world: World, answers: WhyView[]): void {
  for (const job of world.tables.liveJobs.values()) {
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

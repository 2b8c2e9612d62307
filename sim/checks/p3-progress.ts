import type { JobRecord } from "../../src/model/records.ts";
import type { WhyView } from "../../src/model/views.ts";
import type { World } from "../world/world.ts";
import { waysToHost } from "./amounts.ts";
import { applicationOf, beyond, capsOn } from "./queues.ts";

/** Why a job cannot start on a cluster that is whole and idle, in the terms of `berth why`. */
function trueReasons({ tables, nodes }: World, job: JobRecord): WhyView["code"][] {
  if (job.suspended) return ["suspended"];
  if (job.waitsFor.length > 0) return job.waitsFor.every((id) => tables.liveJobs.has(id)) ? ["dependency"] : [];
  const ways = waysToHost(
    job,
    [...nodes.values()].map(({ info }) => info),
  );
  if (ways.length === 0) return ["too-large"];
  const caps = capsOn(tables.queues, job);
  if (ways.every((booked) => caps.some((cap) => beyond(cap, booked, booked)))) return ["quota"];
  const lacksSeat = caps.some((cap) => {
    const seated = new Set(
      [...tables.liveJobs.values()].filter((other) => other.seated && cap.covers(other)).map(applicationOf),
    );
    return seated.size >= (cap.maxApplications ?? Number.POSITIVE_INFINITY) && !seated.has(applicationOf(job));
  });
  return lacksSeat && !job.definition.preemptible ? ["quota"] : [];
}

/** P3, once faults have stopped and nothing runs any more: whatever still waits cannot run, and says why. */
export function checkReasons(world: World, answers: WhyView[]): void {
  for (const job of world.tables.liveJobs.values()) {
    const why = answers.find((answer) => answer.job === job.id);
    const reasons = trueReasons(world, job);
    if (why && reasons.includes(why.code)) {
      world.count("a job is left waiting for a true reason");
      continue;
    }
    const truth = reasons.length > 0 ? `the reason is ${reasons}` : "it could run";
    const asked = JSON.stringify(job.definition.parts);
    world.fail(
      "P3",
      `job ${job.id} waits on an idle cluster, saying "${why?.reason}", but ${truth} (${job.queue}, ${asked})`,
    );
  }
}

import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { Decision } from "../store/decision.ts";
import type { Check, World } from "../world/world.ts";
import { jobOf, liveWhere, total } from "./accounting.ts";
import { applicationOf, beyond, type Cap, capsOn } from "./queues.ts";

/** P8: no placement takes a queue, user or group beyond a cap. Work that a new configuration finds running may stay. */
export function withinQuotas(world: World): Check {
  const { tables } = world;

  function checkResources(attempt: AttemptRecord, cap: Cap): void {
    const counts = (other: AttemptRecord): boolean => other.id <= attempt.id && other.reservation === null;
    const used = total(liveWhere(tables, (other) => counts(other) && cap.covers(jobOf(tables, other))));
    const resource = beyond(cap, used, attempt.resources);
    if (resource)
      world.fail(
        "P8",
        `attempt ${attempt.id} takes ${resource} to ${used[resource]}; ${cap.title} is ${cap.max[resource]}`,
      );
    if (used.milliCpus === cap.max.milliCpus) world.count("a placement fills a quota exactly");
  }

  function checkApplications(job: JobRecord, cap: Cap, { before, placed }: Decision): void {
    if (cap.maxApplications === undefined || job.definition.policy.preemptible) return;
    if (!job.countsAsRunning) world.fail("P8", `job ${job.id} runs without counting against ${cap.title}`);
    const admitted = [...tables.liveJobs.values()].filter((other) => other.countsAsRunning && cap.covers(other));
    const wasAdmitted = (other: JobRecord): boolean =>
      !before.has(other.id) || before.get(other.id)?.countsAsRunning === true;
    const isAdopted = (other: JobRecord): boolean =>
      placed.some((attempt) => attempt.adopted && attempt.job === other.id);
    if (
      admitted.some((other) => (wasAdmitted(other) || isAdopted(other)) && applicationOf(other) === applicationOf(job))
    )
      return;
    const running = new Set(admitted.map(applicationOf)).size;
    if (running === cap.maxApplications) world.count("a placement starts the last application that a quota allows");
    if (running > cap.maxApplications)
      world.fail("P8", `job ${job.id} makes ${running} running applications; ${cap.title} is ${cap.maxApplications}`);
  }

  return {
    committed(decision): void {
      for (const attempt of decision.placed) {
        const job = jobOf(tables, attempt);
        if (attempt.reservation !== (job.reservation?.id ?? null))
          world.fail("P8", `attempt ${attempt.id} is charged wrongly`);
        for (const cap of attempt.reservation === null && !attempt.adopted ? capsOn(tables.queues, job) : []) {
          checkResources(attempt, cap);
          checkApplications(job, cap, decision);
        }
      }
    },
  };
}

import type { JobId } from "../../src/model/base/ids.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { Decision } from "../store/decision.ts";
import type { Check, World } from "../world/world.ts";
import { jobOf, liveWhere, total } from "./accounting.ts";
import { inBookedUnits, isWithin, levelsTo } from "./queues.ts";

/** Without a new request, no job has cause to take from the same task this often. */
const MOST_REPEATS = 12;

/** Only those who may be are preempted, no queue is pushed below its guarantee, and with no new input it stops. */
export function preemption(world: World): Check {
  const { tables } = world;
  const repeats = new Map<string, number>();
  /** By job: those that have preempted it. */
  const preemptors = new Map<JobId, Set<JobId>>();

  /** A job that is preempted in turn may preempt again, but only as often as its preemptors finish tasks. */
  function progressAgainst(id: JobId): number {
    const ended = [...(preemptors.get(id) ?? [])].map((other) => tables.jobs.get(other)?.counts);
    return ended.reduce((sum, counts) => sum + (counts ? counts.succeeded + counts.failed : 0), 0);
  }

  function checkGuarantees(preemptor: JobRecord, victim: AttemptRecord, { commit }: Decision): void {
    const stoppedNow = new Set(
      commit.events.flatMap((event) => (event.type === "job.preempting" ? event.victims : [])),
    );
    for (const { path, settings } of levelsTo(tables.queues, victim.queue)) {
      const floor = inBookedUnits(settings.guaranteed).milliCpus;
      // Nominations count for a queue too, and only the scheduler knows their size.
      const hasNominations = [...tables.liveJobs.values()].some(
        ({ queue, nominations }) => nominations.length > 0 && isWithin(queue, path),
      );
      if (!floor || isWithin(preemptor.queue, path) || hasNominations) continue;
      const firm = liveWhere(tables, (attempt) => {
        const counts = attempt.reservation === null && !jobOf(tables, attempt).definition.policy.preemptible;
        return counts && isWithin(attempt.queue, path) && (attempt.stopCause === null || stoppedNow.has(attempt.id));
      });
      const had = total(firm).milliCpus ?? 0;
      const keeps = total(firm.filter(({ id }) => !stoppedNow.has(id))).milliCpus ?? 0;
      if (had >= floor && keeps < floor)
        world.fail("preemption", `stopping attempt ${victim.id} takes ${path} below its guarantee`);
    }
  }

  function checkVictim(preemptor: JobRecord, victim: AttemptRecord, decision: Decision): void {
    const { kind, definition } = jobOf(tables, victim);
    const { preemptible, atMostOnce } = definition.policy;
    const what = `job ${preemptor.id} preempts attempt ${victim.id} of job ${victim.job}`;
    if (
      preemptor.definition.policy.preemptible ||
      victim.reservation !== null ||
      atMostOnce ||
      (!preemptible && victim.queue === preemptor.queue)
    )
      world.fail("preemption", `${what}, which it may not`);
    if (!preemptible) checkGuarantees(preemptor, victim, decision);
    world.count(preemptible ? "preemptible work yields" : "a queue preempts for its guarantee");
    if (kind === "gang") world.count("a gang is preempted");

    // A verified task stays pending while its results come in.
    const votes = tables.quorums.get(preemptor.id)?.flatMap((quorum) => quorum.votes).length;
    const pair = `${preemptor.id} ${preemptor.counts.pending} ${votes} ${progressAgainst(preemptor.id)} ${victim.job} ${victim.index}`;
    preemptors.set(victim.job, (preemptors.get(victim.job) ?? new Set<JobId>()).add(preemptor.id));
    repeats.set(pair, (repeats.get(pair) ?? 0) + 1);
    if ((repeats.get(pair) as number) > MOST_REPEATS)
      world.fail("preemption", `${what} again and again: it never settles`);
  }

  return {
    committed(decision): void {
      if (decision.commit.requests.length > 0 && repeats.size > 0) repeats.clear();
      for (const event of decision.commit.events) {
        if (event.type !== "job.preempting") continue;
        const preemptor = tables.jobs.get(event.job) as JobRecord;
        for (const id of event.victims) checkVictim(preemptor, tables.attempts.get(id) as AttemptRecord, decision);
      }
      for (const { job, node } of decision.placed) {
        if (decision.before.get(job)?.nominations.some(({ nodes }) => nodes.includes(node)))
          world.count("a nominated node goes to its job");
      }
    },
  };
}

import type { AttemptId, JobId } from "../../src/model/base/ids.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { QuorumRecord } from "../../src/model/records/quorum.ts";
import type { Check, World } from "../world/world.ts";
import { jobOf, unendedWhere } from "./accounting.ts";

/** What a copy really gave. */
interface Result {
  attempt: AttemptId;
  node: string;
  said: string;
}

function agreeing(results: Result[], { said }: Result): Result[] {
  return results.filter((other) => other.said === said);
}

/** Copies go to different nodes, at most 2N-1 answer, and only what N of them really said is accepted. */
export function verification(world: World): Check {
  const { tables } = world;
  /** By job and position: the results of its present round. */
  const results = new Map<JobId, Result[][]>();
  const outvoted = new Set<string>();
  const fail = (job: JobId, what: string): void => world.fail("verification", `job ${job} ${what}`);

  function resultsOf(job: JobId, position: number): Result[] {
    const ofJob = results.get(job) ?? [];
    results.set(job, ofJob);
    ofJob[position] ??= [];
    return ofJob[position];
  }

  function noteResult({ id, job, position, node, state, reason }: AttemptRecord): void {
    const task = world.startedTasks.get(id);
    if (task?.answer && (state === "succeeded" || reason === "exit"))
      resultsOf(job, position).push({ attempt: id, node, said: `${task.answer} (${task.exitCode})` });
  }

  /** The count starts again only after a user's retry, or a failure that was accepted and is to be tried again. */
  function checkRound({ job, position, votes }: QuorumRecord, retried: boolean): void {
    const round = resultsOf(job, position);
    const { retries, copies, share } = verifyOf(tables.jobs.get(job)) as Verify;
    const dropped = round.filter(({ attempt }) => !votes.some((vote) => vote.attempt === attempt));
    const agreedToFail = dropped.some(
      (one) => !one.said.endsWith("(0)") && agreeing(dropped, one).length >= (share < 1 ? 1 : copies),
    );
    if (retried || (retries > 0 && agreedToFail))
      round.splice(0, round.length, ...round.filter((one) => !dropped.includes(one)));
    if (round.length > 2 * copies - 1) fail(job, `takes ${round.length} results for one task`);
  }

  function checkCopy(copy: AttemptRecord, { copies }: Verify): void {
    const { id, job, position, node } = copy;
    const round = resultsOf(job, position);
    const siblings = unendedWhere(tables, (other) => other.job === job && other.position === position && other.id < id);
    if ([...round, ...siblings].some((other) => other.node === node))
      fail(job, `gives ${node} a task again, as attempt ${id}`);
    if (round.some((one) => agreeing(round, one).length >= copies)) fail(job, `gives a settled task attempt ${id}`);
    if (round.length + siblings.length >= 2 * copies - 1) fail(job, `asks too many nodes, with attempt ${id}`);
    if (tables.nodes.get(node)?.standing?.probation && tables.quorums.get(job)?.[position]?.needed === 1)
      fail(job, `leaves attempt ${id} unchecked, although ${node} is on probation`);
  }

  function checkOutvoted(job: JobId, attempt: AttemptId, node: string, reopened: number): void {
    const round = resultsOf(job, tables.attempts.get(attempt)?.position as number);
    const own = round.find((one) => one.attempt === attempt);
    const { copies } = verifyOf(tables.jobs.get(job)) as Verify;
    if (!round.some((one) => one.said !== own?.said && agreeing(round, one).length >= copies))
      fail(job, `calls attempt ${attempt} outvoted, which it was not`);
    outvoted.add(`${job} ${node}`);
    world.count(
      own?.said.startsWith("the truth") && round.some(({ said }) => said.includes("lie"))
        ? "liars outvote an honest node"
        : "a lying node is outvoted",
    );
    if (reopened > 0) world.count("unchecked results are reopened");
  }

  /** Results are provisional until here, where dependants are let go. */
  function checkSuccess({ id, definition: { taskCount } }: JobRecord, { copies, share }: Verify): void {
    let checked = 0;
    for (let position = 0; position < taskCount; position++) {
      const round = resultsOf(id, position);
      const accepted = round.find(({ attempt }) => attempt === tables.quorums.get(id)?.[position]?.accepted);
      const agreeingNodes = new Set(accepted && agreeing(round, accepted).map(({ node }) => node));
      if (agreeingNodes.size >= copies) checked++;
      else if (!accepted || round.length > 1 || outvoted.has(`${id} ${accepted.node}`))
        fail(id, `accepts ${accepted?.said} from ${[...agreeingNodes]}, among ${round.map(({ said }) => said)}`);
      if (!accepted?.said.endsWith("(0)")) fail(id, "succeeds with a task that did not");
      for (const { node, said } of round)
        if (said !== accepted?.said && !outvoted.has(`${id} ${node}`)) fail(id, `lets ${node} get away with ${said}`);
    }
    if (checked < share * taskCount - 1e-9) fail(id, `checks only ${checked} of its ${taskCount} tasks`);
    if ([...tables.jobs.values()].some(({ definition }) => definition.after.includes(id)))
      world.count("a dependant waits for a verified job");
  }

  return {
    committed({ commit, placed, ended }): void {
      if (commit.quorums.length === 0) return;
      ended.forEach(noteResult);
      const retried = new Set<JobId>();
      for (const event of commit.events) {
        if (event.type === "job.outvoted") checkOutvoted(event.job, event.attempt, event.node, event.reopened);
        if (event.type === "job.retried") retried.add(event.job);
      }
      for (const quorum of commit.quorums) checkRound(quorum, retried.has(quorum.job));
      for (const attempt of placed) {
        const verify = verifyOf(jobOf(tables, attempt));
        if (verify) checkCopy(attempt, verify);
      }
      for (const job of commit.jobs) {
        const verify = verifyOf(job);
        if (verify && job.state === "succeeded") checkSuccess(job, verify);
        if (job.reason?.includes("nodes agree")) world.count("a task fails for want of agreement");
      }
    },
  };
}

type Verify = Record<"copies" | "share" | "retries", number>;

function verifyOf(job: JobRecord | undefined): Verify | undefined {
  if (job?.kind !== "verified") return undefined;
  return { copies: job.definition.copies ?? 1, share: job.verify.share, retries: job.definition.policy.retries ?? 0 };
}

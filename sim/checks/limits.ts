import type { AttemptId } from "../../src/model/base/ids.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { Task } from "../nodes/task.ts";
import { REACTION_MS } from "../servers/connection.ts";
import type { Check, World } from "../world/world.ts";
import { jobOf } from "./accounting.ts";

/** For the drift of clocks, and timers that are rounded up. */
const SLACK_MS = 10;

/** One attempt with a time limit or a warning. Instants are in true time. */
interface LimitHistory {
  /** Every limit that it has had, and when the last was committed. */
  limitsMs: number[];
  changedAtMs: number;
  /** How often its `stopBy` has been set or lifted. */
  moves: number;
  killAtMs?: number;
  /** How long it had run at SIGTERM, and the shortest limit that its launcher can have believed in then. */
  stopped?: { ranMs: number; limitMs: number };
}

/** A task is stopped at its time limit, as last changed, and no sooner. It is warned first, and once for each deadline. */
export function limits(world: World): Check {
  const { tables, clock } = world;
  const histories = new Map<AttemptId, LimitHistory>();
  const isUndisturbed = ({ startedAtMs }: Task): boolean => world.nodesDisturbedUntilMs < startedAtMs;

  function note(attempt: AttemptRecord, history: LimitHistory): void {
    const { timeLimitMs, stopBy } = attempt;
    if (timeLimitMs !== undefined && timeLimitMs !== history.limitsMs.at(-1)) {
      history.limitsMs.push(timeLimitMs);
      history.changedAtMs = clock.nowMs;
    }
    if (stopBy?.killAtMs !== history.killAtMs) history.moves++;
    history.killAtMs = stopBy?.killAtMs;
  }

  function checkEnd({ id, reason, job }: AttemptRecord, { stopped, limitsMs, moves }: LimitHistory): void {
    histories.delete(id);
    const task = world.startedTasks.get(id);
    if (!task || !stopped) return;
    if (reason === "timeout" && stopped.ranMs < stopped.limitMs - SLACK_MS)
      world.fail("limits", `attempt ${id} of job ${job} times out after ${stopped.ranMs} of its ${stopped.limitMs} ms`);
    const { warning } = task.order;
    // A window that comes at short notice leaves no time for a warning.
    const foreseen = reason === "timeout" ? moves <= 1 : moves === 0 && (reason === "drain" || reason === "preemption");
    if (!warning || !task.listens || !foreseen || limitsMs.length > 1 || !isUndisturbed(task)) return;
    const [warnedAtMs = Number.POSITIVE_INFINITY] = task.warnedAtMs;
    const noticeMs = task.startedAtMs + stopped.ranMs - warnedAtMs;
    if (noticeMs < (reason === "timeout" ? warning.leadMs - SLACK_MS : 0))
      world.fail("limits", `attempt ${id} is stopped for a ${reason} without its warning`);
    world.count(reason === "timeout" ? "a task is warned of its time limit" : "a task is warned of a stop");
  }

  return {
    committed({ commit, placed, ended }): void {
      for (const attempt of placed) {
        const { kind, definition } = jobOf(tables, attempt);
        const limitsMs = [definition.policy.timeLimitMs ?? Number.POSITIVE_INFINITY];
        if (kind !== "service") histories.set(attempt.id, { limitsMs, changedAtMs: 0, moves: 0 });
      }
      const changes = commit.events.flatMap((event) => (event.type === "job.changed" ? event : []));
      for (const attempt of commit.attempts) {
        const history = histories.get(attempt.id);
        // Its node is told of each change, though the record shows only the last of a batch.
        for (const { job, seq, to } of changes)
          if (history && job === attempt.job && seq > attempt.placedSeq && to.timeLimitMs !== null)
            note({ ...attempt, timeLimitMs: to.timeLimitMs }, history);
        if (history) note(attempt, history);
        if (history && ended.includes(attempt)) checkEnd(attempt, history);
      }
    },
    signalled(task, signal): void {
      const { order, node, startedAtMs, warnedAtMs, interrupted } = task;
      const history = histories.get(order.attempt);
      if (!history || signal === "SIGKILL") return;
      const { limitsMs, changedAtMs, moves } = history;
      const fail = (what: string): void => world.fail("limits", `attempt ${order.attempt} ${what}`);
      if (signal !== "SIGTERM") {
        if (signal !== order.warning?.signal || interrupted) fail(`gets a stray ${signal}`);
        if (warnedAtMs.length >= limitsMs.length + moves) fail("is warned twice of one deadline");
        return;
      }
      const ranMs = clock.nowMs - startedAtMs;
      const knowsLatest = limitsMs.length === 1 || node.isReachable(changedAtMs);
      history.stopped = { ranMs, limitMs: knowsLatest ? (limitsMs.at(-1) as number) : Math.min(...limitsMs) };
      if (ranMs > Math.max(...limitsMs) + REACTION_MS && isUndisturbed(task))
        fail(`runs for ${ranMs} ms, past its limit`);
    },
  };
}

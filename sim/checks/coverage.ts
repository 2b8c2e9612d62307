import { RefusedError } from "../../src/client/transport/errors.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { ClusterEvent } from "../../src/model/records/events.ts";
import type { Situation } from "../engine/situations.ts";
import type { Decision } from "../store/decision.ts";
import type { Check, World } from "../world/world.ts";
import { jobOf } from "./accounting.ts";

const BY_EVENT: Partial<Record<ClusterEvent["type"], Situation>> = {
  "node.removed": "a node is removed",
  "reservation.changed": "a reservation is changed",
  "reservation.moved": "a reservation moves to another node",
  "reservation.degraded": "a reservation is degraded",
  "reservation.closed": "a recurring reservation closes a window",
  "cluster.restored": "a cluster is restored",
  "service.rolled-out": "a version has all its replicas ready",
  "fleet.failed": "a provider fails, and its fleet backs off",
  "fleet.removed": "a fleet is removed",
  "step.resumed": "a user ends a pause",
  "schedule.updated": "a schedule is changed",
};

const BY_REASON: Partial<Record<NonNullable<AttemptRecord["reason"]>, Situation>> = {
  timeout: "a task reaches its time limit",
  drain: "a forced drain requeues a task",
  gang: "a gang is stopped for one rank",
  reservation: "work is cleared for a window",
  unhealthy: "an unhealthy replica is replaced",
  moot: "a copy is stopped because its task is decided",
};

/** Counts the rare situations that no check has its own reason to notice. */
export function coverage(world: World): Check {
  const { tables } = world;
  const placedBeforeWelcome = new Map<string, number>();
  const countIf = (happened: unknown, situation: Situation | undefined): void => {
    if (happened && situation) world.count(situation);
  };

  function noteChange({ job, from, to }: Extract<ClusterEvent, { type: "job.changed" }>): void {
    const extended = (to.timeLimitMs ?? 0) > (from.timeLimitMs ?? Number.POSITIVE_INFINITY);
    countIf(to.queue !== from.queue, "a job moves to another queue");
    countIf(extended && tables.jobs.get(job)?.counts.running, "a running job is extended");
  }

  function noteEvent(event: ClusterEvent, { before, placed, ended }: Decision): void {
    countIf(true, BY_EVENT[event.type]);
    if (event.type === "job.retried") countIf(before.get(event.job)?.endedAtMs, "a user retries an ended job");
    if (event.type === "job.changed") noteChange(event);
    if (event.type === "job.ended" && event.reason?.includes("which it waits for"))
      world.count("a job is cancelled by its dependency");
    if (event.type === "node.lost" && ended.some(({ node }) => node === event.node))
      world.count("a node is lost with work on it");
    if (event.type === "node.joined" && world.nodes.get(event.node)?.tasks.size)
      world.count("a lost node returns with stale work");
    if (event.type === "reservation.opened" && placed.some(({ reservation }) => reservation === event.id))
      world.count("bound work starts as its window opens");
    if (event.type === "service.scaled" && event.by === null) {
      countIf(event.from === 0, "a request wakes a service from zero");
      countIf(event.to === 0, "an idle service scales to zero");
    }
    for (const { draining } of event.type === "queues.changed" ? event.queues.unlisted : [])
      world.count(draining ? "a removed queue drains" : "a queue is made on demand");
  }

  function noteEnd(attempt: AttemptRecord): void {
    const { state, reason, stopCause, startedAtMs, restartCount } = attempt;
    const { definition, counts } = jobOf(tables, attempt);
    const { atMostOnce, retries = 0, requeueOnTimeout, maxFailures } = definition.policy;
    countIf(reason === "timeout" && requeueOnTimeout, "a task is requeued at its time limit");
    countIf(counts.failed === maxFailures && counts.cancelled > 0, "a job is halted by its failures");
    countIf(reason, BY_REASON[reason ?? "exit"]);
    countIf(state === "lost" && atMostOnce, "an at-most-once task fails with its node");
    countIf(state === "succeeded" && stopCause === "cancel", "a task ends by itself while it is being cancelled");
    countIf(state === "cancelled" && startedAtMs === null, "a start is stopped before its node hears of it");
    countIf(attempt.replica && reason === "exit", "a replica crashes");
    countIf(state === "failed" && restartCount < retries, "a failed task is tried again");
  }

  return {
    committed(decision): void {
      for (const event of decision.commit.events) noteEvent(event, decision);
      decision.ended.forEach(noteEnd);
    },
    agentReceived(node, message): void {
      if (message.type === "welcome") placedBeforeWelcome.set(node.name, tables.counters?.lastAttempt ?? 0);
    },
    started({ order, node }): void {
      countIf(order.attempt <= (placedBeforeWelcome.get(node.name) ?? 0), "a start is sent again");
      if (order.restartCount === 0 || tables.quorums.has(order.job)) return;
      for (const { tasks } of world.nodes.values()) {
        for (const { order: other } of tasks)
          if (other !== order && other.job === order.job && other.index === order.index)
            world.count("a task runs twice at once, once out of sight");
      }
    },
    answered({ request }, outcome): void {
      const refusal = !outcome.ok && outcome.error instanceof RefusedError ? outcome.error : undefined;
      if (request.type === "change" && refusal?.message.startsWith("the reservation"))
        world.count("an extension is refused for a reservation");
      countIf(refusal?.details.reservations, "a reservation is refused for what is in the way");
    },
  };
}

import { isDeepStrictEqual } from "node:util";
import { RefusedError } from "../../src/client/transport/errors.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { Envelope } from "../../src/server/loop/leader.ts";
import { copy, isOfKubernetes } from "../store/tables.ts";
import type { Check, World } from "../world/world.ts";

function keyOf({ caller, key }: Envelope): string {
  return `${caller} ${key}`;
}

/** P2: what clients and nodes are told is already stored, a request takes effect once, and outcomes are the real ones. */
export function nothingLost(world: World): Check {
  const { tables } = world;
  const carriedOut = new Set<string>();
  const denied = new Set<string>();
  const jobNames = new Set<string>();

  function checkOutcome({ id, node, state, reason, exitCode, released }: AttemptRecord): void {
    if (world.isKubeNode(node)) return;
    const task = world.startedTasks.get(id);
    const finished = task?.exitCode === 0 && !task.interrupted;
    // One that leaves after the warning of a stop may only have saved its work.
    const inDoubt = state === "lost" || (task?.warnedAtMs.length && (state === "preempted" || state === "cancelled"));
    // P10 has the rest: a cancel may overtake an upload, and an upload may fail.
    if (reason === "incomplete" || (released && state === "cancelled")) return;
    // A user's requeue holds even for a task that ends before it is stopped.
    if (!inDoubt && reason !== "requeue" && finished !== (state === "succeeded"))
      world.fail("P2", `attempt ${id} is stored as ${state}, but ${finished ? "finished" : "did not finish"} its work`);
    if (reason === "exit" && exitCode !== task?.exitCode) world.fail("P2", `attempt ${id} has the wrong exit code`);
  }

  return {
    committed({ commit, before, ended }): void {
      for (const { key } of commit.requests) {
        if (carriedOut.has(key)) world.fail("P2", `the request ${key} took effect twice`);
        if (denied.has(key))
          world.fail("P2", `the request ${key} took effect after its client was told that it had not`);
        carriedOut.add(key);
      }
      for (const job of commit.jobs) {
        const { id, name, kind, parent } = job;
        if (before.get(id) || parent || isOfKubernetes(job)) continue;
        if (jobNames.has(name) && kind !== "service" && kind !== "schedule")
          world.fail("P2", `job ${id} is the second to come of the submission ${name}`);
        jobNames.add(name);
      }
      ended.forEach(checkOutcome);
    },
    requested(envelope): void {
      if (carriedOut.has(keyOf(envelope))) world.count("a request is repeated after it took effect");
    },
    answered(envelope, outcome): void {
      const key = keyOf(envelope);
      const { request } = envelope;
      if (outcome.ok) {
        const stored = tables.requests.get(key)?.reply;
        const kept = stored !== undefined && isDeepStrictEqual(stored, copy(outcome.value));
        if (!kept || (request.type === "submit" && !jobNames.has(request.job.name)))
          world.fail("P2", `the request ${key} was acknowledged, and the store does not have it`);
      } else if (outcome.error instanceof RefusedError && outcome.error.code === "internal") {
        world.fail("bug", `the request ${key} tripped the core`);
      } else if (outcome.error.mayHaveTakenEffect) world.count("a client gives up without knowing the outcome");
      else if (carriedOut.has(key))
        world.fail("P2", `the request ${key} took effect, and its client was told that it had not`);
      else denied.add(key);
    },
    started({ order: { attempt, item, index } }): void {
      if (attempt > (tables.counters?.lastAttempt ?? 0))
        world.fail("P2", `attempt ${attempt} starts before it is stored`);
      if (item !== null && item !== `item ${index}`) world.fail("P2", `attempt ${attempt} is given ${item}`);
    },
  };
}

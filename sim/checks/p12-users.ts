import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { Decision } from "../store/decision.ts";
import { isOfKubernetes, type Tables } from "../store/tables.ts";
import type { Check, World } from "../world/world.ts";
import { definitionOf, jobOf } from "./accounting.ts";

export function isOpenTo({ nodes, users }: Tables, node: string, user: string): boolean {
  const { info, rejoined, openTo = [] } = nodes.get(node) ?? {};
  return (
    !(info?.sharedAccount || rejoined) ||
    openTo === "everyone" ||
    openTo.includes(user) ||
    users.get(user)?.admin === true
  );
}

/** P12: nothing runs for a disabled user or on a node that is closed to them, and a task's ports are its own. */
export function usersApart(world: World): Check {
  const { tables } = world;

  function checkPlacement(attempt: AttemptRecord): void {
    const { id, node, user, ports } = attempt;
    if (!isOpenTo(tables, node, user))
      world.fail("P12", `attempt ${id} is placed on ${node}, which is closed to ${user}`);
    const { step, suspensions } = jobOf(tables, attempt);
    if (step && tables.jobs.get(step.workflow)?.suspensions !== suspensions)
      world.fail("P12", `attempt ${id} is placed before its job has caught up with its workflow`);
    if (Array.isArray(tables.nodes.get(node)?.openTo)) world.count("a node that is open to some takes work");
    const declared =
      jobOf(tables, attempt).kind === "gang" ? undefined : definitionOf(tables, attempt).parts[0]?.shape.ports;
    if (declared?.some((port) => !ports.includes(port))) world.fail("P12", `attempt ${id} has not booked its ports`);
    if (declared) world.count("a task books a port");
  }

  function checkDisabled({ commit }: Decision): void {
    const touched = commit.users.length > 0 ? tables.liveAttempts.values() : commit.attempts;
    for (const attempt of touched) {
      const { id, user, stopCause } = attempt;
      if (!tables.liveAttempts.has(id) || !tables.users.get(user)?.disabled) continue;
      if (isOfKubernetes(jobOf(tables, attempt))) continue;
      if (stopCause === null) world.fail("P12", `attempt ${id} goes on for ${user}, who is disabled`);
      world.count("a disabled user's task is stopped");
    }
    for (const event of commit.events) {
      const isMade = event.type === "job.submitted" && !isOfKubernetes(tables.jobs.get(event.job));
      if (isMade && tables.users.get(event.user)?.disabled && commit.users.length === 0)
        world.fail("P12", `job ${event.job} is made for ${event.user}, who is disabled`);
    }
  }

  return {
    committed(decision): void {
      decision.placed.forEach(checkPlacement);
      checkDisabled(decision);
    },
  };
}

import type { AttemptId } from "../../src/model/base/ids.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { ClusterEvent } from "../../src/model/records/events.ts";
import type { Decision } from "../store/decision.ts";
import type { Check, World } from "../world/world.ts";

/** No instance is made twice or leaked, none goes under a task, a reservation or a result, and a fleet keeps to its size. */
export function fleets(world: World): Check {
  const { tables, cloud } = world;
  const ordered = new Set<string>();
  /** Those that a provider made after their fleet had been told that they did not exist. */
  const latecomers = new Set<string>();
  /** The attempts with results that were left on their nodes. */
  const left = new Set<AttemptId>();
  const lostInstances = new Set<string>();
  const outOfService = { lost: new Set<string>(), drained: new Set<string>() };

  const memberOf = (name: string): { state: string } | undefined =>
    [...tables.fleets.values()].flatMap(({ members }) => members).find((member) => member.name === name);

  /** Of a fleet's nodes, only a lost instance is given up with a result that was left on it. */
  function checkResults({ id, node, missing = [] }: AttemptRecord): void {
    const isGivenUp = missing.some(({ cause }) => cause?.includes("removed from the cluster by the fleet"));
    if (left.delete(id) && isGivenUp && !lostInstances.has(node))
      world.fail("fleets", `${node} is given up with a result that attempt ${id} left on it`);
    if (missing.some(({ state }) => state === "left")) left.add(id);
  }

  function checkRemoval(node: string, by: string, previous: ClusterEvent | undefined): void {
    const [lost, drained] = [outOfService.lost.delete(node), outOfService.drained.delete(node)];
    if (lost && ordered.has(node)) lostInstances.add(node);
    if (!by.startsWith("the fleet") || drained) return;
    world.count(lost ? "a lost instance is given up" : "an idle instance is given up");
    // A node is taken out of its reservations in the steps just before it is removed.
    const reservation = previous?.type === "reservation.moved" ? previous.reservation : undefined;
    if (!lost && reservation?.nodes.some(({ name, removed }) => name === node && removed))
      world.fail("fleets", `${node} is given up, although ${reservation.name} holds it`);
  }

  function checkGrowth(name: string, { commit }: Decision): void {
    const { spec, members = [] } = tables.fleets.get(name) ?? {};
    if (spec?.kind !== "elastic" || commit.events.some(({ type }) => type === "fleet.applied")) return;
    if (members.length > spec.max) world.fail("fleets", `${name} grows to ${members.length}, beyond its maximum`);
    if (members.length > spec.target) world.count("a fleet grows for waiting work");
  }

  return {
    committed(decision): void {
      const { events } = decision.commit;
      for (const [at, event] of events.entries()) {
        if (event.type === "node.lost") outOfService.lost.add(event.node);
        else if (event.type === "node.joined") outOfService.lost.delete(event.node);
        else if (event.type === "node.drained") outOfService.drained.add(event.node);
        else if (event.type === "node.undrained") outOfService.drained.delete(event.node);
        else if (event.type === "node.removed") checkRemoval(event.node, event.by, events[at - 1]);
        else if (event.type === "fleet.member" && event.to === "joining") checkGrowth(event.fleet, decision);
        else if (event.type === "fleet.failed" && event.cause.startsWith("the server stopped"))
          world.count("a leader is replaced before it has made an instance");
      }
      for (const attempt of [...decision.ended, ...decision.commit.amended]) checkResults(attempt);
    },
    instanceOrdered(name): void {
      if (ordered.has(name)) world.fail("fleets", `the instance ${name} is made twice`);
      ordered.add(name);
    },
    instanceCreated(name): void {
      if (!memberOf(name)) latecomers.add(name);
    },
    instanceDestroyed(name): void {
      const { state = "unclaimed" } = memberOf(name) ?? {};
      if (state === "unclaimed") world.count("an instance that nothing claims is destroyed");
      else if (state !== "destroying" || tables.nodes.has(name))
        world.fail("fleets", `the instance ${name} is destroyed while it is ${state}`);
      for (const { order } of world.nodes.get(name)?.tasks ?? [])
        if (tables.liveAttempts.has(order.attempt))
          world.fail("fleets", `the instance ${name} is destroyed under attempt ${order.attempt}`);
    },
    outstanding(): string | undefined {
      const records = [...tables.fleets.values()];
      const hasFleet = (instance: string): boolean =>
        records.some(({ name, id }) => instance.startsWith(`${name}-${id}-`));
      // Once a fleet's record has gone, nothing says how to look for what its provider made too late.
      const leaked = [...cloud.instances].find((name) => !memberOf(name) && (hasFleet(name) || !latecomers.has(name)));
      if (leaked) return `the instance ${leaked} has leaked`;
      for (const { name, spec, members, removing } of records) {
        if (spec.kind !== "elastic") continue;
        const most = spec.idleMs === null ? spec.max : spec.min;
        if (removing || members.length < spec.min || members.length > most)
          return `the idle fleet ${name} has ${members.length} instances`;
      }
      return cloud.pending > 0 ? "the provider is still at work" : undefined;
    },
  };
}

import type { Shape } from "../../src/model/job/definition.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { Node } from "../nodes/node.ts";
import type { TaskHost } from "../nodes/task.ts";
import type { Check, World } from "../world/world.ts";
import { type Amounts, bookingOn, definitionOf, fits, liveWhere, overrun, ranksOf, total } from "./accounting.ts";

function overbooked(
  node: TaskHost,
  bookings: { resources: Amounts; gpus: string[]; ports: number[] }[],
): string | undefined {
  const devices: (string | number)[] = [];
  for (const { gpus, ports } of bookings) devices.push(...gpus, ...ports);
  const shared = devices.find((device, at) => devices.indexOf(device) !== at);
  return shared === undefined ? overrun(total(bookings), node.info.capacity) : `GPU or port ${shared}`;
}

/** P1: neither bookings nor real processes ever exceed a node, and capacity returns only when the processes have gone. */
export function noOverbooking(world: World): Check {
  const { tables } = world;
  const nodeOf = (attempt: AttemptRecord): Node => world.nodes.get(attempt.node) as Node;

  function checkBooking(attempt: AttemptRecord, { name, info }: Node): void {
    const { id, resources, ports, position } = attempt;
    const ranks = ranksOf(definitionOf(tables, attempt));
    const shape = (ranks[position] ?? ranks[0]) as Shape;
    const due = bookingOn(info, shape);
    const hasPort = shape.port === "auto" ? ports.length === 1 : !shape.port || ports[0] === shape.port;
    if (!fits({ info, beside: [] }, shape))
      world.fail("P1", `attempt ${id} is placed on ${name}, which does not suit it`);
    if (overrun(resources, due) || overrun(due, resources) || !hasPort)
      world.fail("P1", `attempt ${id} books ${JSON.stringify([resources, ports])}, and needs ${JSON.stringify(due)}`);
    if (info.blocks && info.blocks > 1 && resources.milliCpus !== shape.resources.milliCpus)
      world.count("a request is rounded up to whole blocks");
  }

  function checkPlacement(attempt: AttemptRecord): void {
    const node = nodeOf(attempt);
    const booked = liveWhere(tables, (other) => other.node === node.name);
    const resource = overbooked(node, booked);
    if (resource) world.fail("P1", `attempt ${attempt.id} overbooks ${resource} on ${node.name}`);
    if (attempt.gpus.length !== (attempt.resources.gpus ?? 0)) world.fail("P1", `attempt ${attempt.id} lacks its GPUs`);
    checkBooking(attempt, node);
    for (const { order } of node.tasks) {
      if (tables.liveAttempts.has(order.attempt)) continue;
      world.fail("P1", `attempt ${attempt.id} is placed on ${node.name}, where attempt ${order.attempt} runs unbooked`);
    }
  }

  function checkEnd(attempt: AttemptRecord): void {
    if (attempt.state === "lost") return;
    for (const { order } of nodeOf(attempt).tasks) {
      if (order.attempt === attempt.id) world.fail("P1", `attempt ${attempt.id} is released while its processes run`);
    }
  }

  return {
    committed({ placed, released }): void {
      // The nodes of Kubernetes are left to pods.ts.
      for (const attempt of released) if (!world.isKubeNode(attempt.node)) checkEnd(attempt);
      for (const attempt of placed) if (!world.isKubeNode(attempt.node)) checkPlacement(attempt);
    },
    started({ node, order }): void {
      const resource = overbooked(
        node,
        [...node.tasks].map(({ order: { resources, gpus, port } }) => ({ resources, gpus, ports: port ? [port] : [] })),
      );
      if (resource) world.fail("P1", `attempt ${order.attempt} starts on ${node.name} beyond its ${resource}`);
      const booking = tables.attempts.get(order.attempt);
      if (booking && !tables.liveAttempts.has(booking.id) && booking.state !== "lost")
        world.fail("P1", `attempt ${order.attempt} starts after its capacity was returned`);
    },
  };
}

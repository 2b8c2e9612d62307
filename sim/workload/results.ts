import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import { ADMIN, type World } from "../world/world.ts";

/** Repairs what kept a file from being read, and asks for it again. */
function collectResults(world: World, { job, step, node }: AttemptRecord, discard = false): void {
  world.nodes.get(node)?.disk.unreadable.clear();
  world.client(ADMIN).send({ type: "collect", job: step?.workflow ?? job, task: null, discard });
}

export function collectLeftResults(world: World): void {
  const attempts = [...world.tables.retainedAttempts.values()];
  const left = attempts.find(({ missing }) => missing?.some(({ state }) => state === "left"));
  if (left) collectResults(world, left);
}

/** Now and then someone collects or discards results that are still on a node. */
export function driveResults(world: World): void {
  world.every(1500, () => {
    const attempt = world.random.pick(world.tables.retainedAttempts.values());
    if (attempt) collectResults(world, attempt, world.random.chance(0.2));
  });
}

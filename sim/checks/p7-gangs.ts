import type { Check, World } from "../world/world.ts";
import { liveWhere } from "./accounting.ts";

/** P7: a gang's ranks are placed in one commit, each on a node of its own, and when one stops, all are stopping. */
export function gangsWhole(world: World): Check {
  return {
    committed({ commit, placed }): void {
      for (const { id, definition, gang } of commit.jobs.filter((job) => job.kind === "gang")) {
        const live = liveWhere(world.tables, ({ job }) => job === id);
        const fresh = placed.filter(({ job }) => job === id);
        const sizes = [
          live.length,
          new Set(fresh.map(({ node }) => node)).size,
          new Set(fresh.map(({ index }) => index)).size,
        ];
        if (fresh.length > 0 && sizes.some((size) => size !== definition.taskCount))
          world.fail(
            "P7",
            `job ${id} is a gang of ${definition.taskCount}, and is placed on ${fresh.map(({ node }) => node)}`,
          );
        if (fresh.length > 0 && definition.parts.length > 1) world.count("a gang of mixed shapes is placed");

        const halted = commit.attempts.find(
          ({ job, state, reason, released, endedAtMs, index }) =>
            job === id &&
            (state === "succeeded" || reason === "incomplete" || (released && endedAtMs === null)
              ? index === 0 && gang.stopWhen === "master-done"
              : state === "stopping" || endedAtMs !== null),
        );
        const spared = halted && fresh.length === 0 && live.find(({ state }) => state !== "stopping");
        if (spared)
          world.fail("P7", `attempt ${halted.id} of job ${id} is ${halted.state}, and attempt ${spared.id} runs on`);
      }
    },
    started({ order: { attempt, gang, taskCount, index }, node }): void {
      if (gang && (gang.peers.length !== taskCount || gang.peers[index]?.address !== node.info.address))
        world.fail("P7", `attempt ${attempt} is told the wrong peers`);
    },
  };
}

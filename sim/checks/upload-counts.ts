import type { Check, World } from "../world/world.ts";

/** A job says truly how many of its attempts, or of its steps', wait for their uploads. */
export function uploadCounts(world: World): Check {
  const { tables } = world;
  return {
    committed({ commit }): void {
      const touched = [
        ...commit.jobs.map(({ id }) => id),
        ...commit.attempts.flatMap(({ job, step }) => [job, step?.workflow ?? job]),
      ];
      const waiting = [...tables.uploadingAttempts.values()];
      for (const id of new Set(touched)) {
        const said = tables.jobs.get(id)?.uploading ?? 0;
        const { length } = waiting.filter(({ job, step }) => job === id || step?.workflow === id);
        if (said !== length)
          world.fail("P10", `job ${id} counts ${said} attempts that wait for uploads, and has ${length}`);
      }
    },
  };
}

import type { Process } from "../engine/machine.ts";
import type { Check, World } from "../world/world.ts";

/** P9: only the last server to have been given the lease commits, and the history is one line without gaps. */
export function oneLeader(world: World): Check {
  let lease: { server: Process; epoch: number } | undefined;
  let lastSeq = 0;
  let lastMs = 0;
  return {
    leased(server, epoch): void {
      lease = { server, epoch };
    },
    committed({ server, epoch, commit, placed, ended, nowMs }): void {
      const { name } = server.machine;
      if (server !== lease?.server || epoch !== lease.epoch)
        world.fail(
          "P9",
          `${name} commits in epoch ${epoch}, after ${lease?.server.machine.name} began epoch ${lease?.epoch}`,
        );
      lastSeq += commit.events.length + placed.length + ended.length;
      if (commit.counters.lastSeq !== lastSeq)
        world.fail("P9", `${name} decided on a history other than the stored one`);
      if (nowMs < lastMs) world.fail("P9", `${name} turns cluster time back by ${lastMs - nowMs} ms`);
      lastMs = nowMs;
    },
  };
}

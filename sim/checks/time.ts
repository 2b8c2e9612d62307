import type { Check, World } from "../world/world.ts";

/** More than all the skews and small steps of a run come to, and far less than any large jump. */
const SLACK_MS = 600_000;

/**
 * Nothing is decided by a clock that has briefly jumped, and no jump makes history go early. Whatever is due fires by the
 * time of its commit, so it is that time which is checked.
 */
export function time(world: World): Check {
  /** A cluster that begins under a wrong clock has nothing older by which to know, and nothing older to lose. */
  let beganAheadMs: number | undefined;
  return {
    committed({ server, nowMs }): void {
      beganAheadMs ??= Math.max(0, nowMs - world.trueTimeMs);
      const aheadMs = nowMs - world.trueTimeMs - world.lastingJumpsMs;
      if (aheadMs > SLACK_MS) world.fail("time", `${server.machine.name} decides at a time ${aheadMs} ms ahead`);
      if (server.machine.briefJumpMs > 0) world.count("a leader decides during a brief jump of its clock");
      if (nowMs - world.trueTimeMs > SLACK_MS) world.count("a lasting jump of the clock is followed");
    },
    pruned(beforeMs): void {
      const earlyMs = beforeMs + world.plan.settings.keepMs - world.trueTimeMs - (beganAheadMs ?? 0);
      if (earlyMs > SLACK_MS) world.fail("time", `history is pruned ${earlyMs} ms early`);
    },
  };
}

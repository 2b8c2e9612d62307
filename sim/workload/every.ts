import type { World } from "../world/world.ts";

/** Does something at random moments, with this mean gap between them, until faults end. */
export function every(world: World, meanGapMs: number, deed: () => void): void {
  const { agenda, random } = world;
  const next = (): void => {
    if (agenda.nowMs >= world.faultsEndAtMs) return;
    deed();
    agenda.after(random.gap(meanGapMs), null, next);
  };
  agenda.after(random.gap(meanGapMs), null, next);
}

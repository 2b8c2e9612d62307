/** Gives the time that an instant of the history has after the mend. It never swaps two instants. */
export type Retime = (atMs: number) => number;

/** A stretch in which nothing was recorded. `spareMs` is how much may be cut from it, so that its ends stay apart. */
interface Gap {
  endMs: number;
  spareMs: number;
}

/**
 * A jump shows in the history as a gap at least as long as the lead that is left of it. Several jumps may each be
 * shorter than that, and are taken to be the longest gaps that reach into the future. A history that lies wholly in
 * the future has an endless gap before it.
 */
function suspects(instantsMs: Float64Array, nowMs: number, aheadMs: number): Gap[] {
  const future: Gap[] = [];
  for (let at = instantsMs.length - 1; at >= 0; at--) {
    const endMs = instantsMs[at] as number;
    const gap = { endMs, spareMs: endMs - (instantsMs[at - 1] ?? Number.NEGATIVE_INFINITY) - 1 };
    if (at > 0 && gap.spareMs >= aheadMs) return [gap];
    if (endMs > nowMs && gap.spareMs > 0) future.push(gap);
  }
  return future.sort((a, b) => b.spareMs - a.spareMs);
}

/**
 * Cuts the time that never passed out of a history, so that it ends at `nowMs`. What came before the jump keeps its
 * time, and what came after keeps its durations. `instantsMs` is every instant at which something happened, in order.
 */
export function cutJumps(instantsMs: Float64Array, nowMs: number): Retime {
  let leftMs = (instantsMs.at(-1) ?? nowMs) - nowMs;
  const chosen: { endMs: number; cutMs: number }[] = [];
  for (const { endMs, spareMs } of suspects(instantsMs, nowMs, leftMs)) {
    if (leftMs <= 0) break;
    chosen.push({ endMs, cutMs: Math.min(spareMs, leftMs) });
    leftMs -= spareMs;
  }
  let totalMs = 0;
  const cuts = chosen
    .sort((a, b) => a.endMs - b.endMs)
    .map(({ endMs, cutMs }) => {
      totalMs += cutMs;
      return { fromMs: endMs - cutMs, endMs, totalMs };
    });
  return (atMs) => {
    let [low, high] = [0, cuts.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((cuts[middle]?.fromMs as number) < atMs) low = middle + 1;
      else high = middle;
    }
    const cut = cuts[low - 1];
    return cut ? Math.max(atMs, cut.endMs) - cut.totalMs : atMs;
  };
}

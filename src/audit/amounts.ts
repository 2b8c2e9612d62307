/** The audit's own arithmetic, so that a fault in the core's cannot hide itself. A missing name is zero. */
export type Amounts = Readonly<Record<string, number>>;

export type Tally = Record<string, number>;

export function add(tally: Tally, amounts: Amounts, sign: 1 | -1 = 1): Tally {
  for (const name in amounts) tally[name] = (tally[name] ?? 0) + sign * (amounts[name] ?? 0);
  return tally;
}

export function total(all: Iterable<Amounts>): Tally {
  const tally: Tally = {};
  for (const amounts of all) add(tally, amounts);
  return tally;
}

/**
 * Says how `request` on top of `held` passes `limit`, if it does. Only what is requested counts: a limit that was
 * lowered under running work is not passed by a newcomer that takes none of it.
 */
export function overflow(held: Amounts, request: Amounts, limit: Amounts, unlisted = 0): string | undefined {
  for (const name in request) {
    const wanted = request[name] ?? 0;
    const after = (held[name] ?? 0) + wanted;
    const most = limit[name] ?? unlisted;
    if (wanted <= 0 || after <= most) continue;
    return name === "milliCpus" ? `cpus ${after / 1000} of ${most / 1000}` : `${name} ${after} of ${most}`;
  }
  return undefined;
}

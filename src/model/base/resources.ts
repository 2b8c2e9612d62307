/**
 * Integer amounts by name: `milliCpus`, `memory` in bytes, `gpus`, and any count that an agent declares.
 * In a request or a capacity a missing name is zero; in a quota it is unlimited.
 */
export type Resources = Readonly<Record<string, number>>;

/** The same as people and the API see it: `cpus`, which may be a fraction, in place of `milliCpus`. */
export type Amounts = Readonly<Record<string, number>>;

export const MILLI_CPUS = "milliCpus";
export const MEMORY = "memory";
export const GPUS = "gpus";
/** A Kubernetes node takes only so many pods, however small. */
export const PODS = "pods";

/** Names that a declared count may not take: ours, and those that every JavaScript object already has. */
export function isReservedResourceName(name: string): boolean {
  return [MILLI_CPUS, MEMORY, GPUS, "cpus", "cpu", "gpu"].includes(name) || name in Object.prototype;
}

export function toResources(amounts: Amounts): Resources {
  const { cpus, ...rest } = amounts;
  return cpus === undefined ? rest : { [MILLI_CPUS]: Math.round(cpus * 1000), ...rest };
}

/** For a quota: what is not listed stays unlisted. */
export function toListedAmounts(resources: Resources): Amounts {
  const { [MILLI_CPUS]: milliCpus, ...rest } = resources;
  return milliCpus === undefined ? rest : { cpus: milliCpus / 1000, ...rest };
}

/** For use and capacity: the three standard amounts are always there. */
export function toAmounts(resources: Resources): Amounts {
  return { cpus: 0, memory: 0, gpus: 0, ...toListedAmounts(resources) };
}

/** Adds `times` × `amounts` to a running total, in place. Names that reach zero stay, as zero. */
export function accumulate(total: Record<string, number>, amounts: Resources, times = 1): void {
  for (const name in amounts) total[name] = (total[name] ?? 0) + (amounts[name] as number) * times;
}

export function sum(base: Resources, amounts: Resources, times = 1): Record<string, number> {
  const total = { ...base };
  accumulate(total, amounts, times);
  return total;
}

/** The first resource of which `free` has less than `request` asks for. */
export function shortage(request: Resources, free: Resources): string | undefined {
  for (const name in request) {
    const wanted = request[name] as number;
    if (wanted > 0 && wanted > (free[name] ?? 0)) return name;
  }
  return undefined;
}

export function covers(free: Resources, request: Resources): boolean {
  return shortage(request, free) === undefined;
}

/** The first resource in which `used` + `request` would pass `quota`. */
export function excess(used: Resources, request: Resources, quota: Resources): string | undefined {
  for (const name in quota) {
    const wanted = request[name] ?? 0;
    if (wanted > 0 && (used[name] ?? 0) + wanted > (quota[name] as number)) return name;
  }
  return undefined;
}

/** The largest fraction that `used` takes of any resource in `whole`. */
export function dominantShare(used: Resources, whole: Resources): number {
  let share = 0;
  for (const name in used) {
    const all = whole[name] ?? 0;
    if (all > 0) share = Math.max(share, (used[name] as number) / all);
  }
  return share;
}

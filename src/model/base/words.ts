import { formatSize } from "./quantities.ts";
import { GPUS, MEMORY, MILLI_CPUS, type Resources } from "./resources.ts";

/** The phrases that refusals and explanations are made of. */

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function amountOf(resource: string, amount: number): string {
  if (resource === MILLI_CPUS) return counted(amount / 1000, "CPU");
  if (resource === MEMORY) return `${formatSize(amount)} of memory`;
  return resource === GPUS ? counted(amount, "GPU") : `${amount} ${resource}`;
}

export function amountsOf(resources: Resources): string {
  return listed(Object.entries(resources).flatMap(([name, amount]) => (amount > 0 ? [amountOf(name, amount)] : [])));
}

export function listed(items: readonly (string | number)[], most = 8): string {
  const shown = items.length > most ? [...items.slice(0, most), `${items.length - most} more`] : items;
  return shown.length < 2 ? shown.join("") : `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}`;
}

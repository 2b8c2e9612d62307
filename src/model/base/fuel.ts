/**
 * Fuel measures the core's work. Unlike time it is the same on every machine and in every run, so the core may decide
 * by it. A unit is one operation of an expression, and the other prices are set against that.
 */

/** About what a server gets through in a millisecond. */
export const FUEL_PER_MS = 40_000;

export const PRICES = {
  /** Taking up a request or a step, even if nothing comes of it. */
  visit: 400,
  /** Working out a record or an event, and writing it to the store. */
  record: 1_000,
  /** Considering one node, or one attempt, for a purpose. */
  look: 4,
  /** Offering capacity to a job that cannot start, or a node to a reservation. */
  offer: 200,
  /** Reading or writing a page of tasks' states, and going through one task of it. */
  page: 500,
  task: 1 / 8,
  /** Handling one of many small parts: a step's value, a term of what it depends on, a range of tasks. */
  member: 30,
  character: 1 / 8,
} as const;

const meter = { burnt: 0 };

export function burn(fuel: number): void {
  meter.burnt += fuel;
}

/** What `work` burnt. Calls may not be nested. */
export function fuelFor(work: () => void): number {
  meter.burnt = 0;
  work();
  return meter.burnt;
}

export function freeOfCharge<T>(work: () => T): T {
  const before = meter.burnt;
  try {
    return work();
  } finally {
    meter.burnt = before;
  }
}

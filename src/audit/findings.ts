import type { AuditView } from "../model/wire/views.ts";

export type PromiseName = `P${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 12}`;

/** One fault tends to break a promise again and again. The limit is for each, so that none crowds out another. */
export const MOST_VIOLATIONS_PER_PROMISE = 20;
const MOST_NAMED = 20;

export interface Evidence {
  /** By `seq`. An absent one is left out. */
  events?: (number | undefined)[];
  attempts?: Iterable<{ id: number }>;
}

/** The violations found so far, the earliest of each promise. */
export class Findings {
  readonly violations: AuditView["violations"] = [];
  private readonly counts = new Map<PromiseName, number>();

  add(promise: PromiseName, message: string, { events = [], attempts = [] }: Evidence = {}): void {
    const count = this.counts.get(promise) ?? 0;
    if (count === MOST_VIOLATIONS_PER_PROMISE) return;
    this.counts.set(promise, count + 1);
    this.violations.push({
      promise,
      message,
      events: events.filter((seq) => seq !== undefined).slice(0, MOST_NAMED),
      attempts: [...attempts].slice(0, MOST_NAMED).map(({ id }) => id),
    });
  }
}

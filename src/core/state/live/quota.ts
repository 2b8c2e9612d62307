import { accumulate, type Resources, toResources } from "../../../model/base/resources.ts";
import type { Sign } from "./allocation.ts";
import type { Submitter } from "./backlog.ts";

/** A cap on a queue's subtree, or on one user or group within it, and what counts against that cap. */
export class Quota {
  readonly max: Resources;
  readonly capped: boolean;
  readonly maxApplications: number;
  readonly used: Record<string, number> = {};
  /** Kept for nominations. */
  readonly earmarked: Record<string, number> = {};
  /** The running applications, each with its number of countsAsRunning jobs. */
  readonly applications = new Map<object, number>();
  /** Those whose waiting work it blocks whole. */
  readonly parked = new Set<Submitter>();

  constructor(
    readonly queue: string,
    /** "user NAME" or "group NAME"; null for the queue's own maximum. */
    readonly person: string | null,
    caps: { max?: Record<string, number>; maxApplications?: number },
  ) {
    this.max = toResources(caps.max ?? {});
    this.capped = Object.keys(this.max).length > 0;
    this.maxApplications = caps.maxApplications ?? Number.POSITIVE_INFINITY;
  }

  get title(): string {
    return this.person ? `the limit of ${this.person} in ${this.queue}` : `the maximum of ${this.queue}`;
  }

  charge(account: "used" | "earmarked", resources: Resources, sign: Sign): void {
    accumulate(this[account], resources, sign);
    if (sign > 0 || this.parked.size === 0) return;
    for (const submitter of this.parked) submitter.moved();
    this.parked.clear();
  }

  admitsApplication(application: object): boolean {
    return this.applications.size < this.maxApplications || this.applications.has(application);
  }

  countApplication(application: object, change: 1 | -1): void {
    const jobs = (this.applications.get(application) ?? 0) + change;
    if (jobs > 0) this.applications.set(application, jobs);
    else this.applications.delete(application);
  }

  /** The resource in which `request` would pass the cap if `besides` were in use too. */
  lacks(request: Resources, besides: Resources = this.earmarked): string | undefined {
    for (const name in this.max) {
      const wanted = request[name] ?? 0;
      if (wanted > 0 && (this.used[name] ?? 0) + (besides[name] ?? 0) + wanted > (this.max[name] as number))
        return name;
    }
    return undefined;
  }
}

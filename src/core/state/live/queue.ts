import { type Resources, toResources } from "../../../model/base/resources.ts";
import type { Access, QueueLimit, QueueOrder, QueueSettings } from "../../../model/queue/spec.ts";
import { Backlog } from "./backlog.ts";
import { Quota } from "./quota.ts";

export interface Person {
  user: string;
  groups: readonly string[];
}

/** The settings that pass down the tree. */
export interface Policy
  extends Pick<
    QueueSettings,
    "usageHalfLifeMs" | "defaultTimeMs" | "defaultGraceMs" | "maxTimeMs" | "cpusPerGpu" | "memoryPerGpu"
  > {
  order: QueueOrder;
  overdueMs: number;
  nodeOrder: "spread" | "pack";
  preemptionDelayMs: number;
}

export const DEFAULT_POLICY: Policy = {
  order: "fair",
  overdueMs: 2 * 86_400_000,
  nodeOrder: "spread",
  preemptionDelayMs: 30_000,
};

function inherit(above: Policy, own: QueueSettings): Policy {
  return {
    order: own.order ?? above.order,
    overdueMs: own.overdueMs ?? above.overdueMs,
    nodeOrder: own.nodeOrder ?? above.nodeOrder,
    preemptionDelayMs: own.preemptionDelayMs ?? above.preemptionDelayMs,
    usageHalfLifeMs: own.usageHalfLifeMs ?? above.usageHalfLifeMs,
    defaultTimeMs: own.defaultTimeMs ?? above.defaultTimeMs,
    defaultGraceMs: own.defaultGraceMs ?? above.defaultGraceMs,
    maxTimeMs: own.maxTimeMs ?? above.maxTimeMs,
    cpusPerGpu: own.cpusPerGpu ?? above.cpusPerGpu,
    memoryPerGpu: own.memoryPerGpu ?? above.memoryPerGpu,
  };
}

export function lists({ users = [], groups = [] }: Access, person: Person): boolean {
  if (users.includes("*") || users.includes(person.user) || groups.includes("*")) return true;
  return person.groups.some((group) => groups.includes(group));
}

export class Queue {
  /** This queue, then each above it. */
  readonly lineage: Queue[];
  readonly children = new Set<Queue>();
  readonly backlog: Backlog;
  leaf = true;
  /** False for a queue made on demand, and for one that has been removed. */
  listed = true;
  draining = false;
  /** Live jobs, here and below. */
  jobs = 0;
  /** The id of its latest attempt. */
  lastServed = 0;

  settings: QueueSettings = {};
  childTemplate: QueueSettings | undefined;
  policy: Policy = DEFAULT_POLICY;
  guaranteed: Resources = {};
  capsApplications = false;
  quota: Quota;
  /** What a guarantee is measured against: work that is neither preemptible nor stopping, and nominations. */
  firm: Record<string, number> = {};
  private readonly personal = new Map<string, Quota>();

  constructor(
    readonly path: string,
    readonly parent: Queue | null,
  ) {
    this.lineage = [this, ...(parent?.lineage ?? [])];
    this.backlog = new Backlog(path);
    this.quota = new Quota(path, null, {});
  }

  /** Takes new settings, after its parent has. All counts of use start again from nothing. */
  configure(settings: QueueSettings): void {
    this.settings = settings;
    this.policy = inherit(this.parent?.policy ?? DEFAULT_POLICY, settings);
    this.guaranteed = toResources(settings.guaranteed ?? {});
    this.capsApplications =
      (this.parent?.capsApplications ?? false) ||
      [settings, ...(settings.limits ?? [])].some((caps) => caps.maxApplications !== undefined);
    this.quota = new Quota(this.path, null, settings);
    this.firm = {};
    this.personal.clear();
  }

  admits(person: Person): boolean {
    if (this.lineage.every(({ settings }) => !settings.submit)) return true;
    return this.isRunBy(person) || this.lineage.some(({ settings }) => lists(settings.submit ?? {}, person));
  }

  isRunBy(person: Person): boolean {
    return this.lineage.some(({ settings }) => lists(settings.admin ?? {}, person));
  }

  quotasFor(person: Person, preemptible: boolean): Quota[] {
    return this.lineage.flatMap((queue) => (preemptible ? [queue.quota] : [queue.quota, ...queue.limitsOn(person)]));
  }

  private limitsOn({ user, groups }: Person): Quota[] {
    const { limits } = this.settings;
    if (!limits) return [];
    const forUser = (name: string): QueueLimit | undefined => limits.find((limit) => limit.users?.includes(name));
    const forGroup = (name: string): QueueLimit | undefined => limits.find((limit) => limit.groups?.includes(name));
    const named = groups.filter(forGroup);
    return [
      ...this.personalQuota(`user ${user}`, forUser(user) ?? forUser("*")),
      ...(named.length > 0 ? named : groups).flatMap((group) =>
        this.personalQuota(`group ${group}`, forGroup(group) ?? forGroup("*")),
      ),
    ];
  }

  private personalQuota(person: string, limit: QueueLimit | undefined): Quota[] {
    if (!limit) return [];
    const quota = this.personal.get(person) ?? new Quota(this.path, person, limit);
    this.personal.set(person, quota);
    return [quota];
  }
}

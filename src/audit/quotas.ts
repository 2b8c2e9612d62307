import type { JobId } from "../model/base/ids.ts";
import type { QueuesRecord } from "../model/queue/records.ts";
import type { QueueLimit, QueueSettings, QueueSpec } from "../model/queue/spec.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import type { JobRecord } from "../model/records/job.ts";
import { type Amounts, add, overflow, type Tally } from "./amounts.ts";
import type { Findings } from "./findings.ts";

/** One cap, and what counts against it. */
interface Account {
  title: string;
  max: Amounts;
  maxApplications: number;
  used: Tally;
  /** The running applications, each with its number of jobs. */
  applications: Map<string, number>;
}

/** What one job counts for. */
interface Charge {
  job: JobRecord;
  accounts: Account[];
  attempts: Set<AttemptRecord>;
  /** It counts as a running application. */
  admitted: boolean;
}

function settingsByPath({ config, unlisted }: QueuesRecord): Map<string, QueueSettings> {
  const byPath = new Map<string, QueueSettings>(unlisted.map(({ path, settings }) => [path, settings]));
  const visit = (path: string, spec: QueueSpec): void => {
    byPath.set(path, spec);
    for (const child of spec.queues ?? []) visit(`${path}.${child.name.toLowerCase()}`, child);
  };
  if (config) visit("root", config.root);
  return byPath;
}

/** A named entry beats `*`, and `*` applies to a user's groups only if none of them is named. */
function personalLimits({ user, groups }: JobRecord, limits: QueueLimit[]): [string, QueueLimit | undefined][] {
  const entry = (kind: "users" | "groups", name: string): QueueLimit | undefined =>
    limits.find((limit) => limit[kind]?.includes(name));
  const named = groups.filter((group) => entry("groups", group));
  const ofGroups = (named.length > 0 ? named : groups).map((group): [string, QueueLimit | undefined] => [
    `group ${group}`,
    entry("groups", named.length > 0 ? group : "*"),
  ]);
  return [[`user ${user}`, entry("users", user) ?? entry("users", "*")], ...ofGroups];
}

function applicationOf({ id, user, app }: JobRecord): string {
  return app ? `${user} ${app.id}` : `${id}`;
}

function countApplication({ job, accounts }: Charge, sign: 1 | -1): void {
  const application = applicationOf(job);
  for (const { applications } of accounts) {
    const jobs = (applications.get(application) ?? 0) + sign;
    if (jobs > 0) applications.set(application, jobs);
    else applications.delete(application);
  }
}

/** Checks each placement against the caps of its queues, its user and its groups, as they then stood (P8). */
export class Quotas {
  private settings = new Map<string, QueueSettings>();
  private configuredSeq: number | undefined;
  private readonly accounts = new Map<string, Account>();
  private readonly charges = new Map<JobId, Charge>();

  constructor(private readonly findings: Findings) {}

  configure(queues: QueuesRecord, seq: number): void {
    this.settings = settingsByPath(queues);
    this.configuredSeq = seq;
    this.accounts.clear();
    for (const charge of this.charges.values()) {
      charge.accounts = this.accountsOf(charge.job);
      if (charge.admitted) countApplication(charge, 1);
      for (const { used } of charge.accounts) for (const { resources } of charge.attempts) add(used, resources);
    }
  }

  check(job: JobRecord, attempt: AttemptRecord): void {
    if (attempt.reservation !== null) return;
    const { accounts, admitted } = this.chargeOf(job);
    for (const account of accounts) {
      const { title, max, used, applications, maxApplications } = account;
      const isNewApplication = !admitted && !job.definition.policy.preemptible && !applications.has(applicationOf(job));
      const over =
        isNewApplication && applications.size >= maxApplications
          ? `applications ${applications.size + 1} of ${maxApplications}`
          : overflow(used, attempt.resources, max, Number.POSITIVE_INFINITY);
      if (!over) continue;
      const evidence = { events: [this.configuredSeq], attempts: this.chargedAttempts(account, attempt) };
      this.findings.add("P8", `attempt ${attempt.id} of job ${job.id} passed ${title}: ${over}`, evidence);
    }
  }

  book(job: JobRecord, attempt: AttemptRecord): void {
    if (attempt.reservation !== null) return;
    const charge = this.chargeOf(job);
    charge.attempts.add(attempt);
    for (const { used } of charge.accounts) add(used, attempt.resources);
    if (charge.admitted || job.definition.policy.preemptible) return;
    charge.admitted = true;
    countApplication(charge, 1);
  }

  release(job: JobRecord, attempt: AttemptRecord): void {
    const charge = this.charges.get(job.id);
    if (charge?.attempts.delete(attempt)) for (const { used } of charge.accounts) add(used, attempt.resources, -1);
  }

  /** For a job without attempts that no longer counts as a running application. */
  forget(job: JobRecord): void {
    const charge = this.charges.get(job.id);
    if (charge?.admitted) countApplication(charge, -1);
    this.charges.delete(job.id);
  }

  private *chargedAttempts(account: Account, newcomer: AttemptRecord): Generator<AttemptRecord> {
    yield newcomer;
    for (const { accounts, attempts } of this.charges.values()) if (accounts.includes(account)) yield* attempts;
  }

  private chargeOf(job: JobRecord): Charge {
    if (!this.charges.has(job.id))
      this.charges.set(job.id, { job, accounts: this.accountsOf(job), attempts: new Set(), admitted: false });
    return this.charges.get(job.id) as Charge;
  }

  private accountsOf(job: JobRecord): Account[] {
    const steps = job.queue.split(".");
    return steps.flatMap((_, depth) => {
      const path = steps.slice(0, depth + 1).join(".");
      const settings = this.settings.get(path) ?? {};
      const personal = job.definition.policy.preemptible ? [] : personalLimits(job, settings.limits ?? []);
      return [
        ...this.account(`the maximum of ${path}`, settings),
        ...personal.flatMap(([whom, limit]) => this.account(`the limit of ${whom} in ${path}`, limit)),
      ];
    });
  }

  private account(title: string, caps: Pick<QueueLimit, "max" | "maxApplications"> = {}): Account[] {
    if (!caps.max && caps.maxApplications === undefined) return [];
    const { cpus, ...others } = caps.max ?? {};
    const account = this.accounts.get(title) ?? {
      title,
      max: cpus === undefined ? others : { ...others, milliCpus: Math.round(cpus * 1000) },
      maxApplications: caps.maxApplications ?? Number.POSITIVE_INFINITY,
      used: {},
      applications: new Map(),
    };
    this.accounts.set(title, account);
    return [account];
  }
}

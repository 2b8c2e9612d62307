import type { QueuesRecord } from "../../src/model/queue/records.ts";
import type { QueueSettings, QueueSpec } from "../../src/model/queue/spec.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { Amounts } from "./accounting.ts";

/** The checks' own reading of a queue configuration. */

export interface Level {
  path: string;
  settings: QueueSettings;
}

/** A maximum or a limit, and the jobs whose work counts against it. */
export interface Cap {
  title: string;
  max: Amounts;
  maxApplications: number | undefined;
  covers(job: JobRecord): boolean;
}

interface QueueTree {
  levels: Map<string, Level[]>;
  caps: Map<string, Cap[]>;
}

const NO_QUEUES: QueuesRecord = { config: null, unlisted: [] };
const trees = new WeakMap<QueuesRecord, QueueTree>();

export function isWithin(path: string, above: string): boolean {
  return path.startsWith(above) && (path.length === above.length || path[above.length] === ".");
}

export function inBookedUnits({ cpus, ...rest }: Amounts = {}): Amounts {
  return cpus === undefined ? rest : { ...rest, milliCpus: cpus * 1000 };
}

function read(record: QueuesRecord): QueueTree {
  const known = trees.get(record);
  if (known) return known;
  const levels = new Map<string, Level[]>();
  const add = (path: string, settings: QueueSettings): void =>
    void levels.set(path, [...(levels.get(path.slice(0, path.lastIndexOf("."))) ?? []), { path, settings }]);
  const walk = (path: string, spec: QueueSpec): void => {
    add(path, spec);
    for (const child of spec.queues ?? []) walk(`${path}.${child.name}`, child);
  };
  walk("root", record.config?.root ?? { name: "root", queues: [{ name: "default" }] });
  for (const { path, settings } of record.unlisted) add(path, settings);
  const tree = { levels, caps: new Map() };
  trees.set(record, tree);
  return tree;
}

/** From the root down to this queue. */
export function levelsTo(record: QueuesRecord | null, path: string): Level[] {
  return read(record ?? NO_QUEUES).levels.get(path) ?? [];
}

export function inherited<Name extends keyof QueueSettings>(levels: Level[], name: Name): QueueSettings[Name] {
  return levels.findLast(({ settings }) => settings[name] !== undefined)?.settings[name];
}

function capsAt({ path, settings }: Level, { user, groups, definition }: JobRecord): Cap[] {
  const cap = (whose: string, caps: QueueSettings | undefined, test: (job: JobRecord) => boolean): Cap[] => {
    if (!caps?.max && caps?.maxApplications === undefined) return [];
    const covers = (job: JobRecord): boolean => isWithin(job.queue, path) && test(job);
    return [
      { title: `the ${whose} ${path}`, max: inBookedUnits(caps.max), maxApplications: caps.maxApplications, covers },
    ];
  };
  const limits = definition.policy.preemptible ? [] : (settings.limits ?? []);
  const own = limits.find(({ users }) => users?.includes(user)) ?? limits.find(({ users }) => users?.includes("*"));
  return [
    ...cap("maximum of", settings, () => true),
    ...cap(`limit of ${user} in`, own, (job) => job.user === user && !job.definition.policy.preemptible),
    ...groups.flatMap((group) =>
      cap(
        `limit of ${group} in`,
        limits.find((limit) => limit.groups?.includes(group)),
        (job) => job.groups.includes(group) && !job.definition.policy.preemptible,
      ),
    ),
  ];
}

export function capsOn(record: QueuesRecord | null, job: JobRecord): Cap[] {
  const { caps } = read(record ?? NO_QUEUES);
  const key = `${job.queue} ${job.user} ${job.groups} ${job.definition.policy.preemptible}`;
  const found = caps.get(key) ?? levelsTo(record, job.queue).flatMap((level) => capsAt(level, job));
  caps.set(key, found);
  return found;
}

/** The resource that `asked` adds to and of which `used`, which includes it, is more than the cap allows. */
export function beyond({ max }: Cap, used: Amounts, asked: Amounts): string | undefined {
  return Object.keys(max).find((name) => (asked[name] ?? 0) > 0 && (used[name] ?? 0) > (max[name] ?? 0));
}

/** A job outside any application is one of its own. */
export function applicationOf({ id, user, app }: JobRecord): string {
  return app ? `${user} ${app.id} ${app.generation}` : `${id}`;
}

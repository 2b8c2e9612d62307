import { LIMITS, QUEUE_NAME } from "../base/limits.ts";
import { formatDuration, formatSize } from "../base/quantities.ts";
import { type Amounts, accumulate, MEMORY } from "../base/resources.ts";
import type { PlacementRule, QueueLimit, QueueSettings, QueueSpec, QueuesConfig } from "./spec.ts";

type Path = (string | number)[];

export interface QueueProblem {
  /** Where in the configuration, such as ["root", "queues", 0, "max"]. */
  path: Path;
  message: string;
}

/** What the queues above impose on one below. */
interface Inherited {
  max: Amounts;
  maxApplications?: number;
  defaultTimeMs?: number;
  maxTimeMs?: number;
}

interface Place {
  path: Path;
  /** The dotted name, for messages. */
  name: string;
  depth: number;
}

function show(resource: string, amount: number): string {
  return resource === MEMORY ? `${formatSize(amount)} of memory` : `${Number(amount.toFixed(3))} ${resource}`;
}

/** Compares the resources that both list. The allowance covers sums of fractions, such as 0.1 + 0.2 CPUs. */
function* beyond(amounts: Amounts = {}, bound: Amounts = {}): Generator<[string, string, string]> {
  for (const [resource, amount] of Object.entries(amounts)) {
    const most = bound[resource];
    if (most !== undefined && amount > most + 1e-6) yield [resource, show(resource, amount), show(resource, most)];
  }
}

function* checkLimits(limits: QueueLimit[], at: Place): Generator<QueueProblem> {
  const named = { users: new Set<string>(), groups: new Set<string>() };
  for (const [n, limit] of limits.entries()) {
    const path = [...at.path, "limits", n];
    const subject = `a limit of ${at.name}`;
    if (!limit.users?.length && !limit.groups?.length) {
      yield { path, message: `${subject} names no users or groups; write * for everyone` };
    }
    if (limit.maxApplications === undefined && Object.keys(limit.max ?? {}).length === 0) {
      yield { path, message: `${subject} limits nothing; give it a maximum of resources or of applications` };
    }
    for (const kind of ["users", "groups"] as const) {
      const names = limit[kind] ?? [];
      if (names.includes("*") && names.length > 1) {
        yield { path: [...path, kind], message: `${subject} lists * among other ${kind}; give * an entry of its own` };
      }
      for (const name of names) {
        if (named[kind].has(name)) {
          yield { path: [...path, kind], message: `${at.name} limits ${name} twice; keep one entry` };
        }
        named[kind].add(name);
      }
    }
  }
}

function* checkSettings(settings: QueueSettings, above: Inherited, at: Place): Generator<QueueProblem> {
  const problem = (field: Path, text: string): QueueProblem => ({
    path: [...at.path, ...field],
    message: `${at.name} ${text}`,
  });
  for (const [resource, amount, most] of beyond(settings.max, above.max)) {
    yield problem(["max", resource], `has a maximum of ${amount}, but a queue above it allows only ${most}`);
  }
  for (const [resource, amount, most] of beyond(settings.guaranteed, { ...above.max, ...settings.max })) {
    yield problem(["guaranteed", resource], `is guaranteed ${amount}, which is more than its maximum of ${most}`);
  }
  if ((settings.maxApplications ?? 0) > (above.maxApplications ?? Infinity)) {
    const text = `allows ${settings.maxApplications} applications, but a queue above it only ${above.maxApplications}`;
    yield problem(["maxApplications"], text);
  }
  const { defaultTimeMs = 0, maxTimeMs = Infinity } = { ...above, ...settings };
  if (defaultTimeMs > maxTimeMs && (settings.defaultTimeMs || settings.maxTimeMs)) {
    yield problem(
      [settings.defaultTimeMs ? "defaultTimeMs" : "maxTimeMs"],
      `has a default time of ${formatDuration(defaultTimeMs)}, longer than its maximum of ${formatDuration(maxTimeMs)}`,
    );
  }
  yield* checkLimits(settings.limits ?? [], at);
}

function* checkGuaranteesBelow(queue: QueueSpec, max: Amounts, at: Place): Generator<QueueProblem> {
  const promised: Record<string, number> = {};
  for (const child of queue.queues ?? []) accumulate(promised, child.guaranteed ?? {});
  for (const [resource, amount, most] of beyond(promised, { ...max, ...queue.guaranteed })) {
    const [field, bound] = resource in (queue.guaranteed ?? {}) ? ["guaranteed", "guarantee"] : ["max", "maximum"];
    yield {
      path: [...at.path, field, resource],
      message: `the queues in ${at.name} are guaranteed ${amount} together, which is more than its ${bound} of ${most}`,
    };
  }
}

function* checkQueue(queue: QueueSpec, above: Inherited, at: Place): Generator<QueueProblem> {
  if (at.depth > LIMITS.nesting) {
    yield { path: at.path, message: `queues are nested more than ${LIMITS.nesting} deep` };
    return;
  }
  yield* checkSettings(queue, above, at);
  const inherited: Inherited = {
    max: { ...above.max, ...queue.max },
    maxApplications: queue.maxApplications ?? above.maxApplications,
    defaultTimeMs: queue.defaultTimeMs ?? above.defaultTimeMs,
    maxTimeMs: queue.maxTimeMs ?? above.maxTimeMs,
  };
  if (queue.childTemplate) {
    const template = { ...at, path: [...at.path, "childTemplate"], name: `the child template of ${at.name}` };
    // A template may be more generous than the queues above it: their caps apply all the same.
    yield* checkSettings(queue.childTemplate, { ...inherited, max: {}, maxApplications: undefined }, template);
  }
  const taken = new Set<string>();
  for (const [n, child] of (queue.queues ?? []).entries()) {
    const path = [...at.path, "queues", n];
    if (taken.has(child.name.toLowerCase())) {
      const message = `${at.name} has two queues named ${child.name} (case does not matter); rename one`;
      yield { path: [...path, "name"], message };
    }
    taken.add(child.name.toLowerCase());
    yield* checkQueue(child, inherited, { path, name: `${at.name}.${child.name}`, depth: at.depth + 1 });
  }
  yield* checkGuaranteesBelow(queue, inherited.max, at);
}

function* checkFilter(filter: PlacementRule["filter"], path: Path): Generator<QueueProblem> {
  for (const field of ["userPattern", "groupPattern"] as const) {
    try {
      new RegExp(filter?.[field] ?? "");
    } catch (error) {
      yield { path: [...path, field], message: `the filter's pattern is faulty: ${(error as Error).message}` };
    }
  }
}

function* checkRule(rule: PlacementRule, path: Path, depth: number): Generator<QueueProblem> {
  const { value, parent } = rule;
  if (value === undefined && (rule.rule === "fixed" || rule.rule === "tag")) {
    yield { path, message: `a ${rule.rule} rule needs a value: the ${rule.rule === "tag" ? "tag" : "queue"}'s name` };
  }
  if (value !== undefined && rule.rule === "fixed") {
    if (!value.split(".").every((step) => QUEUE_NAME.test(step))) {
      const message = `${JSON.stringify(value)} is not a queue's name: each step is 1 to 64 letters, digits or _:#/@-`;
      yield { path: [...path, "value"], message };
    } else if (parent && /^root(\.|$)/i.test(value)) {
      yield { path: [...path, "parent"], message: `${value} is a full path, so its rule cannot have a parent rule` };
    }
  }
  yield* checkFilter(rule.filter, [...path, "filter"]);
  if (!parent) return;
  if (depth < LIMITS.nesting) yield* checkRule(parent, [...path, "parent"], depth + 1);
  else yield { path, message: `placement rules are nested more than ${LIMITS.nesting} deep` };
}

/** What the schema cannot see: relations between fields and between queues. No problems means valid. */
export function checkQueues({ root, placement = [] }: QueuesConfig): QueueProblem[] {
  const problems: QueueProblem[] = [];
  if (root.name.toLowerCase() !== "root") {
    problems.push({ path: ["root", "name"], message: `the top queue must be named root, not ${root.name}` });
  }
  for (const field of ["guaranteed", "max"] as const) {
    if (Object.keys(root[field] ?? {}).length === 0) continue;
    const message = `root is the whole cluster and cannot have "${field}"; set it on a queue below`;
    problems.push({ path: ["root", field], message });
  }
  return [
    ...problems,
    ...checkQueue(root, { max: {} }, { path: ["root"], name: "root", depth: 1 }),
    ...placement.flatMap((rule, n) => [...checkRule(rule, ["placement", n], 1)]),
  ];
}

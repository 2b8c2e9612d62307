import { LIMITS, QUEUE_NAME } from "../../model/base/limits.ts";
import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import { listed } from "../../model/base/words.ts";
import type { PlacementRule } from "../../model/queue/spec.ts";
import { DEFAULT_QUEUE, type QueueTree } from "../state/indexes/queue-tree.ts";
import type { Person } from "../state/live/queue.ts";

export interface Applicant extends Person {
  admin: boolean;
  /** The queue that was asked for. */
  queue: string | null;
  tags: Record<string, string>;
}

/** A rule either names a leaf, or says why it has none to offer. */
type Outcome = { path: string } | { problem: string };

export function fullPath(name: string): string {
  const path = name.toLowerCase();
  return path === "root" || path.startsWith("root.") ? path : `root.${path}`;
}

function passesFilter({ filter }: PlacementRule, { user, groups }: Applicant): boolean {
  if (!filter) return true;
  const { users = [], groups: listedGroups = [], userPattern, groupPattern } = filter;
  const namesNobody = users.length + listedGroups.length === 0 && !userPattern && !groupPattern;
  const matches =
    users.includes(user) ||
    (userPattern !== undefined && new RegExp(userPattern).test(user)) ||
    groups.some((group) => listedGroups.includes(group) || (groupPattern && new RegExp(groupPattern).test(group)));
  return (matches || namesNobody) === (filter.type === "allow");
}

function nameFrom(rule: PlacementRule, applicant: Applicant): string | undefined {
  if (rule.rule === "fixed") return rule.value;
  if (rule.rule === "user") return applicant.user.replaceAll(".", "_dot_");
  if (rule.rule === "provided") return applicant.queue ?? undefined;
  const tag = Object.entries(applicant.tags).find(([key]) => key.toLowerCase() === rule.value?.toLowerCase())?.[1];
  return tag?.toLowerCase().startsWith("root.") ? tag : tag?.replaceAll(".", "_dot_");
}

function follow(tree: QueueTree, rule: PlacementRule, applicant: Applicant): Outcome {
  if (!passesFilter(rule, applicant)) return { problem: `the ${rule.rule} rule is not for ${applicant.user}` };
  const name = nameFrom(rule, applicant)?.toLowerCase();
  if (!name) return { problem: rule.rule === "tag" ? `the job has no tag ${rule.value}` : "no queue was named" };
  let path = fullPath(name);
  if (rule.parent && path !== name) {
    const parent = follow(tree, rule.parent, applicant);
    if ("problem" in parent) return parent;
    path = `${parent.path}.${name}`;
  }
  return tree.get(path) || rule.create ? { path } : { problem: `there is no queue ${path}` };
}

function vet(tree: QueueTree, outcome: Outcome, applicant: Applicant): Outcome {
  if ("problem" in outcome) return outcome;
  const { path } = outcome;
  const steps = path.split(".");
  if (steps.length > LIMITS.nesting || !steps.every((step) => QUEUE_NAME.test(step))) {
    return { problem: `${path} is not a valid queue name` };
  }
  const nearest = tree.nearest(path);
  if (nearest.draining) return { problem: `${nearest.path} has been removed and is draining` };
  if (nearest.path === path && !nearest.leaf) return { problem: `${path} is a parent, and only leaves take jobs` };
  if (nearest.path !== path && nearest.leaf) return { problem: `${nearest.path} is a leaf, and can have no children` };
  return applicant.admin || nearest.admits(applicant)
    ? outcome
    : { problem: `${path} does not admit ${applicant.user}` };
}

/** Whether a job may go to exactly this queue, which must exist. */
export function admitTo(tree: QueueTree, name: string, applicant: Applicant): Result<string> {
  const outcome = vet(tree, follow(tree, { rule: "fixed", value: name }, applicant), applicant);
  if ("path" in outcome) return ok(outcome.path);
  const open = [...tree.all()].filter(({ path }) => "path" in vet(tree, { path }, applicant)).map(({ path }) => path);
  const advice = open.length > 0 ? `; choose with --queue from ${listed(open)}` : "";
  return refuse(tree.get(fullPath(name)) ? "forbidden" : "not_found", `${outcome.problem}${advice}`);
}

/** The path of the leaf that a submission goes to. It may have to be made. */
export function chooseQueue(tree: QueueTree, applicant: Applicant): Result<string> {
  const rules = tree.config?.placement ?? [];
  // Without rules, a mistyped or forbidden queue is an error and does not quietly become the default.
  if (rules.length === 0) return admitTo(tree, applicant.queue ?? DEFAULT_QUEUE, applicant);
  const problems = new Set<string>();
  for (const rule of [...rules, { rule: "fixed", value: DEFAULT_QUEUE } as const]) {
    const outcome = vet(tree, follow(tree, rule, applicant), applicant);
    if ("path" in outcome) return ok(outcome.path);
    problems.add(outcome.problem);
  }
  return refuse("forbidden", `no placement rule admits this job: ${[...problems].join("; ")}`);
}

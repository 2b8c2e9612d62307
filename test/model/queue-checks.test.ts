import { expect, test } from "vitest";
import { checkQueues } from "../../src/model/queue/checks.ts";
import type { PlacementRule, QueueSpec } from "../../src/model/queue/spec.ts";

type Settings = Partial<QueueSpec>;

const places = (root: Settings, placement?: PlacementRule[]) =>
  checkQueues({ root: { name: "root", ...root }, placement }).map(({ path }) => path.join("."));

/** root.a has the first settings, and a queue below it for each of the others. */
const under = (parent: Settings, ...children: Settings[]): Settings => ({
  queues: [{ name: "a", ...parent, queues: children.map((child, n) => ({ name: `q${n}`, ...child })) }],
});

const A = "root.queues.0";

test.each<[string, Settings, string]>([
  ["another name at the top", { name: "top" }, "root.name"],
  ["a quota on root", { max: { cpus: 1 } }, "root.max"],
  ["names that differ in case", under({}, { name: "x" }, { name: "X" }), `${A}.queues.1.name`],
  ["a guarantee above the maximum", under({ guaranteed: { cpus: 2 }, max: { cpus: 1 } }), `${A}.guaranteed.cpus`],
  [
    "a maximum above a grandparent's",
    under({ max: { gpus: 1 } }, { queues: [{ name: "x", max: { gpus: 2 } }] }),
    `${A}.queues.0.queues.0.max.gpus`,
  ],
  [
    "guarantees beyond the parent's",
    under({ guaranteed: { cpus: 3 } }, { guaranteed: { cpus: 2 } }, { guaranteed: { cpus: 2 } }),
    `${A}.guaranteed.cpus`,
  ],
  [
    "guarantees beyond the parent's maximum",
    under({ max: { cpus: 3 } }, { guaranteed: { cpus: 2 } }, { guaranteed: { cpus: 2 } }),
    `${A}.max.cpus`,
  ],
  ["more applications", under({ maxApplications: 1 }, { maxApplications: 2 }), `${A}.queues.0.maxApplications`],
  ["a default above the maximum", under({ maxTimeMs: 1 }, { defaultTimeMs: 2 }), `${A}.queues.0.defaultTimeMs`],
  ["a maximum below the default", under({ defaultTimeMs: 2 }, { maxTimeMs: 1 }), `${A}.queues.0.maxTimeMs`],
  ["a limit for nobody", { limits: [{ max: { cpus: 1 } }] }, "root.limits.0"],
  ["a limit of nothing", { limits: [{ users: ["*"] }] }, "root.limits.0"],
  ["* among names", { limits: [{ users: ["*", "a"], maxApplications: 1 }] }, "root.limits.0.users"],
  ["a name limited twice", { limits: [{ groups: ["g", "g"], maxApplications: 1 }] }, "root.limits.0.groups"],
  [
    "a faulty template",
    { childTemplate: { guaranteed: { cpus: 2 }, max: { cpus: 1 } } },
    "root.childTemplate.guaranteed.cpus",
  ],
])("finds %s", (_, root, path) => expect(places(root)).toEqual([path]));

test.each<[PlacementRule, string]>([
  [{ rule: "fixed" }, "placement.0"],
  [{ rule: "user", parent: { rule: "tag" } }, "placement.0.parent"],
  [{ rule: "fixed", value: "a b" }, "placement.0.value"],
  [{ rule: "fixed", value: "root.a", parent: { rule: "user" } }, "placement.0.parent"],
  [{ rule: "user", filter: { type: "allow", userPattern: "(" } }, "placement.0.filter.userPattern"],
])("finds the fault in the rule %j", (rule, path) => expect(places({}, [rule])).toEqual([path]));

test("fractions that add up, unlisted resources and huge maximums are fine", () => {
  const parent = { guaranteed: { cpus: 0.3 }, max: { memory: 2 ** 63 } };
  const children = [{ guaranteed: { cpus: 0.1, gpus: 4 }, max: { memory: 2 ** 63 } }, { guaranteed: { cpus: 0.2 } }];
  expect(places(under(parent, ...(children as Settings[])))).toEqual([]);
});

test("nesting is bounded", () => {
  let queue: QueueSpec = { name: "q" };
  for (let depth = 0; depth < 20_000; depth++) queue = { name: "q", queues: [queue] };
  expect(checkQueues({ root: { name: "root", queues: [queue] } })).toMatchObject([
    { message: "queues are nested more than 100 deep" },
  ]);
});

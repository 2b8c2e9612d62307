import { describe, expect, test } from "vitest";
import { read, refusal, specOf } from "./read.ts";

describe("type: queues", () => {
  test("settings at the top are the root's", () => {
    const file = `
      type: queues
      usage_half_life: 7d
      node_order: pack
      preemption: false
      queues:
        - name: lab
          guaranteed: { cpus: 1.5, memory: 4G }
          max: { gpus: 8, tpu: 2 }
          max_time: 1d
          submit: { groups: [lab] }
          admin: ann, bo
          limits: [{ users: "*", max: { cpus: 1 }, max_applications: 2 }]
        - rest
      placement:
        - provided
        - { rule: user, create: true, parent: { rule: fixed, value: rest }, filter: { groups: [g] } }`;
    expect(specOf(file)).toEqual({
      preemption: false,
      root: {
        name: "root",
        usageHalfLifeMs: 604_800_000,
        nodeOrder: "pack",
        queues: [
          {
            name: "lab",
            guaranteed: { cpus: 1.5, memory: 4 * 2 ** 30 },
            max: { gpus: 8, tpu: 2 },
            maxTimeMs: 86_400_000,
            submit: { groups: ["lab"] },
            admin: { users: ["ann", "bo"] },
            limits: [{ users: ["*"], max: { cpus: 1 }, maxApplications: 2 }],
          },
          { name: "rest" },
        ],
      },
      placement: [
        { rule: "provided" },
        {
          rule: "user",
          create: true,
          parent: { rule: "fixed", value: "rest" },
          filter: { type: "allow", groups: ["g"] },
        },
      ],
    });
  });

  test.each([
    "queues: {a: {max: {cpus: 2}, max_applications: 3}}",
    "queues: [{name: root, queues: [{name: a, max: {cpu: 2}, max_applications: 3}]}]",
    "queues: [{name: a, resources: {max: {vcore: 2000m}}, maxapplications: 3}]",
  ])("%s is the same tree", (fields) => {
    expect(specOf(`type: queues\n${fields}`)).toEqual({
      root: { name: "root", queues: [{ name: "a", max: { cpus: 2 }, maxApplications: 3 }] },
    });
  });

  test("without queues there is the default one", () => {
    expect(specOf("type: queues\norder: fifo")).toEqual({
      root: { name: "root", order: "fifo", queues: [{ name: "default" }] },
    });
  });

  test.each([
    ["max: {memory: 4}", ":4: memory: the size 4 has no unit"],
    ["max: {memroy: 4}", ':4: memroy: unknown resource; the nearest known one is "memory"'],
    ["max: {mem: 4G}", '"memory"'],
    ["max_time: 60", ":4: max_time: the duration 60 has no unit"],
    ["weight: 0", ":4: weight: must be at least 0.001"],
    ["order: lifo", "is not one of fair, fifo, efficient"],
    ["max: {cpus: 1}\n    resources: {max: {vcore: 1}}", ":5: max: max on line 4 sets the same thing"],
    ["max: {cpus: 1}\n    guaranteed:\n      cpus: 2", ":6: root.a is guaranteed 2 cpus"],
    ["weight: 1\n  - name: A", ":5: root has two queues named A"],
    ["weight: 1\n  - name: a.b", ":5: name: must be 1 to 64"],
    ["weight: 1\nplacement:\n  - user\n  - rule: tag", ":7: a tag rule needs a value"],
  ])("%j is refused", (fields, reason) => {
    expect(refusal(`type: queues\nqueues:\n  - name: a\n    ${fields}`)).toContain(reason);
  });
});

describe("YuniKorn", () => {
  const file = (queue: string, partition = "") =>
    `partitions:\n  - name: default\n    ${partition}\n    queues:\n      - name: a\n        ${queue}`;
  const queueOf = (queue: string) => (specOf(file(queue)).root as { queues: object[] }).queues[0];

  test("its defaults are closed and first in, first out", () => {
    expect(specOf(file(""))).toEqual({
      root: { name: "root", submit: { users: [] }, order: "fifo", nodeOrder: "spread", queues: [{ name: "a" }] },
    });
    expect(read(file("")).warnings).toEqual([expect.stringContaining("no access list admits anyone")]);
  });

  test.each<[string, object]>([
    ["submitacl: '*'", { submit: { users: ["*"] } }],
    ["submitacl: 'a,b g'", { submit: { users: ["a", "b"], groups: ["g"] } }],
    ["adminacl: ' g,h'", { admin: { users: [], groups: ["g", "h"] } }],
    ["submitacl: ' '", { submit: { users: [], groups: [] } }],
    ["maxapplications: 0", {}],
    ["resources: {max: {memory: 2G, vcore: 500m, nvidia.com/gpu: 2}}", { max: { memory: 2e9, cpus: 0.5, gpus: 2 } }],
    ["resources: {guaranteed: {memory: 2Gi, vcore: 2}}", { guaranteed: { memory: 2 ** 31, cpus: 2 } }],
    ["resources: {max: {memory: 9223372036854775807}}", { max: { memory: 2 ** 63 } }],
    [
      "properties: {priority.offset: '-5', priority.policy: fence, preemption.policy: disabled, preemption.delay: 1m30s, x: y}",
      { priority: -5, priorityFence: true, preemption: "disabled", preemptionDelayMs: 90_000 },
    ],
    [
      "childtemplate: {maxapplications: 2, properties: {application.sort.policy: fair}}",
      { childTemplate: { maxApplications: 2, order: "fair" } },
    ],
  ])("%s", (queue, expected) => expect(queueOf(queue)).toEqual({ name: "a", ...expected }));

  test.each<[string, object]>([
    ["nodesortpolicy: {type: binpacking}", { root: { nodeOrder: "pack" } }],
    ["preemption: {enabled: false}", { preemption: false }],
    [
      "limits: [{limit: l, users: [u], maxresources: {vcore: 1}}]",
      { root: { limits: [{ users: ["u"], max: { cpus: 1 } }] } },
    ],
    [
      "placementrules: [{name: Provided, filter: {type: deny, users: [u], groups: ['dev.*']}}]",
      { placement: [{ rule: "provided", filter: { type: "deny", users: ["u"], groupPattern: "dev.*" } }] },
    ],
  ])("%s", (partition, expected) => expect(specOf(file("", partition))).toMatchObject(expected));

  test.each([
    ["resources: {max: {memory: 1.5G}}", "not a quantity"],
    ["resources: {max: {memory: 500m}}", "not a quantity"],
    ["resources: {max: {memory: 8Ei}}", "does not fit 64 bits"],
    ["submitacl: a b c", "users, one space, then groups"],
    ["properties: {application.sort.priority: disabled}", "not supported"],
    ["limits: [{users: [u], maxresources: {vcore: 0}}]", "above zero"],
    ["limits: [{groups: ['*'], maxapplications: 1}]", "a named group"],
    ["maxapplications: 2\n        queues: [{name: b}]", ":7: b needs maxapplications"],
  ])("%j is refused", (queue, reason) => expect(refusal(file(queue))).toContain(reason));

  test("only the default partition is used", () => {
    const { documents, warnings } = read(`${file("submitacl: '*'")}\n  - name: other\n    queues: [{name: b}]`);
    expect(documents).toEqual(read(file("submitacl: '*'")).documents);
    expect(warnings).toEqual([expect.stringMatching(/^f\.yml:7: .*only the partition named default/)]);
  });

  test("inside a ConfigMap it means the same, and lines are the outer file's", () => {
    const wrap = (text: string) =>
      `apiVersion: v1\nkind: ConfigMap\ndata:\n  queues.yaml: |\n${text.replace(/^/gm, "    ")}`;
    expect(specOf(wrap(file("parent: true")))).toEqual(specOf(file("parent: true")));
    expect(refusal(wrap(file("parnet: true")))).toMatch(/^f\.yml:10: unknown field "parnet".*"parent"/);
  });
});

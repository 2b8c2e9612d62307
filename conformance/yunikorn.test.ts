import { expect, test } from "vitest";
import { readDocuments } from "../src/formats/read.ts";
import type { JobSpec } from "../src/model/job/spec.ts";
import { VirtualCluster } from "../src/replay/virtual-cluster.ts";
import { listShared, readShared } from "./shared.ts";

/** None of them administers the cluster. The group `admin` is a group like any other. */
const PEOPLE = { ops: ["admin"], a: ["group-a"], b: ["group-b"], stranger: [], "finance.test": [] };

type Person = keyof typeof PEOPLE;

/** The production core, with a sample's queues and one node. */
function load(fileName: string, cpus: number) {
  const context = { fileName, env: {}, nowMs: 0, timeZone: "UTC" };
  const [document, ...others] = readDocuments(readShared(`samples/yunikorn/${fileName}`), context).documents;
  if (document?.type !== "queues" || others.length > 0) throw new Error(`${fileName} is not one tree of queues`);
  const cluster = new VirtualCluster({ milliCpus: cpus * 1000, memory: 2 ** 30 }, document.config);
  for (const [name, groups] of Object.entries(PEOPLE)) cluster.addUser(name, groups);
  return {
    /** The queue that a job lands in. */
    place(user: Person, spec: JobSpec = {}) {
      const reply = cluster.submit(user, spec);
      return reply.ok ? reply.value.job.queue : "refused";
    },
    queue: (name: string) => cluster.reader.queues().find((queue) => queue.name === name),
    decide: () => cluster.decide(),
    /** The names of all jobs, in the order of their starts. */
    runAll() {
      const names: string[] = [];
      for (let starts = cluster.decide(); starts.length > 0; starts = cluster.decide()) {
        for (const { attempt, jobName } of starts) {
          names.push(jobName);
          cluster.finish(attempt);
        }
      }
      return names;
    },
  };
}

const MEANINGS: Record<string, (start: (cpus: number) => ReturnType<typeof load>) => void> = {
  "authz-acl-yunikorn-configs.yaml"(start) {
    const c = start(1);
    const admitted = (queue: string) =>
      (Object.keys(PEOPLE) as Person[]).filter((user) => c.place(user, { queue }) === queue);
    expect(admitted("root.system")).toEqual(["ops"]);
    expect(admitted("root.tenants.group-a")).toEqual(["a"]);
    expect(admitted("root.tenants.group-b")).toEqual(["b"]);
    expect(admitted("root.tenants")).toEqual([]);
    expect(c.place("ops")).toBe("refused");
  },

  "authz-priority-yunikorn-configs.yaml"(start) {
    const c = start(1);
    c.place("ops", { name: "low", queue: "root.system.low-priority" });
    c.place("b", { name: "b", queue: "root.tenants.group-b" });
    c.place("a", { name: "a", queue: "root.tenants.group-a" });
    c.place("ops", { name: "high", queue: "root.system.high-priority" });
    expect(c.place("a", { queue: "root.system.high-priority" })).toBe("refused");
    expect(c.runAll()).toEqual(["high", "a", "b", "low"]);

    // The fence hides group-a's offset of 20, so the tenants tie with normal-priority and the lower share goes first.
    const fenced = start(2);
    fenced.place("a", { queue: "root.tenants.group-a" });
    fenced.decide();
    fenced.place("a", { name: "a", queue: "root.tenants.group-a" });
    fenced.place("ops", { name: "normal", queue: "root.system.normal-priority" });
    expect(fenced.runAll()).toEqual(["normal", "a"]);
  },

  "namespace-queues.yaml"(start) {
    const c = start(6);
    for (const name of ["development", "default"]) {
      expect(c.queue(`root.${name}`)?.guaranteed).toEqual({ cpus: 50_000, memory: 500_000 });
      expect(c.place("stranger", { tags: { namespace: name }, array: "1-6" })).toBe(`root.${name}`);
    }
    c.decide();
    expect([c.queue("root.development")?.used.cpus, c.queue("root.default")?.used.cpus]).toEqual([3, 3]);
    expect(c.place("a", { tags: { namespace: "new" } })).toBe("root.new");
    expect(c.place("a", { queue: "root.development" })).toBe("root.default");

    // A guarantee is no cap, and holds nothing idle.
    const alone = start(6);
    alone.place("a", { tags: { namespace: "development" }, array: "1-6", memory: 1_000_000 });
    expect(alone.decide()).toHaveLength(6);
  },

  "placements-provided-config.yaml"(start) {
    const c = start(1);
    expect(c.place("a", { queue: "work" })).toBe("root.a.work");
    expect(c.place("finance.test", { queue: "work" })).toBe("root.finance_dot_test.work");
    expect(c.place("a", { queue: "root.full" })).toBe("root.full");
    expect(c.place("a")).toBe("refused");
    expect(c.queue("root.a")).toMatchObject({ leaf: false, onDemand: true });
  },

  "placements-username-config.yaml"(start) {
    const c = start(1);
    expect(c.place("finance.test", { queue: "elsewhere" })).toBe("root.finance_dot_test");
    expect(c.place("a")).toBe("refused");
    expect(c.place("a", { queue: "root.finance_dot_test" })).toBe("refused");
  },

  "scheduler-yunikorn-configs.yaml"(start) {
    const c = start(2);
    const tags = { namespace: "my.space" };
    expect(c.place("a", { name: "first", tags })).toBe("root.my_dot_space");
    c.place("a", { name: "second", tags });
    c.place("b", { name: "third", tags });
    expect(c.place("a")).toBe("refused");
    // Berth's own default order would put b's job second.
    expect(c.runAll()).toEqual(["first", "second", "third"]);
  },
};

test.each(listShared("samples/yunikorn"))("%s keeps its meaning", (fileName) => {
  expect(Object.keys(MEANINGS)).toContain(fileName);
  MEANINGS[fileName]!((cpus) => load(fileName, cpus));
});

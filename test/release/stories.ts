import { jobSpecSchema } from "../../src/model/job/spec.ts";
import { kubeStory } from "../core/kube-story.ts";
import { at, scenario } from "../core/scenario.ts";
import { call, run, story, workflowOf } from "../core/workflow-story.ts";
import { ANYWHERE, asks } from "../support/kube-facts.ts";

/** Stories that leave jobs of every kind and state. `records.json.gz` has what a release stored for each. */

/** Parsing puts the fields in the order in which a server hashes them. */
export const apply = (c, spec) =>
  c.trySubmit("a", jobSpecSchema.parse(spec.workflow ? spec : { command: ["true"], ...spec })).value;

const submit = (c, spec = {}) => apply(c, spec).job.id;
const cluster = (nodes = 3) =>
  Array.from({ length: nodes }).reduce((c, _, n) => c.join(`n${n}`, { cpus: 8 }), scenario());
const answer = (c, node, text) =>
  c.exit(c.running({ node }), 0, undefined, { stdout: { bytes: text.length, inline: btoa(text) } });
const finishAll = (c) => c.exit(c.running(), 0, undefined, { outputs: { result: "" } });

const POLICY = {
  timeLimitMs: 3_600_000,
  stopGraceMs: 0,
  warning: { signal: "SIGUSR1", leadMs: 1000 },
  requeueOnTimeout: true,
  retries: 2,
  preemptible: true,
};
const NEEDS = {
  exclusive: true,
  fleets: ["f"],
  on: { rack: "a" },
  gpus: 1,
  gpuModels: ["A100"],
  memory: 1024,
  cpus: 2,
};
const SETTING = { env: { A: "1" }, python: "3.12", privateTmp: true, priority: 3, app: "x", tags: { team: "t" } };

/** Every kind of run. */
const RUNS = {
  plain: {},
  defaults: { retries: 0, atMostOnce: false, preemptible: false, requeueOnTimeout: false },
  full: { ...POLICY, ...NEEDS, ...SETTING },
  once: { atMostOnce: true },
  array: { array: "1-5:2", maxParallel: 2, maxFailures: 1, retries: 1 },
  sweep: { items: ["x", "y"] },
  container: { container: { image: "busybox" } },
  gang: { nodes: 2, stopWhen: "master-done" },
  groups: {
    on: { rack: "a" },
    stopWhen: "master-done",
    groups: [
      { nodes: 1, cpus: 2 },
      { nodes: 2, idle: true, exclusive: true },
    ],
  },
  verified: { array: "1-4", verify: 2, verifyShare: 0.5 },
  workflow: { workflow: workflowOf(run()) },
  workflowWithDefaults: { workflow: workflowOf(run()), ...POLICY, ...SETTING },
};

const service = (name, rest = {}) => ({ name, service: { port: "auto", replicas: { min: 2, max: 2 } }, ...rest });

export const SCHEDULES = Object.entries(RUNS).map(([name, spec]) => ({
  name,
  schedule: { cron: ["@hourly"] },
  ...spec,
}));
export const SERVICES = [
  service("plain"),
  service("full", { ...NEEDS, ...SETTING, stopGraceMs: 0, preemptible: true }),
  service("container", { container: { image: "nginx" }, service: { port: 8000 } }),
];

function applyAll(c, specs) {
  for (const spec of specs) apply(c, spec);
  return c;
}

export const STORIES = {
  "waiting jobs"() {
    const c = applyAll(scenario(), Object.values(RUNS));
    submit(c, { after: [1], afterAny: [2], afterFailure: [3], startAt: at("1d"), suspended: true });
    c.do("a", { type: "change", job: 5, terms: { maxParallel: null, maxFailures: 2, timeLimitMs: 1000 } });
    return c;
  },
  "ended jobs"() {
    const c = applyAll(cluster(), Object.values(RUNS));
    finishAll(c.exit(2, 1));
    for (const { id, endedAtMs, step } of c.past.jobs) if (endedAtMs === null && !step) c.cancel(id);
    return c.obey();
  },
  "gangs that run and stop"() {
    const c = cluster();
    const [, failing, cancelled] = [1, 2, 3].map(() => submit(c, { nodes: 3, retries: 1 }));
    c.exit(c.running({ job: failing })[0], 1).cancel(cancelled);
    return c;
  },
  "a verified job that has outvoted a node"() {
    const c = scenario().join("n1").join("n2");
    submit(c, { array: "1-2", verify: 2 });
    answer(answer(c.join("n3"), "n1", "4"), "n2", "5");
    return answer(answer(c, "n3", "4"), "n3", "4");
  },
  "a nomination"() {
    const c = cluster(1);
    submit(c, { array: "1-9", preemptible: true });
    submit(c, { cpus: 2 });
    return c;
  },
  services: () => applyAll(cluster(), SERVICES),
  "a rollout, and a service that has ended"() {
    const c = cluster();
    c.health(submit(c, service("web", { stopGraceMs: 5 })));
    apply(c, service("web", { command: ["v2"], cpus: 2 }));
    c.cancel(submit(c, service("gone")));
    return c.obey();
  },
  schedules: () => applyAll(cluster(), SCHEDULES),
  "schedules that have made runs"() {
    const c = applyAll(cluster(), SCHEDULES).wait("1h");
    finishAll(c).cancel(1);
    return c.wait("1h");
  },
  "steps that hold and await a mutex"() {
    const locked = run("true", { mutexes: ["m"] });
    const first = story({ stages: [[call("a")], [call("b", { template: "locked" })]] }, { locked });
    first.end("a", 0, { result: "done" });
    return story(locked, {}, {}, { c: first.c }).c;
  },
  "a step whose result is yet to be acted on"() {
    const { c } = story(run());
    const [{ attempt }] = c.running();
    const exited = [{ attempt, exitCode: 0, ending: "exited", startedAtMs: c.nowMs, outputs: { result: "done" } }];
    c.cluster.handle({ type: "report", connection: 1, report: { started: [], exited } });
    c.store(structuredClone(c.cluster.drain().changes));
    return c;
  },
  "pods and placeholders"() {
    const groups = [{ name: "w", count: 2, resources: asks(1), constraints: ANYWHERE, apart: true }];
    const member = (app) => ({ app, group: "w", gang: { groups, timeoutMs: 60_000, soft: false } });
    const c = kubeStory().kubeNode("k1", 2).kubeNode("k2", 2).pod("ended").pod("runs", { timeLimitMs: 5000 });
    c.bindAll();
    c.remove("ended").pod("first", member("started")).pod("second", member("waits"));
    return c.pod("large", { cpus: 9, neverPreempts: true, mayBePreempted: false });
  },
};

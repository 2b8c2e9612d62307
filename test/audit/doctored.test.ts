import { describe, expect, test } from "vitest";
import { MOST_VIOLATIONS_PER_PROMISE } from "../../src/audit/findings.ts";
import { kubeStory } from "../core/kube-story.ts";
import { ms, scenario, T0 } from "../core/scenario.ts";
import { call, story } from "../core/workflow-story.ts";
import { ANYWHERE, asks } from "../support/kube-facts.ts";
import { auditInMemory, historyOf, stored } from "./recording.ts";

const event = (h, type, nth = 0) => h.events.filter((each) => each.type === type)[nth];
const twoNodes = (size = { cpus: 2 }) => scenario().join("n1", size).join("n2", size);
const said = (text) => ({ stdout: { bytes: text.length, inline: btoa(text) } });
const answer = (c, node, text) => c.exit(c.running({ node }), 0, undefined, said(text));

/** Each is a true history, in which the audit finds nothing until it has been doctored. */
const STORIES = {
  array() {
    const c = scenario().join("n1", { cpus: 2, gpus: 2 });
    const job = c.submit("a", { array: 3, gpus: 1 });
    return c.wait("1s").exit(job).wait("1s");
  },
  finished() {
    const c = scenario().join("n1", { cpus: 2 });
    return c.exit(c.submit("a", { array: 2 })).wait("1s");
  },
  drained() {
    const c = twoNodes();
    c.do("admin", { type: "drainNode", node: "n2", force: false });
    c.submit("a");
    return c;
  },
  opened() {
    const c = scenario().join("n1", { cpus: 2, sharedAccount: true }).user("a");
    c.do("admin", { type: "openNodes", nodes: ["n1"], fleets: [], to: ["a"] });
    c.wait("1d").submit("a");
    return c;
  },
  enabled() {
    const c = twoNodes().user("a");
    for (const disabled of [true, false]) c.do("admin", { type: "changeUser", name: "a", settings: { disabled } });
    c.submit("a");
    return c;
  },
  rejoined() {
    const c = twoNodes();
    c.do("admin", { type: "removeNode", node: "n2" });
    return c.hello("n2", { agent: "fresh" });
  },
  lost() {
    const c = scenario().join("n1", { cpus: 1 });
    c.submit("a");
    return c.cut("n1").wait("1m").join("n2", { cpus: 1 });
  },
  retries() {
    const c = scenario().join("n1", { cpus: 1 });
    const job = c.submit("a", { retries: 1 });
    c.exit(job, 1).exit(job, 1).wait("1s").do("a", { type: "retry", job, tasks: null });
    return c.exit(job);
  },
  unrelated() {
    const c = twoNodes();
    c.exit(c.submit("a"), 1).wait("1s");
    c.submit("a");
    c.submit("a");
    return c;
  },
  dependant() {
    const c = twoNodes();
    c.submit("a", { afterAny: [c.submit("a")] });
    return c;
  },
  held() {
    const c = scenario();
    const job = c.submit("a", { array: 2 });
    c.do("a", { type: "suspend", job });
    c.do("a", { type: "resume", job });
    return c.join("n1", { cpus: 2 });
  },
  gangs() {
    const c = twoNodes();
    c.submit("a", { nodes: 2 });
    c.submit("a", { nodes: 2 });
    return c;
  },
  failedGang() {
    const c = twoNodes();
    c.submit("a", { nodes: 2, retries: 1 });
    return c.exit(c.running()[0], 1).obey();
  },
  quotas() {
    const c = scenario()
      .join("n1", { cpus: 4 })
      .queues([{ name: "default", max: { cpus: 2 } }]);
    c.user("a", { groups: ["lab"] }).user("b", { groups: ["lab"] });
    for (const user of ["a", "b"]) c.submit(user);
    return c;
  },
  reserved() {
    const c = twoNodes();
    c.reserve("first", { start: "now", hosts: ["n1"] });
    c.reserve("second", { start: "2h", hosts: ["n1"] });
    c.submit("a", { time: "10m" });
    c.submit("admin", { reservation: "first" });
    return c;
  },
  part() {
    const c = scenario().join("n1", { cpus: 4 });
    c.reserve("half", { start: "now", part: { cpus: 2 } });
    c.submit("a", { array: 2 });
    c.submit("admin", { array: 2, reservation: "half" });
    return c;
  },
  coming() {
    const c = scenario().join("n1", { cpus: 1 });
    c.reserve("later", { start: "2h" });
    c.submit("a");
    return c.wait("2h");
  },
  blocks() {
    const c = scenario().join("n1", { cpus: 8, memory: 64, blocks: 4 });
    c.submit("a", { cpus: 3 });
    return c;
  },
  rolled() {
    const c = twoNodes();
    const apply = (version) => c.submit("a", { name: "web", command: [version], service: { port: 8000 } });
    const job = apply("v1");
    c.health(job).exit(job, 1).wait("1s").health(job);
    apply("v2");
    c.health(job).wait("30s").obey();
    for (const replicas of [0, 1]) c.do("a", { type: "scale", job, replicas });
    return c.health(job);
  },
  steps() {
    const w = story({ stages: [[call("a")], [call("b"), call("c")]] }, {}, {}, { suspended: true });
    w.c.do("a", { type: "resume", job: w.id });
    w.end("a").end("b", 1).end("c").c.wait("1s").do("a", { type: "retry", job: w.id, tasks: null });
    return w.end("b").c;
  },
  schedule() {
    const c = scenario();
    c.submit("a", { name: "s", schedule: { cron: ["@hourly"], overlap: "allow" } });
    return c.wait("1h").skip("5h").restart().wait("1s");
  },
  copies() {
    const c = twoNodes();
    c.submit("a", { verify: 2 });
    return answer(answer(answer(c.join("n3"), "n1", "4"), "n2", "5"), "n3", "4");
  },
  spotChecks() {
    const c = twoNodes();
    const job = c.submit("a", { array: 2, verify: 2, verifyShare: 0.5 });
    while (c.running().length > 0) c.exit(job);
    return c;
  },
  changed() {
    const c = scenario().queues([{ name: "default" }, { name: "small", max: { cpus: 1 } }]);
    const job = c.join("n1", { cpus: 4 }).submit("a", { array: 4, maxParallel: 2 });
    c.do("a", { type: "suspend", job });
    c.exit(job).do("a", { type: "change", job, terms: { maxParallel: 1, queue: "small" } });
    c.do("a", { type: "resume", job });
    return c;
  },
  extended() {
    const c = scenario().join("n1", { cpus: 1 });
    c.reserve("later", { start: "2h" });
    c.do("a", { type: "change", job: c.submit("a", { time: "1h" }), terms: { timeLimitMs: ms("90m") } });
    return c;
  },
  halted() {
    const c = scenario().join("n1", { cpus: 1 });
    const job = c.submit("a", { array: 4, maxFailures: 2 });
    return c.exit(job, 1).exit(job, 1);
  },
  checkpointed() {
    const c = scenario().join("n1", { cpus: 1 });
    const job = c.submit("a", { time: "1m", requeueOnTimeout: true });
    return c.exit(job, 143, "timeout").exit(job, 143, "timeout");
  },
  pods() {
    const c = kubeStory().kubeNode("k1", 1).pod("refused");
    for (let refusals = 0; refusals < 5; refusals++)
      c.update({ unbound: [{ attempt: c.take("bind").attempt, message: "no" }] }).wait(`${2 ** refusals}s`);
    return c.pod("found", { node: "k1" });
  },
  podGang() {
    const groups = [{ name: "g", count: 2, resources: asks(1), constraints: ANYWHERE, apart: false }];
    const member = { group: "g", gang: { groups, timeoutMs: 60_000, soft: false } };
    return kubeStory().kubeNode("k1", 2).pod("a", member).pod("b", member);
  },
  instances() {
    const c = scenario();
    const sizes = { min: 0, target: 2, max: 2, idleMs: ms("5m"), joinTimeoutMs: ms("10m") };
    const made = { provider: { type: "local" }, blocks: "shared", labels: {}, resources: {} };
    c.do("admin", { type: "applyFleet", name: "f", spec: { kind: "elastic", ...sizes, ...made } });
    const [first, second] = c.cluster.fleets()[0].nodes.map(({ name }) => name);
    for (const name of [first, second]) c.join(name, { cpus: 1, fleet: "f" });
    c.reserve("kept", { start: "now", hosts: [second] });
    c.wait("5m").do("admin", { type: "removeFleet", name: "f" });
    for (const name of [first, second]) c.observe({ type: "instance-gone", name });
    return c;
  },
};

const caps = (h, settings) => Object.assign(event(h, "queues.changed").queues.config.root, settings);
const booked = (h, nth = 0) => event(h, "reservation.granted", nth).reservation;
const defined = (h, nth, fields) => Object.assign(h.jobs[nth].definition, fields);
const withPolicy = (h, nth, fields) => Object.assign(h.jobs[nth].definition.policy, fields);
const mute = (h, type) => Object.assign(event(h, type), { type: "job.started" });
const moved = (h, to, nth = 0) => h.events.filter((each) => each.type === "fleet.member" && each.to === to)[nth];
const set = Object.assign;

// biome-ignore format: a table
const FORGERIES = [
  ["P12", "was closed to a", "opened", (h) => set(event(h, "node.opened"), { to: ["b"] })],
  ["P12", "who was disabled", "enabled", (h) => set(event(h, "user.enabled"), { user: "b" })],
  ["P1", "beyond its capacity: cpus 2 of 1", "array", (h) => set(event(h, "node.joined").info.capacity, { milliCpus: 1000 })],
  ["P12", "n2 joined with a credential that had been ended", "rejoined", (h) => set(event(h, "node.joined", 2), { credential: "n2" })],
  ["P1", "GPU 0 of n1 was booked twice", "array", (h) => set(h.attempts[1], { gpus: ["0"] })],
  ["P1", "with the GPUs [7]", "array", (h) => set(h.attempts[1], { gpus: ["7"] })],
  ["P1", "needs more than it booked", "array", (h) => set(h.attempts[0].resources, { milliCpus: 1 })],
  ["P1", "port 20000 of n1 was booked twice", "gangs", (h) => { for (const rank of h.attempts) if (rank.node === "n1") rank.ports = [20_000]; }],
  ["P1", "n2, which was drained", "drained", (h) => set(h.attempts[0], { node: "n2" })],
  ["P1", "n1, which was lost", "lost", (h) => set(h.attempts[1], { node: "n1" })],
  ["P1", "n9, which was not in the cluster", "array", (h) => set(h.attempts[0], { node: "n9" })],
  ["P1", "in part of a block", "blocks", (h) => set(h.attempts[0].resources, { milliCpus: 3000 })],
  ["P1", "in part of a block", "blocks", (h) => set(h.attempts[0].resources, { memory: 16 })],
  ["P1", "than it booked: port 8000", "rolled", (h) => set(h.attempts[2], { ports: [8001] })],
  ["P1", "port 8000 of n1 was booked twice", "rolled", (h) => { for (const replica of h.attempts) replica.node = "n1"; }],
  ["P2", "counts 2 replicas as ready, and has 1", "rolled", (h) => set(h.jobs[0].service, { ready: 2 })],
  ["P2", "ends at version 2, not 3", "rolled", (h) => set(h.jobs[0].service, { version: 3 })],
  ["P3", "f-1-1 was given up while it was in the cluster", "instances", (h) => set(event(h, "node.removed"), { type: "node.undrained" })],
  ["P3", "left f-1-1 behind", "instances", (h) => set(moved(h, "gone"), { to: "destroying" })],
  ["P3", "joined after its fleet had given it up", "instances", (h) => set(moved(h, "joining"), { to: "destroying" })],
  ["P4", "f-1-1 was ordered twice", "instances", (h) => set(moved(h, "gone"), { to: "joining" })],
  ["P4", "replica 0 was running", "rolled", (h) => set(h.attempts[2], { position: 0 })],
  ["P4", "replica 0 had only just failed", "rolled", (h) => set(h.attempts[1], { placedAtMs: T0 + 999 })],
  ["P4", "version 2 had not been applied", "rolled", (h) => set(h.attempts[1].replica, { version: 2 })],
  ["P4", "scaled to zero", "rolled", (h) => set(event(h, "service.scaled", 1), { to: 0 })],
  ["P6", "gave up f-1-2, which kept had reserved", "instances", (h) => set(event(h, "node.drained"), { type: "node.undrained" })],
  ["P2", "step 1 is missing", "array", (h) => h.events.shift()],
  ["P2", "is missing", "array", (h) => h.attempts.pop()],
  ["P2", "recorded twice", "array", (h) => set(h.attempts[1], { placedSeq: h.attempts[0].placedSeq })],
  ["P2", "counters are behind", "array", (h) => set(h.counters, { lastAttempt: 1 })],
  ["P2", "the job id 1 was given out after 1", "gangs", (h) => set(event(h, "job.submitted", 1), { job: 1 })],
  ["P2", "has no record", "finished", (h) => set(h, { jobs: [], taskPages: [] })],
  ["P2", "its submission is not in the history", "array", (h) => h.jobs.push({ ...h.jobs[0], id: 9 })],
  ["P2", "its history gives 0 pending, 1 running, 2 succeeded", "array", (h) => set(h.jobs[0].counts, { succeeded: 1, pending: 1 })],
  ["P2", "its history gives 2 running", "gangs", (h) => set(h.jobs[0].counts, { running: 1, pending: 1 })],
  ["P2", "stored as failed, but by its events it ended as succeeded", "finished", (h) => set(h.jobs[0], { state: "failed" })],
  ["P3", "ended with live attempts", "finished", (h) => set(h.attempts[0], { endedSeq: null, endedAtMs: null })],
  ["P3", "stayed live on n1 when it was lost", "lost", (h) => set(h.attempts[0], { endedSeq: null, endedAtMs: null })],
  ["P3", "live with nothing left", "finished", (h) => set(h.jobs[0], { endedAtMs: null, state: "running" })],
  ["P3", "ended with tasks left", "finished", (h) => set(h.jobs[0].counts, { pending: 1 })],
  ["P3", "belongs to job 1, which was not live", "unrelated", (h) => set(h.attempts[1], { job: 1 })],
  ["P3", "waiting for job 1", "unrelated", (h) => defined(h, 1, { after: [1] })],
  ["P3", "waiting for job 2", "unrelated", (h) => defined(h, 2, { afterAny: [2] })],
  ["P3", "still waits for job 7", "dependant", (h) => set(h.jobs[1], { waitsFor: [7] })],
  ["P3", "start time had not come", "array", (h) => defined(h, 0, { startAtMs: T0 + 1 })],
  ["P3", "the job was suspended", "held", (h) => mute(h, "job.resumed")],
  ["P3", "had been cancelled", "held", (h) => set(event(h, "job.suspended"), { type: "job.cancelled", tasks: null })],
  ["P4", "task 1 was running", "array", (h) => set(h.attempts[1], { position: 0, index: 1 })],
  ["P4", "task 1 had succeeded", "array", (h) => set(h.attempts[2], { position: 0, index: 1 })],
  ["P4", "had failed for good", "retries", (h) => withPolicy(h, 0, { retries: 0 })],
  ["P4", "had failed for good", "retries", (h) => mute(h, "job.retried")],
  ["P4", "had failed for good", "lost", (h) => withPolicy(h, 0, { atMostOnce: true })],
  ["P4", "the gang had no try left", "failedGang", (h) => withPolicy(h, 0, { retries: 0 })],
  ["P5", "not charged to the job's own", "array", (h) => set(h.attempts[0], { user: "b" })],
  ["P5", "may run only 1 at once", "array", (h) => withPolicy(h, 0, { maxParallel: 1 })],
  ["P6", "in the open window of first", "reserved", (h) => set(h.attempts[0], { node: "n1" })],
  ["P6", "in the open window of half", "part", (h) => set(booked(h).target.resources, { milliCpus: 3000 })],
  ["P6", "(cpus 2 of 1) than the claim of half", "part", (h) => set(booked(h).target.resources, { milliCpus: 1000 })],
  ["P6", "had no open window on n2", "reserved", (h) => set(h.attempts[1], { node: "n2" })],
  ["P6", "n1 was promised twice", "reserved", (h) => set(booked(h, 1), { startsMs: [T0 + ms("59m")] })],
  ["P6", "the way of the coming window of later", "coming", (h) => withPolicy(h, 0, { timeLimitMs: ms("3h") })],
  ["P6", "not told to leave", "coming", (h) => set(h.attempts[0], { stopBy: null })],
  ["P6", "not told to leave", "coming", (h) => set(h.attempts[0].stopBy, { killAtMs: T0 + ms("121m") })],
  ["P7", "was placed as 1 on 1", "gangs", (h) => h.attempts.pop()],
  ["P7", "was placed as 2 on 1", "failedGang", (h) => set(h.attempts[1], { node: h.attempts[0].node })],
  ["P7", "other ranks were not stopped", "failedGang", (h) => { for (const rank of h.attempts) rank.stopCause = null; }],
  ["P8", "the maximum of root: cpus 2 of 1", "quotas", (h) => caps(h, { max: { cpus: 1 } })],
  ["P8", "the maximum of root: applications 2 of 1", "quotas", (h) => caps(h, { maxApplications: 1 })],
  ["P8", "user b in root: cpus 1 of 0.5", "quotas", (h) => caps(h, { limits: [{ users: ["b"], max: { cpus: 0.5 } }] })],
  ["P8", "group lab in root: cpus 2 of 1", "quotas", (h) => caps(h, { limits: [{ groups: ["*"], max: { cpus: 1 } }] })],
  ["P4", "job 4 tried a step of job 1 again while job 3", "steps", (h) => set(h.jobs[3], { step: h.jobs[2].step })],
  ["P3", "job 1 made job 2 although the job was suspended", "steps", (h) => mute(h, "job.resumed")],
  ["P3", "job 1 made job 5 although the job had ended", "steps", (h) => mute(h, "job.retried")],
  ["P3", "job 1 made job 2 although its start time", "steps", (h) => defined(h, 0, { startAtMs: T0 + 1 })],
  ["P3", "job 1 ended with live steps", "steps", (h) => mute(h, "job.ended")],
  ["P3", "made by job 9, which was not live", "steps", (h) => set(h.jobs[1], { parent: 9 })],
  ["P3", "a workflow runs nothing itself", "steps", (h) => set(h.attempts[0], { job: 1 })],
  ["P5", "another user's", "steps", (h) => set(h.jobs[0], { user: "b" })],
  ["P4", "which it had dealt with", "schedule", (h) => set(event(h, "schedule.fired", 1), { dueAtMs: T0 + ms("1h") })],
  ["P3", "before that time", "schedule", (h) => set(event(h, "schedule.fired"), { dueAtMs: T0 + ms("2h") })],
  ["P2", "fired 1 times, and made 2 runs", "schedule", (h) => mute(h, "schedule.fired")],
  ["P4", "against its overlap policy", "schedule", (h) => set(h.jobs[0].schedule.spec, { overlap: "skip" })],
  ["P4", "against its overlap policy", "schedule", (h) => set(h.jobs[0].schedule.spec, { overlap: "replace" })],
  ["P4", "n2 had had a copy of task 0", "copies", (h) => set(h.attempts[2], { node: "n2" })],
  ["P4", "task 0 had 1 copies running", "copies", (h) => set(h.jobs[0].definition, { copies: 1 })],
  ["P2", "only 0 of its tasks have a result", "copies", (h) => set(h.attempts[2], said("6"))],
  ["P2", "2 nodes agreed on only 1 of its tasks", "spotChecks", (h) => set(h.jobs[0].verify, { share: 0.9 })],
  ["P5", "may run only 1 at once", "changed", (h) => set(h.jobs[0].submittedWith, { maxParallel: 1 })],
  ["P5", "not charged to the job's own", "changed", (h) => set(h.attempts[2], { queue: "root.default" })],
  ["P2", "changed from priority 5, where its history gives 0", "changed", (h) => set(event(h, "job.changed"), { from: { ...event(h, "job.changed").from, priority: 5 } })],
  ["P2", "stored with queue root.small, where its history gives root.default", "changed", (h) => mute(h, "job.changed")],
  ["P8", "the maximum of root.small: cpus 2 of 1", "changed", (h) => set(h.attempts[2].resources, { milliCpus: 2000 })],
  ["P8", "left root.default with attempts", "extended", (h) => set(event(h, "job.changed").to, { queue: "root.other" })],
  ["P6", "extended into the window of later", "extended", (h) => set(event(h, "job.changed").to, { timeLimitMs: ms("3h") })],
  ["P4", "1 of its tasks had failed, its most", "halted", (h) => withPolicy(h, 0, { maxFailures: 1 })],
  ["P2", "its history gives 2 pending", "halted", (h) => withPolicy(h, 0, { maxFailures: 3 })],
  ["P4", "had failed for good", "checkpointed", (h) => withPolicy(h, 0, { requeueOnTimeout: undefined })],
  ["P4", "had failed for good", "checkpointed", (h) => set(h.attempts[0], { reason: "exit" })],
  ["P1", "beyond its capacity: cpus 2 of 1", "pods", (h) => set(h.attempts.at(-1), { adopted: undefined })],
  ["P1", "only a pod can be found running", "array", (h) => set(h.attempts[0], { adopted: true })],
  ["P4", "had failed for good", "pods", (h) => set(h.jobs[0], { kind: "batch" })],
  ["P7", "1 of its 2 were placed together", "podGang", (h) => set(h, { attempts: h.attempts.toSpliced(1, 1) })],
  ["P7", "must be apart share a node", "podGang", (h) => set(h.jobs.find(({ placeholder }) => placeholder).definition.parts[0].shape.kube, { apart: true })],
  ["P9", "after epoch 2 began", "array", (h) => set(event(h, "job.submitted"), { epoch: 2 })],
  ["P9", "time ran back", "array", (h) => set(h.attempts[2], { placedAtMs: T0 })],
];

async function auditOf(story, doctor = (_history) => {}) {
  const history = historyOf(story());
  doctor(history);
  return auditInMemory(history);
}

test.for(Object.keys(STORIES))("the true story %s passes", async (name) => {
  expect(await auditOf(STORIES[name])).toMatchObject({ ok: true, since: null, violations: [] });
});

describe("a doctored history fails", () => {
  test.for(FORGERIES)("%s: %s", async ([promise, message, story, doctor]) => {
    const { ok, violations } = await auditOf(STORIES[story], doctor);
    expect(violations).toContainEqual(expect.objectContaining({ promise, message: expect.stringContaining(message) }));
    expect(ok).toBe(false);
  });
});

test("a violation names the event that set the limit, and the attempts that passed it", async () => {
  const history = historyOf(STORIES.quotas());
  caps(history, { max: { cpus: 1 } });
  expect((await auditInMemory(history)).violations).toEqual([
    expect.objectContaining({ events: [event(history, "queues.changed").seq], attempts: [2, 1] }),
  ]);
});

test("a flood of one violation is cut short, and hides no other", async () => {
  const c = scenario().join("n1", { cpus: 2500 });
  c.submit("a", { array: 2500 });
  const { violations, checked } = await auditOf(
    () => c,
    (h) => {
      set(event(h, "node.joined").info.capacity, { milliCpus: 100_000 });
      set(h.attempts.at(-1), { epoch: 0 });
    },
  );
  expect(violations.map(({ promise }) => promise)).toEqual([...Array(MOST_VIOLATIONS_PER_PROMISE).fill("P1"), "P9"]);
  expect(violations[0].attempts).toHaveLength(20);
  expect(checked).toMatchObject({ jobs: 1, attempts: 2500 });
});

test("an attempt from before the pruned history still counts against its node", async () => {
  const c = scenario().join("n1", { cpus: 2 });
  c.submit("a");
  c.exit(c.submit("a")).wait("1d").submit("a");
  const history = historyOf(c);
  set(event(history, "node.joined").info.capacity, { milliCpus: 1000 });
  const store = await stored(history);
  while (await store.prune(T0 + 1));
  expect(await store.audit()).toMatchObject({
    since: new Date(T0).toISOString(),
    checked: { jobs: 2 },
    violations: [{ promise: "P1", attempts: [3, 1] }],
  });
});

test("the opening of a node outlasts the pruning of its day", async () => {
  const c = STORIES.opened();
  c.do("admin", { type: "changeUser", name: "a", settings: { groups: ["lab"] } });
  c.submit("a");
  const store = await stored(historyOf(c));
  while (await store.prune(T0 + 1));
  expect(await store.audit()).toMatchObject({ ok: true, since: new Date(T0).toISOString() });
});

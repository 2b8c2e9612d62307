import { expect, test } from "vitest";
import { sha256 } from "../../../src/platform/hash.ts";
import { PRUNE_ROWS } from "../../../src/store/operations/prune.ts";
import {
  collect,
  eventsOf,
  historyOf,
  ids,
  isSql,
  jobsAmong,
  lead,
  loadPast,
  open,
  rowCounts,
  seqs,
} from "../harness.ts";
import * as r from "../records.ts";

const PROGRAM = { entry: { template: r.AWKWARD } };
const program = r.content(JSON.stringify(PROGRAM));
const ALL = { limit: 99 };

const workflow = (id, fields = {}) =>
  r.job(id, {
    kind: "workflow",
    workflow: {},
    definition: { ...r.job(id).definition, payload: program.hash },
    ...fields,
  });
const link = (workflow, task) => ({ parent: workflow, step: { workflow, number: task + 1, task } });
const quorum = (job, position, verdict = null) => ({ job, position, needed: 2, votes: [], verdict, accepted: null });
const template = (user, name, text = "text") => ({ user, name, text, setAtMs: 1 });
const numbers = (steps) => steps.map(({ number }) => number);

function step(job, number, fields = {}) {
  const task = number === 0 ? null : number - 1;
  return { job, number, kind: number === 0 ? "graph" : "run", task, phase: "waiting", outcome: null, ...fields };
}

async function blobsOfBackup(store) {
  const hashes = [];
  for await (const part of store.dump()) if (part.kind === "blobs") hashes.push(...part.hashes);
  return hashes.sort();
}

export function workflowContract(place) {
  test("live jobs' steps, quorums and programs are loaded, and ended ones' are recalled", async () => {
    const { store, commit } = await lead(await open(await place()));
    const verified = (id, fields) => r.job(id, { kind: "verified", ...fields });
    const many = r.times(1200, (n) => step(1, n - 1));
    await commit({
      jobs: [workflow(1), workflow(2, { endedAtMs: 2 }), verified(3), verified(4, { endedAtMs: 2 })],
      steps: [...many.toReversed(), step(2, 0)],
      quorums: [quorum(3, 0), quorum(4, 0)],
      jobReferences: [{ job: 1, contents: [program] }],
    });
    many[7] = step(1, 7, { phase: "running", inputs: { a: r.AWKWARD } });
    await commit({ steps: [many[7]], quorums: [quorum(3, 0, "failed")] });

    const programs = [{ hash: program.hash, program: PROGRAM }];
    expect(await store.load()).toMatchObject({ steps: many, quorums: [quorum(3, 0, "failed")], programs });
    const parts = { steps: [step(2, 0)], quorums: [quorum(4, 0)], programs };
    expect(await loadPast(store, { pagesOf: [2, 4] })).toMatchObject(parts);
    if (!isSql(store)) return;
    expect(await store.quorums(3, [0, 1])).toEqual([quorum(3, 0, "failed")]);
    expect((await store.tasks(3, { from: 0, limit: 1 })).tasks[0].quorum).toEqual(quorum(3, 0, "failed"));
  });

  test("templates are set, replaced and removed, everyone's apart from each user's", async () => {
    const { store, commit } = await lead(await open(await place()));
    await commit({ templates: [template(null, "t"), template("ann", "t"), template("null", "t")] });
    const [replaced, ...removedTemplates] = [
      template("ann", "t", r.AWKWARD),
      template("ann", "t"),
      template("null", "t"),
    ];
    await commit({ templates: [replaced], removedTemplates });
    expect((await store.load()).templates).toEqual([replaced, template(null, "t")]);
  });

  test("steps' jobs are pruned with their workflow, all at once, and never before", async () => {
    const { store, commit, prune, pruneAll } = await lead(await open(await place()));
    const count = PRUNE_ROWS + 5;
    const each = (make) => r.times(count, (n) => make(n + 1, link(1, n - 1)));
    const file = sha256("file");
    await commit({
      jobs: [workflow(1), ...each((id, step) => r.endedJob(id, 5, step))],
      steps: each((id) => step(1, id - 1)),
      taskPages: each((id) => r.page(id, 0, "1s")),
      quorums: each((id) => quorum(id, 0)).flatMap((first) => [first, { ...first, position: 1 }]),
      attempts: each((id, step) => r.endedAttempt(id, id, 5000 + id, { ...step, files: { out: { blob: file } } })),
      events: each((job) => r.event(2000 + job, 5, "job.ended", { job })),
      jobReferences: [
        { job: 1, contents: [program] },
        ...each((job) => ({ job, contents: [r.content(`${job % 9}`)] })),
      ],
    });
    const whole = isSql(store) && (await rowCounts(store));
    await pruneAll(10);
    expect(await jobsAmong(store, [1, count])).toEqual([1, count]);
    if (isSql(store)) {
      expect(await rowCounts(store)).toEqual({ ...whole, singletons: 3 });
      expect(await store.unreferencedBlobs([file])).toEqual([]);
    }

    await commit({ jobs: [workflow(1, { state: "succeeded", endedAtMs: 6 })] });
    expect(await prune(10)).toMatchObject({ more: isSql(store) });
    if (isSql(store)) expect(await store.job(count)).toBeUndefined();
    expect(await loadPast(store, { jobs: [count], pagesOf: [1] })).toMatchObject({ jobs: [], steps: [] });
    expect(await historyOf(store)).toEqual([]);
    await pruneAll(10);
    expect(await store.content(program.hash)).toBeUndefined();
    if (isSql(store)) expect(await rowCounts(store)).toEqual({ singletons: 3, users: 1 });
  });

  test("a schedule's run keeps what the schedule had, even what came in the same commit", async () => {
    const { store, commit, pruneAll } = await lead(await open(await place()));
    const [first, second] = ["first", "second"].map((name) => ({ contents: [r.content(name)], blobs: [sha256(name)] }));
    const fired = (seq, atMs) => r.event(seq, atMs, "schedule.fired", { job: 1 });
    await commit({ jobs: [r.job(1)], jobReferences: [{ job: 1, ...first }], events: [fired(1, 1), fired(2, 2)] });
    await commit({
      jobs: [r.job(2)],
      jobReferences: [
        { job: 1, ...first },
        { job: 1, ...second },
        { job: 2, contents: [], inherits: 1 },
      ],
      events: [fired(3, 3), fired(4, 50)],
    });
    await commit({ jobs: [r.job(3)], jobReferences: [{ job: 3, contents: [], inherits: 1 }] });
    await pruneAll(10);
    expect(seqs(await eventsOf(store))).toEqual([3, 4]);

    await commit({ jobs: [r.endedJob(1, 5)] });
    await pruneAll(10);
    const texts = () => Promise.all([first, second].map(({ contents }) => store.content(contents[0].hash)));
    expect(await texts()).toEqual(["first", "second"]);
    if (isSql(store))
      expect(await rowCounts(store)).toMatchObject({ jobs: 2, contents: 2, job_contents: 4, job_blobs: 4 });
    await commit({ jobs: [r.endedJob(2, 5), r.endedJob(3, 5)] });
    await pruneAll(10);
    expect(await texts()).toEqual([undefined, undefined]);
    if (isSql(store)) expect(await store.unreferencedBlobs(first.blobs)).toEqual(first.blobs);
  });
}

export function workflowArchiveContract(place) {
  test("a workflow has its steps' attempts, and their jobs and events stay out of lists", async () => {
    const { store, commit } = await lead(await open(await place()));
    const failed = { phase: "ended", outcome: "Failed" };
    await commit({
      jobs: [workflow(1), r.job(2, link(1, 1)), r.job(3, link(1, 0)), r.job(4, link(1, 1)), r.job(5, { parent: 9 })],
      steps: [step(1, 0), step(1, 1, failed), step(1, 2), step(1, 3, { ...failed, superseded: true })],
      attempts: [
        r.endedAttempt(1, 2, 21, link(1, 1)),
        r.endedAttempt(2, 3, 20, link(1, 0)),
        r.attempt(3, 4, link(1, 1)),
      ],
      events: r.times(5, (job) => r.event(10 + job, 1, "job.submitted", { job })),
    });
    const { tasks } = await store.stepTasks(1, ALL);
    expect(tasks.map(({ attempts }) => ids(attempts))).toEqual([[2], [1, 3], []]);
    expect(ids(await store.endedAttempts(1, 0, 9))).toEqual([2, 1]);
    expect(ids(await store.liveAttempts(1, 9))).toEqual([3]);
    expect(numbers(await store.steps(1, { by: "number", from: 1, limit: 2 }))).toEqual([1, 2]);
    expect(numbers(await store.steps(1, { by: "task", among: [0, 2], ...ALL }))).toEqual([1, 3]);
    expect(numbers(await store.steps(1, { by: "task", states: ["failed"], ...ALL }))).toEqual([1]);

    expect(ids(await store.jobs(ALL))).toEqual([5, 1]);
    expect(ids(await store.jobs({ schedule: 9, ...ALL }))).toEqual([5]);
    expect(ids(await store.jobs({ workflow: 1, ...ALL }))).toEqual([4, 3, 2]);
    expect(seqs(await collect(store.eventsInParts(ALL)))).toEqual([11, 15]);
    expect(seqs(await collect(store.eventsInParts({ job: 1, ...ALL })))).toEqual([11]);
    expect(seqs(await collect(store.eventsInParts({ job: 1, steps: true, ...ALL })))).toEqual([11, 12, 13, 14]);

    // Asked for by its id, a step's job is like any other.
    expect(ids((await store.tasks(2, { from: 0, limit: 1 })).tasks[0].attempts)).toEqual([1]);
    expect([ids(await store.endedAttempts(2, 0, 9)), await store.liveAttempts(2, 9)]).toEqual([[1], []]);
    expect(seqs(await collect(store.eventsInParts({ job: 2, ...ALL })))).toEqual([12]);
  });

  test("uploads and attempts' files count as references, and a backup has each blob once", async () => {
    const { store, commit } = await lead(await open(await place()));
    const [upload, file, both, stray] = ["upload", "file", "both", "stray"].map((name) => sha256(name));
    const ended = r.endedAttempt(1, 1, 2, { stdout: { blob: both }, files: { a: { blob: file }, b: { blob: both } } });
    await commit({
      jobs: [r.job(1), r.job(2)],
      attempts: [ended],
      jobReferences: r.times(2, (job) => ({ job, contents: [], blobs: [upload, both] })),
    });
    expect(await store.attempt(1)).toEqual(ended);
    expect(await store.unreferencedBlobs([upload, file, both, stray])).toEqual([stray]);
    expect(await blobsOfBackup(store)).toEqual([upload, file, both].sort());
  });
}

import { describe, expect, test } from "vitest";
import { toSubmission } from "../../src/model/submission/split.ts";
import { sha256 } from "../../src/platform/hash.ts";
import { at, scenario } from "./scenario.ts";

const retry = (c, job, tasks = null) => c.try("admin", { type: "retry", job, tasks });

test("an array stays a range: nothing is stored for a task until it starts", () => {
  const c = scenario();
  const job = c.submit("a", { array: 10_000_000 });
  expect(JSON.stringify(c.job(job)).length).toBeLessThan(1500);
  c.join("n1", { cpus: 2 }).exit(job).restart().cancel(job);
  expect(c.obey().job(job).counts).toEqual({ pending: 0, running: 0, succeeded: 2, failed: 0, cancelled: 9_999_998 });
});

test("tasks get their own indices, at most maxParallel at a time", () => {
  const c = scenario().join("n1", { cpus: 9 });
  const job = c.submit("a", { array: "1-5:2,10", maxParallel: 3 });
  expect(c.running().map(({ index }) => index)).toEqual([1, 3, 5]);
  expect(c.why(job).code).toBe("max-parallel");
  expect(
    c
      .exit(job)
      .running()
      .map(({ index }) => index),
  ).toEqual([10]);
});

test("tasks get distinct GPUs, of the model that they ask for", () => {
  const c = scenario().join("a100", { cpus: 9, gpus: 4 }).join("a10", { cpus: 9, gpus: 2, model: "NVIDIA A10" });
  c.submit("a", { array: 3, gpus: 2, gpuModels: ["a100"] });
  c.submit("b", { gpus: 1, gpuModels: ["A10"] });
  expect(c.running().map(({ node, gpus }) => `${node} ${gpus}`)).toEqual(["a100 0,1", "a100 2,3", "a10 0"]);
});

test("an exclusive task takes an empty node, and all of it", () => {
  const c = scenario().join("n1", { cpus: 4, gpus: 2 });
  const first = c.submit("a");
  const exclusive = c.submit("b", { exclusive: true });
  expect(c.state(exclusive)).toBe("pending");
  expect(c.exit(first).node("n1").used).toEqual({ cpus: 4, memory: 0, gpus: 2 });
});

describe("retries", () => {
  test("run out, across a restart, and a person's retry then starts with a full allowance", () => {
    const c = scenario().join("n1");
    const job = c.submit("a", { retries: 1 });
    c.exit(job, 3).restart().exit(job, 4);
    expect(c.job(job)).toMatchObject({ state: "failed", reason: "exit" });
    expect(retry(c, job).value.reopened).toBe(1);
    c.exit(job, 5).exit(job, 0);
    expect(c.attempts(job).map(({ exitCode, restartCount }) => [exitCode, restartCount])).toEqual([
      [3, 0],
      [4, 1],
      [5, 2],
      [0, 3],
    ]);
    expect(c.job(job)).toMatchObject({ state: "succeeded", reason: null });
  });

  test("reopen the failed tasks alone", () => {
    const c = scenario().join("n1", { cpus: 3 });
    const job = c.submit("a", { array: 3 });
    c.cancel(job, [[3, 3, 1]]);
    c.exit(c.running({ index: 2 }), 1).exit(job);
    retry(c, job);
    expect(c.running().map(({ index }) => index)).toEqual([2]);
    expect(retry(c, job).refusal.message).toBe(`job ${job} has no failed tasks`);
  });
});

describe("cancel", () => {
  test("keeps the capacity until the process has gone, and does not count exit code 0 as success", () => {
    const c = scenario().join("n1");
    const job = c.submit("a");
    const next = c.submit("a");
    c.cancel(job);
    expect([c.state(job), c.state(next)]).toEqual(["stopping", "pending"]);
    c.exit(job, 0);
    expect([c.state(job), c.state(next)]).toEqual(["cancelled", "running"]);
  });

  test("does not retry a task that fails before the stop reaches it", () => {
    const c = scenario().join("n1");
    const job = c.submit("a", { retries: 5 });
    c.cancel(job);
    expect(c.exit(job, 1, "exited").state(job)).toBe("cancelled");
  });

  test("is refused whole for an unknown id, or another's job", () => {
    const c = scenario();
    const job = c.submit("a");
    expect(c.try("a", { type: "cancel", jobs: [job, 99], tasks: null }).refusal.code).toBe("not_found");
    expect(c.try("b", { type: "cancel", jobs: [job], tasks: null }).refusal.code).toBe("forbidden");
    expect(c.state(job)).toBe("pending");
  });
});

describe("dependencies", () => {
  test("a failure cancels those that wait for success, and releases those that wait for any end", () => {
    const c = scenario().join("n1");
    const first = c.submit("a");
    const [needy, easy] = [c.submit("a", { after: [first] }), c.submit("a", { afterAny: [first] })];
    c.restart().exit(first, 1);
    expect([c.state(needy), c.state(easy)]).toEqual(["cancelled", "running"]);
    expect(c.job(needy).reason).toBe(`job ${first}, which it waits for, failed`);
    expect(c.state(c.submit("a", { after: [first] }))).toBe("cancelled");

    expect(retry(c, needy).refusal.message).toContain("retry that one first");
    retry(c, first);
    retry(c, needy);
    expect(c.why(needy).code).toBe("dependency");
    expect(c.exit(easy).exit(first).state(needy)).toBe("running");
  });

  test("one on a failure is met by a failure or a cancel, and a success cancels the job", () => {
    const c = scenario().join("n1", { cpus: 9 });
    const awaited = [c.submit("a"), c.submit("a"), c.submit("a")];
    const rescuers = () => awaited.map((id) => c.submit("a", { afterFailure: [id] }));
    const early = rescuers();
    c.restart().exit(awaited[0], 1).exit(awaited[1]).cancel(awaited[2]);
    c.obey();
    for (const jobs of [early, rescuers()])
      expect(jobs.map((id) => c.state(id))).toEqual(["running", "cancelled", "running"]);
    expect(c.job(early[1]).reason).toBe(`job ${awaited[1]}, whose failure it waits for, succeeded`);
  });

  test.each([{}, { nodes: 2 }])(
    "they wait on through a requeue of %o, even if it exits before it is stopped",
    (spec) => {
      const c = scenario().join("n1").join("n2");
      const first = c.submit("a", spec);
      const waiting = [c.submit("a", { after: [first] }), c.submit("a", { afterAny: [first] })];
      expect(c.try("a", { type: "requeue", job: first, tasks: null }).ok).toBe(true);
      c.exit(first, 255).restart().obey();
      expect([first, ...waiting].map((id) => c.state(id))).toEqual(["running", "pending", "pending"]);
      expect(new Set(c.running().map(({ restartCount }) => restartCount))).toEqual(new Set([1]));
    },
  );

  test("a requeued copy that exits before it is stopped has no vote", () => {
    const c = scenario().join("n1").join("n2");
    const job = c.submit("a", { verify: 2 });
    c.try("a", { type: "requeue", job, tasks: null });
    c.exit(job).obey();
    expect(
      c
        .running()
        .map(({ node }) => node)
        .sort(),
    ).toEqual(["n1", "n2"]);
  });

  test("a job that runs at most once is not requeued", () => {
    const c = scenario().join("n1");
    const job = c.submit("a", { atMostOnce: true });
    expect(c.try("a", { type: "requeue", job, tasks: null }).refusal.message).toContain("at most once");
  });

  test("one on a job that never existed is refused", () => {
    expect(scenario().trySubmit("a", { after: [7] }).refusal.message).toContain("there is no job 7");
  });

  test("a chain of any length can be cancelled", () => {
    const c = scenario().user("a");
    c.submit("a");
    for (let id = 1; id < 10_000; id++)
      c.cluster.request("a", submissionAfter(id), { jobs: [], taskPages: [], apps: [] });
    c.cancel(1);
    expect(c.state(10_000)).toBe("cancelled");
  });

  function submissionAfter(id) {
    return { type: "submit", job: toSubmission({ command: ["true"], after: [id] }, sha256).submission };
  }
});

test("a start time survives a restart", () => {
  const c = scenario().join("n1");
  const job = c.submit("a", { startAt: at("1h") });
  expect(c.restart().wait("3599999ms").why(job)).toMatchObject({ code: "start-time", expectedStart: at("1h") });
  expect(c.wait("1ms").state(job)).toBe("running");
});

test("a user may have only so many live jobs", () => {
  const c = scenario({ maxLiveJobsPerUser: 1 });
  const job = c.submit("a");
  expect(c.trySubmit("a").refusal.code).toBe("over_limit");
  c.cancel(job);
  expect(c.trySubmit("a").ok).toBe(true);
});

test("after a restore, unfinished jobs are suspended and no id comes round again", () => {
  const c = scenario().join("n1");
  const job = c.submit("a");
  c.processes.clear();
  c.restart("second");
  expect([c.state(job), c.attempts(job)[0].state, c.running().length]).toEqual(["suspended", "lost", 0]);
  c.do("a", { type: "resume", job });
  expect(c.state(job)).toBe("running");
  expect(c.submit("a")).toBeGreaterThan(1_000_000);
});

describe("applications", () => {
  const lingering = () => {
    const c = scenario().join("n1");
    c.exit(c.submit("a", { app: "x" }));
    return c;
  };

  test("work that arrives a millisecond before completion revives the application", () => {
    const c = lingering().skip("29999ms");
    c.submit("a", { app: "x" });
    expect(c.wait("1m").apps()).toEqual(["a/x#1 running"]);
  });

  test.each(["skip", "wait"])("work at the instant starts a new generation, before the timer or after (%s)", (how) => {
    const c = lingering()[how]("30s");
    const job = c.submit("a", { app: "x" });
    expect(c.wait("1m").apps()).toEqual(["a/x#1 completed", "a/x#2 running"]);
    expect(c.state(job)).toBe("running");
  });

  test("the lingering goes on across a restart", () => {
    expect(lingering().wait("29s").restart().wait("1s").apps()).toEqual(["a/x#1 completed"]);
  });

  test("one person's id does not capture another's jobs", () => {
    const c = lingering();
    c.submit("b", { app: "x" });
    expect(c.apps()).toEqual(["a/x#1 completing", "b/x#1 running"]);
  });
});

test("large jobs that wait cannot fill the server's memory", () => {
  const c = scenario();
  const workflow = {
    entry: { template: "t" },
    templates: { t: { run: { command: ["echo", "x".repeat(4_000_000)] } } },
  };
  const submit = (user) => c.trySubmit(user, { workflow, suspended: true }, false);
  const results = Array.from({ length: 35 }, () => submit("admin"));
  expect(results.filter(({ ok }) => ok)).toHaveLength(34);
  expect(results.at(-1).refusal.message).toContain("take 128");
  c.try("admin", { type: "cancel", jobs: [1], tasks: null }, false);
  c.cluster.decide(c.past);
  expect(submit("admin").ok).toBe(true);
});

import { describe, expect, test } from "vitest";
import { scenario } from "./scenario.ts";
import { call, run, story } from "./workflow-story.ts";

const echo = run("echo {{inputs.parameters.x}}");
const say = (name, x, rest = {}) => call(name, { template: "echo", arguments: { x }, ...rest });
const diamond = {
  graph: [call("a"), call("b", { depends: "a" }), call("c", { depends: "a" }), call("d", { depends: "b && c" })],
};

describe("order", () => {
  test("a graph runs each step once what it needs has ended, across restarts", () => {
    const w = story(diamond);
    expect(w.running()).toEqual(["a"]);
    w.end("a").c.restart();
    expect(w.running()).toEqual(["b", "c"]);
    w.end("b").c.restart();
    expect(w.running()).toEqual(["c"]);
    w.end("c").end("d");
    expect(w.job).toMatchObject({ state: "succeeded", counts: { succeeded: 4, pending: 0, running: 0 } });
    expect(w.c.orders.filter(({ type }) => type === "start")).toHaveLength(4);
  });

  test("a failed stage lets its members finish and omits the rest", () => {
    const w = story({ stages: [[call("a", { line: 7 }), call("b")], [call("c")]] }).end("a", 3);
    expect(w.running()).toEqual(["b"]);
    expect(w.end("b").outcomes()).toEqual({ a: "Failed", b: "Succeeded", c: "Omitted" });
    expect(w.job).toMatchObject({ state: "failed", reason: "step a (line 7): it exited with code 3" });
  });

  test("continueOn spares only the outcome that it names", () => {
    const stages = (on) => ({ stages: [[call("a", { continueOn: [on] })], [call("b")]] });
    expect(story(stages("Failed")).end("a", 1).end("b").job.state).toBe("succeeded");
    expect(story(stages("Error")).end("a", 1).job.state).toBe("failed");
  });

  test("a step that runs after a failure and succeeds clears its branch; omission alone does not", () => {
    const graph = [call("a"), call("mend", { depends: "a.Failed" })];
    expect(story({ graph }).end("a", 1).end("mend").job.state).toBe("succeeded");
    const w = story({ graph: [...graph, call("next", { depends: "a" })] });
    expect(w.end("a", 1).end("mend").job.state).toBe("failed");
  });

  test("targets leave out what they do not need", () => {
    const w = story({ ...diamond, targets: "b" });
    expect(w.end("a").end("b").outcomes()).toEqual({ a: "Succeeded", b: "Succeeded", c: "Omitted", d: "Omitted" });
    expect(w.job).toMatchObject({ state: "succeeded", workflow: { skipped: 2 } });
  });

  test("failFast starts nothing after a failure", () => {
    const w = story({ stages: [[call("a", { loop: { count: "3" } })]], parallelism: 1, failFast: true });
    expect(w.end("a(0:0)", 1).job).toMatchObject({ state: "failed", counts: { failed: 1 }, workflow: { skipped: 2 } });
  });

  test("steps keep their workflow's age in its submitter's order, and take turns with others'", () => {
    const c = scenario().join("n1", { cpus: 1 });
    const w = story({ stages: [[call("one")], [call("two")]] }, {}, {}, { c });
    c.submit("a", { array: 5 });
    const theirs = c.submit("b");
    expect(w.end("one").c.runningBy("user")).toEqual({ b: 1 });
    c.exit(theirs);
    expect(w.running()).toEqual(["two"]);
  });
});

describe("values", () => {
  test("a result decides a condition and becomes an argument, and is never scanned again", () => {
    const result = "{{steps.flip.outputs.result}}";
    const stages = [
      [call("flip")],
      [say("yes", result, { when: "{{=steps.flip.outputs.result != 'x'}}" }), call("no", { when: "a == b" })],
    ];
    const w = story({ stages }, { echo }).end("flip", 0, { result: "{{workflow.name}}" });
    expect(w.command("yes")).toBe("echo {{workflow.name}}");
    expect(w.outcomes().no).toBe("Skipped");
  });

  test("an expression can take a group of parameters whole", () => {
    const whole = run("echo {{=toJson(inputs.parameters)}} {{=keys(workflow.parameters)}}", { inputs: { x: {} } });
    const w = story({ stages: [[say("a", "1")]] }, { echo: whole }, { parameters: { p: "2" } });
    expect(w.command("a")).toBe('echo {"x":"1"} ["p"]');
  });

  test("a condition on the item is decided for each turn, wherever it names the item", () => {
    const each = call("each", { loop: { items: ["a", "b"] }, when: "{{={a: true, b: false}[item]}}" });
    expect(story({ stages: [[each]] }).running()).toEqual(["each(0:a)"]);
  });

  test("a loop's outputs are gathered, and large numbers keep their digits", () => {
    const stages = [
      [say("each", "{{item}}", { loop: { list: "[12345678901234567890, 2]" } })],
      [say("all", "{{steps.each.outputs.result}}")],
    ];
    const w = story({ stages }, { echo });
    expect(w.command("each(0:12345678901234567890)")).toBe("echo 12345678901234567890");
    w.end("each(1:2)", 0, { result: "b" }).end("each(0:12345678901234567890)", 0, { result: "1" });
    expect(w.command("all")).toBe('echo [1,"b"]');
  });

  test("a file goes from one step to the next, and one that was not made is an error", () => {
    const templates = {
      make: run("true", { outputFiles: { out: { path: "o" } } }),
      use: run("true", { inputFiles: { in: { path: "i" } } }),
    };
    const files = { in: { from: "{{steps.a.outputs.artifacts.out}}" } };
    const main = { stages: [[call("a", { template: "make" })], [call("b", { template: "use", files })]] };
    const bundle = { blob: "f".repeat(64), bytes: 5 };
    expect(
      story(main, templates)
        .end("a", 0, { files: { out: bundle } })
        .payload("b").uploads,
    ).toEqual([{ ...bundle, path: "i" }]);
    expect(story(main, templates).end("a").steps()[1].message).toBe("it did not make its output out, the file o");
  });

  test("a list that is no list stops the workflow at its step and line, and the job's reason does not quote it", () => {
    const w = story({ stages: [[call("a")], [call("b", { line: 9, loop: { list: "{{steps.a.outputs.result}}" } })]] });
    expect(w.end("a", 0, { result: "oops" }).job.reason).toBe("step b (line 9): it met an error");
    expect(w.steps()[2].message).toBe('it loops over "oops", which is not a JSON list');
  });

  test("runaway recursion is stopped by name", () => {
    const w = story({ stages: [[call("again", { template: "main", line: 4, when: "1 == 1" })]] });
    expect(w.job.state).toBe("failed");
    expect(w.job.reason).toMatch(/again \(line 4\): templates are nested 100 deep/);
  });
});

describe("time", () => {
  test("a pause holds nothing, survives a restart, and lets its application complete", () => {
    const w = story(
      { stages: [[call("a")], [call("rest", { template: "rest" })], [call("b")]] },
      { rest: { pause: { duration: "45s" } } },
    );
    w.end("a").c.wait("44s").restart();
    expect(w.c.why(w.id).code).toBe("paused");
    expect(w.c.node("n1").attempts).toBe(0);
    w.c.wait("1s");
    expect(w.running()).toEqual(["b"]);
    expect(w.c.apps()).toEqual(["a/w-1#1 completed", "a/w-1#2 running"]);
  });

  test("retries back off, count from 0, and stop at their limit", () => {
    const retry = { on: ["Failed"], limit: "2", backoff: { duration: "10", factor: "3" } };
    const w = story(run("echo {{retries}}", { retry }));
    w.end("main", 1).c.wait("9s");
    expect(w.running()).toEqual([]);
    w.c.wait("1s");
    expect(w.command("main")).toBe("echo 1");
    w.end("main", 1).c.restart().wait("29s");
    expect(w.running()).toEqual([]);
    w.c.wait("1s");
    expect(w.end("main", 1).job.state).toBe("failed");
  });

  test("a retried template runs all its steps again", () => {
    const w = story({ stages: [[call("a")], [call("b")]], retry: { on: ["Failed"], limit: "1" } });
    w.end("a").end("b", 1).c.restart();
    expect(w.end("a").end("b").job).toMatchObject({ state: "succeeded", counts: { succeeded: 2, failed: 0 } });
  });

  test("a timeout counts the wait for a node", () => {
    const w = story(run("true", { timeout: "10s" }), {}, {}, { c: scenario() });
    w.c.wait("10s");
    expect(w.job).toMatchObject({ state: "failed", reason: "step main: it ran out of time" });
  });

  test("the deadline stops the steps, but not the exit handler", () => {
    const w = story(
      diamond,
      { tell: run("echo {{workflow.status}}") },
      { deadlineMs: 5000, onExit: { template: "tell" } },
    );
    w.c.restart().wait("5s").obey();
    expect(w.command("onExit")).toBe("echo Failed");
    expect(w.end("onExit").job).toMatchObject({ state: "failed", reason: "it passed its deadline of 5s" });
  });
});

describe("latches", () => {
  const locked = run("true", { mutexes: ["m"] });

  test("a mutex has one holder among a user's workflows, across a restart", () => {
    const first = story(locked);
    const second = story(locked, {}, {}, { c: first.c });
    first.c.restart();
    expect(second.running()).toEqual([]);
    expect(first.c.why(second.id).reason).toBe("step main: it waits for the mutex m, which step main of job 1 has");
    first.end("main");
    expect(second.running()).toEqual(["main"]);
  });

  test("two workflows that take two mutexes in opposite orders do not wait for ever", () => {
    const crossed = (outer, inner, c) =>
      story(
        { mutexes: [outer], stages: [[call("a")], [call("b", { template: "inner" })]] },
        { inner: run("true", { mutexes: [inner] }) },
        {},
        { c },
      );
    const one = crossed("x", "y");
    const two = crossed("y", "x", one.c);
    one.end("a");
    expect(
      two
        .end("a")
        .steps()
        .map(({ message }) => message)
        .join(),
    ).toMatch(/would wait for ever for the mutex x/);
    expect(one.end("b").job.state).toBe("succeeded");
  });

  test("parallelism of one still leaves room for the exit handler", () => {
    const w = story(run(), {}, { parallelism: 1, onExit: { template: "work" } });
    expect(w.end("main").end("onExit").job.state).toBe("succeeded");
  });

  test("a loop larger than a batch keeps to its parallelism", () => {
    const w = story({ stages: [[call("a", { loop: { count: "2500" } })]] }, {}, { parallelism: 2 });
    expect(w.running()).toEqual(["a(0:0)", "a(1:1)"]);
    expect(w.job.counts).toMatchObject({ pending: 2498, running: 2 });
  });
});

describe("people", () => {
  test("a cancel runs the exit handler, and a second stops that too", () => {
    const w = story(diamond, {}, { onExit: { template: "work" } });
    w.c.cancel(w.id);
    w.c.obey();
    expect(w.running()).toEqual(["onExit"]);
    w.c.cancel(w.id);
    w.c.obey();
    expect(w.job).toMatchObject({ state: "cancelled", counts: { cancelled: 5 } });
  });

  test("a retry resumes from the failed step", () => {
    const w = story(diamond).end("a").end("b", 1).end("c");
    w.c.restart();
    expect(w.c.do("a", { type: "retry", job: w.id, tasks: null }).reopened).toBe(2);
    expect(w.running()).toEqual(["b"]);
    expect(w.end("b").end("d").job).toMatchObject({ state: "succeeded", reason: null, counts: { succeeded: 4 } });
  });

  test.each([
    [0, [], "succeeded"],
    [1, ["mend.y"], "running"],
  ])("a retry whose step exits with %i decides afresh whether its fallback goes on", (exitCode, running, state) => {
    const main = { graph: [call("a"), call("mend", { template: "two", depends: "a.Failed" })] };
    const w = story(main, { two: { stages: [[call("x")], [call("y")]] } });
    w.end("a", 1).end("mend.x").end("mend.y", 1).c.do("a", { type: "retry", job: w.id, tasks: null });
    w.c.restart();
    expect([w.end("a", exitCode).running(), w.job.state]).toEqual([running, state]);
    expect(w.outcomes()).toMatchObject({ "mend.x": "Succeeded", "mend.y": exitCode ? null : "Omitted" });
  });

  test("a failed exit handler spoils the workflow, and is all that a retry runs", () => {
    const w = story(run(), {}, { onExit: { template: "work" } });
    expect(w.end("main").end("onExit", 1).job.state).toBe("failed");
    w.c.do("a", { type: "retry", job: w.id, tasks: null });
    expect(w.end("onExit").job.state).toBe("succeeded");
  });

  test.each([
    ["a group of steps", { stages: [[call("g", { template: "inner" })]] }, {}, ["g.a"]],
    ["the exit handler", run(), { onExit: { template: "work" } }, ["main", "onExit"]],
  ])("a retry of %s waits for the workflow's mutex", (_, main, rest, names) => {
    const w = story(main, { inner: { stages: [[call("a")]] } }, { mutexes: ["m"], ...rest });
    for (const name of names) w.end(name, name === names.at(-1) ? 1 : 0);
    const other = story(run(), {}, { mutexes: ["m"] }, { c: w.c });
    w.c.do("a", { type: "retry", job: w.id, tasks: null });
    w.c.restart();
    expect(w.running()).toEqual([]);
    other.end("main");
    expect(w.end(names.at(-1)).job.state).toBe("succeeded");
  });

  test("a retry runs the turns that failFast left out", () => {
    const w = story({ graph: [call("a"), call("b", { loop: { items: ["x"] } })], failFast: true, parallelism: 1 });
    w.end("a", 1).c.do("a", { type: "retry", job: w.id, tasks: null });
    expect(w.end("a").running()).toEqual(["b(0:x)"]);
  });

  test("cancelling a task of a workflow that has none yet is refused", () => {
    const w = story(diamond, {}, {}, { suspended: true });
    expect(w.c.try("a", { type: "cancel", jobs: [w.id], tasks: [[0, 0, 1]] }).refusal.code).toBe("not_found");
  });

  test("a manual pause waits for its value, and resuming a suspended workflow does not give it", () => {
    const stages = [[call("ask", { template: "ask" })], [say("tell", "{{steps.ask.outputs.parameters.v}}")]];
    const w = story({ stages }, { echo, ask: { pause: {}, outputs: { v: {} } } });
    w.c.do("a", { type: "suspend", job: w.id });
    w.c.do("a", { type: "resume", job: w.id });
    expect(w.job.state).toBe("suspended");
    expect(w.c.try("a", { type: "resume", job: w.id }).refusal.message).toMatch(/--param v=VALUE/);
    w.c.do("a", { type: "resume", job: w.id, values: { v: "go" } });
    expect(w.command("tell")).toBe("echo go");
  });

  test("a workflow waits for a job, and is cancelled without its handler if that fails", () => {
    const c = scenario().join("n1", { cpus: 4 });
    const first = c.submit("a");
    const w = story(run(), {}, { onExit: { template: "work" } }, { c, after: [first] });
    expect(w.running()).toEqual([]);
    c.exit(first, 1);
    expect(w.job.state).toBe("cancelled");
    expect(c.running()).toEqual([]);
  });

  test("what would refuse a step refuses the workflow at once", () => {
    const workflow = {
      entry: { template: "main" },
      templates: { main: { run: { command: ["true"], queue: "nowhere" } } },
    };
    expect(scenario().trySubmit("a", { workflow }).refusal.message).toMatch(/^step main: .*nowhere/);
  });
});

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { expectClearError, outcome, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { chain, running, statesOf, stepReaches } from "./flows.ts";

const c = new TestCluster();
beforeAll(() => c.start({ agents: { n1: { cpus: 32 } } }));
afterAll(async () => {
  const audit = await c.admin.audit().finally(() => c.destroy());
  expect(audit.violations).toEqual([]);
});

const argo = (kind, name, spec) =>
  c.sandbox.write(
    `${name}.json`,
    JSON.stringify({ apiVersion: "argoproj.io/v1alpha1", kind, metadata: { name }, spec }),
  );

describe.concurrent("workflows", () => {
  test("a file is run with its output under its steps' names, and shown as a tree", async () => {
    const file = c.sandbox.write(
      "tour.yaml",
      `type: workflow
params: { who: nobody }
steps:
  - name: greet
    commands: ['echo "hello \${{ params.who }}"']
  - name: each
    needs: greet
    for_each: [é, $&]
    commands: [echo turn]
  - name: never
    when: params.who == "nobody"
    commands: [echo never]
`,
    );
    const ran = await c.berth("run", "-f", file, "--param", "who=a $(b)");
    expect(ran).toMatchObject({ code: 0, stderr: expect.stringContaining("3 succeeded, 1 skipped") });
    expect(ran.stdout.trim().split("\n").sort()).toEqual([
      "[each(0:é)] turn",
      "[each(1:$&)] turn",
      "[greet] hello a $(b)",
    ]);

    const [shown, skipped] = await Promise.all([
      c.berth("show", "tour"),
      c.berth("tasks", "tour", "--state", "skipped", "--json"),
    ]);
    expect(shown.stdout).toMatch(/├─ each +succeeded.* greet.*\n│ {2}├─ each\(0:é\) .*\n│ {2}└─ .*\n└─ never +skipped/);
    expect(JSON.parse(skipped.stdout)).toMatchObject([{ name: "never", state: "skipped", attempts: [] }]);
  });

  test("in an array step, a value's own braces are no placeholders", async () => {
    const value = '{"a":{}} {#} {n} {{n}} $(b)';
    const file = c.sandbox.write(
      "braces.yaml",
      `type: workflow
params: { v: none }
steps:
  - { name: array, array: "7", command: [echo, "{}", "{\${{ params.v }}}"] }
  - { name: grid, each: { n: [x] }, command: [echo, "{n}", "\${{ params.v }}"] }
  - { name: script, array: "7", commands: ['echo {} \${{ params.v }}'] }
`,
    );
    const { stdout, stderr } = await c.berth("run", "-f", file, "--param", `v=${value}`);
    const lines = stdout.trim().split("\n").sort();
    expect(
      lines.map((line) => line.replace(/^\S+ /, "")),
      stderr,
    ).toEqual([`7 {${value}}`, `x ${value}`, `7 ${value}`]);
  });

  test("an error that quotes a value is told to the owner, and is not in the job's reason", async () => {
    const file = c.sandbox.write(
      "private.yaml",
      `type: workflow
params: { v: none }
steps:
  - { name: loop, for_each: params.v, commands: ["true"] }
  - { name: task, when: int(params.v) > 1, commands: ["true"] }
`,
    );
    const ran = await c.berth("run", "-f", file, "--param", "v=mine");
    expectClearError(ran, 1, /step loop failed: it loops over "mine".*step task \(task 0\) failed: .*"mine"/s);
    expect((await c.admin.job("private")).reason).toBe("step loop (line 4): it met an error");
  });

  test("a failure names its step and line, and a retry goes on from there", async () => {
    const [log, mended] = [c.sandbox.path("log"), c.sandbox.path("mended")];
    const file = c.sandbox.write(
      "flaky.yaml",
      `type: workflow
steps:
  - { name: one, commands: ["echo one >> ${log}"] }
  - { name: two, needs: one, commands: ["echo trying", "test -e ${mended}"] }
  - { name: three, needs: two, commands: ["cat ${log}"] }
`,
    );
    expectClearError(await c.berth("run", "-f", file), 1, /step two \(line 4\): it exited with code 1.*berth retry/s);
    c.sandbox.write("mended", "");
    const { job, reopened } = await c.admin.retry("flaky");
    expect(reopened).toBe(2);
    expect(await outcome(c.admin, job.id)).toBe("succeeded");
    const logs = await Promise.all(["1", "2"].map((task) => c.berth("logs", "flaky", "--task", task)));
    expect(logs.map(({ stdout }) => stdout)).toEqual(["trying\ntrying\n", "one\n"]);
  });

  test("a running step's output comes at once, and a cancel runs the exit handler", async () => {
    const handler = { onExit: { template: "tidy" }, templates: { tidy: running(["true"]) } };
    const id = await submit(c.admin, chain({ slow: running(c.evidence.command("echo hi; wait_for never")) }, handler));
    for await (const frame of c.admin.follow(id, { output: true })) {
      if (frame.type !== "output") continue;
      expect(frame).toMatchObject({ index: 0, name: "slow" });
      await c.admin.cancel(id);
    }
    expect(await statesOf(c.admin, id)).toEqual({ slow: "cancelled", onExit: "succeeded" });
  });

  test("a pause takes values from whoever resumes it", async () => {
    const id = await submit(c.admin, chain({ ask: { pause: {}, outputs: { answer: {} } } }));
    await stepReaches(c.admin, id, "ask", "suspended");
    await expect(c.admin.resume(id)).rejects.toThrow("--param answer=VALUE");
    await expect(c.admin.resume(id, { step: "other" })).rejects.toThrow("no step other is paused");
    expect((await c.berth("resume", `${id}`, "--step", "ask", "--param", "answer=yes")).code).toBe(0);
    expect(await outcome(c.admin, id)).toBe("succeeded");
    expect((await c.admin.steps(id, { values: true }))[1]?.values?.outputs).toEqual({ answer: "yes" });
  });

  test("steps come in pages, their jobs are listed only when asked for, and items are the owner's", async () => {
    const graph = [
      { name: "a", template: "work" },
      { name: "b", template: "work", depends: "a", loop: { items: ["private"] } },
    ];
    const templates = {
      main: { stages: [[], [{ name: "inner", template: "inner" }]] },
      inner: { graph },
      work: running(["true"]),
    };
    const id = await submit(c.admin, { name: "paged", workflow: { entry: { template: "main" }, templates } });
    expect(await outcome(c.admin, id)).toBe("succeeded");
    const steps = await c.admin.steps(id);
    expect(steps.map(({ label, parent, needs, stage }) => [label, parent, needs, stage])).toEqual([
      ["main", null, [], null],
      ["inner", 0, [], 0],
      ["a", 1, [], null],
      ["b", 1, [0], null],
      ["b(0:private)", 3, [], null],
    ]);
    expect(await c.admin.steps(id, { from: 4, limit: 1 })).toEqual(steps.slice(4));
    expect((await c.admin.jobs({ parent: id })).map(({ name }) => name)).toEqual(["paged/inner.b(0)", "paged/inner.a"]);
    expect((await c.admin.jobs()).filter(({ parent }) => parent === id)).toEqual([]);

    const bob = await c.addUser("bob");
    expect(JSON.stringify([await bob.steps(id), await bob.job(id)])).not.toContain("private");
    await expect(bob.steps(id, { values: true })).rejects.toMatchObject({ code: "forbidden" });
    await expect(bob.setTemplate("t", "text", { shared: true })).rejects.toMatchObject({ code: "forbidden" });
  });

  test("a stored template is found on submission, until it is removed", async () => {
    const say = { name: "say", container: { image: "any", command: ["echo", "stored"] } };
    const library = argo("ClusterWorkflowTemplate", "library", { templates: [say] });
    const call = { name: "call", templateRef: { name: "library", template: "say", clusterScope: true } };
    const user = argo("Workflow", "user", { entrypoint: "main", templates: [{ name: "main", steps: [[call]] }] });
    expect((await c.berth("apply", "-f", library)).stdout).toBe("template library is stored for everyone\n");
    expect(await c.berth("run", "-f", user, "--no-containers")).toMatchObject({ code: 0, stdout: "[call] stored\n" });
    await expect(c.admin.removeTemplate("library")).rejects.toMatchObject({ code: "not_found" });
    expect((await c.berth("template", "remove", "library", "--shared")).code).toBe(0);
    expectClearError(await c.berth("submit", "-f", user), 2, /there is no ClusterWorkflowTemplate library/);
  });
});

describe.concurrent("schedules", () => {
  test.for([
    ["skip", ["running"]],
    ["allow", ["running", "running"]],
    ["replace", ["cancelled"]],
  ] as const)("a run that falls due during the last, with overlap: %s", async ([overlap, earliest]) => {
    const schedule = { cron: ["@every 1s"], overlap };
    const id = await submit(c.admin, { name: overlap, cpus: 0.1, command: ["sleep", "600"], schedule });
    const runs = async () => (await c.admin.jobs({ parent: id })).reverse();
    await until(async () => (await runs()).length > 1 || (await c.admin.job(id)).schedule?.lastSkipped);
    await c.admin.suspend(id);
    await until(async () => {
      const states = (await runs()).map(({ state }) => state);
      return earliest.every((state, position) => states[position] === state) && states.at(-1) === "running";
    });
    const made = await runs();
    expect(made.map(({ name }) => name)).toEqual(made.map((_, position) => `${overlap}-${position + 1}`));
    expect(made.length > 1).toBe(overlap !== "skip");
    await c.admin.cancel([id, ...made.map((run) => run.id)]);
  });

  test("a CronWorkflow is applied by name, and shown with its runs", async () => {
    const templates = [{ name: "main", container: { image: "any", command: ["true"] } }];
    const cron = (schedule) =>
      argo("CronWorkflow", "cron", { schedules: [schedule], workflowSpec: { entrypoint: "main", templates } });
    const apply = async (schedule) => (await c.berth("apply", "-f", cron(schedule), "--no-containers")).stdout;
    expect(await apply("@every 1s")).toMatch(/^schedule cron \(job \d+\) is created: its next run is at/);
    await until(async () => (await c.admin.job("cron")).schedule?.succeeded);
    expect(await apply("0 0 1 1 *")).toMatch(/is updated: its next run is at \d+-01-01 00:00:00/);
    expect((await c.berth("show", "cron")).stdout).toMatch(/schedule +0 0 1 1 \* in UTC.* cron-1 [^\n]* succeeded/s);
  });
});

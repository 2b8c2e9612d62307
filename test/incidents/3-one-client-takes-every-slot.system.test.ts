import { expect } from "vitest";
import { outcome, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

/** Sisyphus pull request 340: free slots went to the oldest job, so one large job shut everyone else out. */
story("incident 3: free slots are shared among submitters, whoever came first", {}, async (c) => {
  const [ada, bob] = [await c.addUser("ada"), await c.addUser("bob")];
  const a = await submit(ada, { command: c.evidence.held(), array: "1-6" });
  const b = await submit(bob, { command: c.evidence.held(), array: "1-4" });
  const jobsOn = (node: string) => c.evidence.runs().flatMap((run) => (run.node === node ? run.job : []));

  await c.addAgent("two-slots", { cpus: 2 });
  await Promise.all([c.evidence.started(a), c.evidence.started(b)]);
  expect(jobsOn("two-slots").sort()).toEqual([a, b]);

  await bob.cancel(b);
  expect(await outcome(bob, b)).toBe("cancelled");
  await c.addAgent("three-slots", { cpus: 3 });
  await c.evidence.started(a, 5);
  expect(jobsOn("three-slots")).toEqual([a, a, a]);

  c.evidence.open();
  expect(await outcome(ada, a)).toBe("succeeded");
  expect([c.evidence.runs(a).length, c.evidence.runs(b).length]).toEqual([6, 1]);
});

/** The first fix forgot that copies were handed out on a path of their own. */
story(
  "incident 3: copies take their turn, each as one running task",
  { agents: { n1: { cpus: 1 }, n2: { cpus: 1 } } },
  async (c) => {
    const client = await c.addUser("client");
    const command = c.evidence.command("wait_for $BERTH_ATTEMPT_ID");
    /** Ends what runs on a node, and returns what gets its slot. */
    const free = async (node: string) => {
      const before = c.evidence.runs().filter((run) => run.node === node);
      c.evidence.open(String(before.at(-1)!.attempt));
      const { job, index } = await until(() => c.evidence.runs().filter((run) => run.node === node)[before.length]);
      return [job, index];
    };
    await c.evidence.started(await submit(c.admin, { command, array: "1-2" }), 2);
    const verified = await submit(c.admin, { command, array: "1-1000000", verify: 2 });
    const plain = await submit(client, { command, array: "1-2" });

    expect(await free("n1")).toEqual([plain, 1]);
    expect(await free("n2")).toEqual([verified, 1]);
    // The copy on n2 puts the administrator behind again.
    expect(await free("n1")).toEqual([plain, 2]);
    // Task 1 wants another copy, which n2 may not take. Only that task is passed over.
    expect(await free("n2")).toEqual([verified, 2]);
    expect(await free("n1")).toEqual([verified, 1]);

    // A slot costs the same in a job of any size: nothing was made for the tasks that no slot has reached.
    const tasks = await c.admin.tasks(verified, { limit: 100 });
    expect(tasks.filter(({ verification }) => verification).map(({ index }) => index)).toEqual([1, 2]);
    await c.admin.cancel(verified);
    expect(await outcome(c.admin, verified)).toBe("cancelled");
  },
);

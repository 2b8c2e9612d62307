import { expect } from "vitest";
import { outcome, story, submit } from "../support/stories.ts";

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

import { expect } from "vitest";
import { nodeReaches, outcome, range, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

/** Faults that recur in other schedulers once work has ended. */

story(
  "finished work never runs again after pruning, a drain and restarts (Nomad 4299, HyperQueue 873)",
  { keep: "1s", agents: { n1: {} } },
  async (c) => {
    const finished = await submit(c.admin, { command: c.evidence.command() });
    await c.evidence.started(finished);
    await until(async () => (await c.admin.jobs()).length === 0, { what: "the job to end and be pruned" });

    await c.admin.drainNode("n1", { force: true });
    await Promise.all([c.server.kill(), c.agent("n1").killNode()]);
    await Promise.all([c.server.start(), c.agent("n1").start()]);
    await c.admin.undrainNode("n1");
    await nodeReaches(c, "n1", "ready");

    // A second run would be ahead of this job, which needs the whole node.
    const later = await submit(c.admin, { command: c.evidence.command(), cpus: 2 });
    await c.evidence.started(later);
    expect(later).toBeGreaterThan(finished);
    expect(c.evidence.runs().map((run) => run.job)).toEqual([finished, later]);
  },
);

story(
  "short tasks keep all output, and followers return (Nomad 6931, 26693)",
  { agents: { n1: { cpus: 8 } } },
  async (c) => {
    const lone = range(1, 8).map((n) => c.berth("run", "--", "sh", "-c", `printf out-${n}; printf err-${n} >&2`));
    for (const [position, result] of (await Promise.all(lone)).entries()) {
      const n = position + 1;
      expect(result).toMatchObject({ code: 0, stdout: `out-${n}`, stderr: expect.stringContaining(`err-${n}`) });
    }

    const many = await c.berth("run", "--name", "many", "--array", "1-200", "--", "printf", "<{}>");
    const expected = range(1, 200).map((n) => `<${n}>`);
    expect(many.stdout.match(/<\d+>/g)?.sort()).toEqual(expected.toSorted());

    const silent = await submit(c.admin, { command: ["true"] });
    expect(await outcome(c.admin, silent)).toBe("succeeded");
    await c.agent("n1").killNode();
    expect(await c.berth("logs", "-f", String(silent))).toMatchObject({ code: 0, stdout: "" });
    expect(await c.berth("logs", "-f", "many", "--task", "200")).toMatchObject({ code: 0, stdout: "<200>" });
  },
);

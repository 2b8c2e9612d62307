import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { expectClearError, outcome, outputOf, range, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

const ANSWER = `if [ $BERTH_NODE = liar ]; then word=wrong; else word=right; wait_for $BERTH_TASK_INDEX; fi
echo $word | tee out`;

story(
  "incident 3: a spot check finds a node that returns wrong results",
  { agents: { liar: { cpus: 1 } } },
  async (c) => {
    const { admin, evidence } = c;
    const quorums = async (job: number) => (await admin.tasks(job)).map(({ verification }) => verification);
    const untilEachHasAVote = (job: number) =>
      until(async () => (await quorums(job)).every((quorum) => quorum?.votes.length));
    const standing = async () => (await c.node("liar"))!.standing;

    const spec = { command: evidence.command(ANSWER), array: "1-6", downloads: [{ path: "out" }] };
    const { job, warnings } = await admin.submit({ ...spec, verify: 2, verifyShare: 0.1 });
    expect(warnings.join()).toMatch(/needs 2 different nodes, and 1 would take it/);
    const dependant = await submit(admin, { command: evidence.command(), after: [job.id] });
    const followed = outputOf(admin, job.id);

    // Five results are unchecked. Nothing of them is shown.
    await untilEachHasAVote(job.id);
    const checked = (await quorums(job.id)).findIndex((quorum) => !quorum!.provisional) + 1;
    expect((await quorums(job.id)).filter((quorum) => quorum!.provisional)).toHaveLength(5);
    expect(await admin.files(job.id)).toEqual([]);
    expect(await c.berth("logs", String(job.id))).toMatchObject({
      stdout: "",
      stderr: expect.stringMatching(/provisional/),
    });

    // The check outvotes it. The reopened tasks go out with no further input.
    await c.addAgents({ n1: { cpus: 1 }, n2: { cpus: 1 } });
    evidence.open(String(checked));
    const rechecks = (await evidence.started(job.id, 10)).filter(
      ({ node, index }) => node !== "liar" && index !== checked,
    );
    expect(rechecks.map(({ node }) => node).sort()).toEqual(["n1", "n2"]);
    expect(await standing()).toEqual({ agreed: 0, outvoted: 1, probation: 10 });
    expect(evidence.runs(dependant)).toEqual([]);

    for (const index of range(1, 6)) evidence.open(String(index));
    expect(await outcome(admin, dependant)).toBe("succeeded");
    expect([...(await followed).values()].map(({ stdout }) => stdout)).toEqual(Array(6).fill("right\n"));
    const kept = await admin.files(job.id);
    expect([kept.length, new Set(kept.map(({ files }) => files.out!.blob)).size]).toEqual([6, 1]);
    await admin.download(job.id, kept[0]!, "out", { to: c.sandbox.dir });
    expect(readFileSync(c.sandbox.path("out"), "utf8")).toBe("right\n");

    // Files count as output does, and three different results fail a task.
    const differing = ["--scratch", "--download", "out", "--", "sh", "-c", "echo same; echo $BERTH_NODE > out"];
    const [failed, nodes] = await Promise.all([c.berth("run", "--verify", "2", ...differing), c.berth("nodes")]);
    expectClearError(failed, 1, /no 2 nodes agree: (\w+ gave \w{12}(, )?){3}/);
    expect(failed.stdout).toBe("");
    const outsider = await c.addUser("outsider");
    const [split] = await outsider.jobs({ state: ["failed"] });
    const seen = await outsider.job(split!.id);
    expect(seen.tasks).toMatchObject([{ reason: "no 2 nodes agree" }]);
    expect(JSON.stringify([seen, await outsider.events({ job: seen.id })])).not.toMatch(/[0-9a-f]{12}"|gave/);
    expect(nodes.stdout).toMatch(/liar .*0 agreed, 6 outvoted; on probation for 10 more/);

    // On probation all that it does is checked, until it has agreed ten times.
    for (const checks of [10, 1]) {
      await Promise.all(["n1", "n2"].map((name) => admin.drainNode(name)));
      const id = await submit(admin, { command: ["true"], array: "1-10", verify: 2, verifyShare: 0.1 });
      await untilEachHasAVote(id);
      expect((await quorums(id)).filter((quorum) => quorum!.needed === 2)).toHaveLength(checks);
      await admin.undrainNode("n1");
      expect(await outcome(admin, id)).toBe("succeeded");
      expect((await standing()).probation).toBe(0);
    }
  },
);

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { problemsIn } from "../../chaos/checks.ts";
import { FAULTS } from "../../chaos/faults.ts";
import { type ChaosOutcome, runChaos } from "../../chaos/run.ts";
import { Testbed } from "../../chaos/testbed.ts";
import { needsPostgres } from "../support/stories.ts";

describe.runIf(needsPostgres())("one round of chaos", () => {
  let testbed: Testbed;
  let outcome: ChaosOutcome;
  beforeAll(async () => {
    testbed = new Testbed();
    outcome = await runChaos(testbed, { durationMs: 0, seed: 1, log: () => {} }).catch((error) => {
      console.error(testbed.cluster.logs());
      throw error;
    });
  }, 400_000);
  afterAll(() => testbed.cluster.destroy());

  test("loses, doubles and overbooks nothing", () => {
    expect(problemsIn(outcome)).toEqual([]);
    expect([...outcome.faults.keys()].sort()).toEqual(Object.keys(FAULTS).sort());
    expect(outcome.runs.length).toBeGreaterThan(20);
  });

  const succeeded = (o) => o.jobs.find((job) => job.state === "succeeded");
  const itsRun = (o) => o.runs.find(({ attempt }) => attempt === succeeded(o).tasks[0].attempts.at(-1).id);
  const window = (run) => ({ node: run.node, name: "r", startMs: 0, endMs: Date.now(), knownAfterJob: 0 });

  test.for([
    ["was acknowledged, and is gone", (o) => o.jobs.pop()],
    ["is pending, not succeeded", (o) => Object.assign(succeeded(o), { state: "pending" })],
    ["never ran to its end", (o) => Object.assign(itsRun(o), { endLine: null })],
    ["no client was given its id", (o) => o.promised.jobs.pop()],
    ["started twice", (o) => o.runs.push(itsRun(o))],
    ["ran twice at once", (o) => o.runs.push(itsRun(o))],
    ["is not on record", (o) => Object.assign(itsRun(o), { attempt: 0 })],
    ["CPUs' worth at once", (o) => Object.assign(itsRun(o), { cpus: 9 })],
    ["was shared", (o) => o.runs.push(Object.assign(itsRun(o), { gpus: ["0"] }))],
    ["in the window of r", (o) => o.promised.windows.push(window(itsRun(o)))],
  ])("would have noticed: %s", ([problem, doctor]) => {
    const doctored = structuredClone(outcome);
    doctor(doctored);
    expect(problemsIn(doctored)).toContainEqual(expect.stringContaining(problem));
  });
});

import { expect } from "vitest";
import type { TestCluster } from "../support/cluster.ts";
import { expectIdle, outcome, range, story, submit } from "../support/stories.ts";
import { until, untilInstant } from "../support/until.ts";

/**
 * YUNIKORN-3218: the next step of a workflow arrived as its idle application was being removed, joined it, and waited
 * for ever. Here each application's second step is aimed a little before or after the instant of completion.
 */
const LINGER_MS = 3000;
const OFFSETS_MS = [-2900, -1000, -100, ...range(-15, 15).map((step) => step * 2), 100, 500];

async function twoSteps(c: TestCluster, app: string, offsetMs: number): Promise<number> {
  const generations = async () =>
    (await c.admin.apps({ all: true })).filter(({ id }) => id === app).sort((a, b) => a.generation - b.generation);
  const one = await c.admin.wait(await submit(c.admin, { app, command: c.evidence.command() }));
  const completionMs = Date.parse(one.endedAt!) + LINGER_MS;

  await untilInstant(completionMs + offsetMs);
  const { job: two } = await c.admin.submit({ app, command: c.evidence.held(app) });
  const generation = Date.parse(two.submittedAt) < completionMs ? 1 : 2;
  expect(two.appGeneration).toBe(generation);
  await c.evidence.started(two.id);

  // The first generation's timer has had its moment, and must have left the second step's application alone.
  await untilInstant(completionMs + 500);
  const states = (await generations()).map(({ state }) => state);
  expect(states).toEqual(generation === 1 ? ["running"] : ["completed", "running"]);

  c.evidence.open(app);
  expect(await outcome(c.admin, two.id)).toBe("succeeded");
  expect(c.evidence.runs(two.id)).toHaveLength(1);
  return generation;
}

story(
  "incident 2: work that reuses an application's id always runs",
  { appLinger: `${LINGER_MS}ms`, agents: { n1: { cpus: OFFSETS_MS.length } } },
  async (c) => {
    const generations = await Promise.all(OFFSETS_MS.map((offsetMs) => twoSteps(c, `flow${offsetMs}`, offsetMs)));

    expect(new Set(generations)).toEqual(new Set([1, 2]));
    await until(async () => (await c.admin.apps()).length === 0, { what: "every application to complete" });
    await expectIdle(c);
  },
);

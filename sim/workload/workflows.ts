import type { JobSpec } from "../../src/model/job/spec.ts";
import type { Call, Template, WorkflowSpec } from "../../src/model/workflow/spec.ts";
import type { Random } from "../engine/random.ts";
import { copy } from "../store/tables.ts";

/** Workflows in the part of the language that sim/checks/stored-workflow.ts reads. Durations are in milliseconds. */

const LEAVES = { work: 5, other: 3, nap: 1.5, gate: 0.3 };

function someMutex(random: Random, probability: number): string[] | undefined {
  return random.maybe(probability, [random.oneOf("left", "right")]);
}

function randomRetry(random: Random): Template["retry"] {
  const backoff = random.maybe(0.6, { duration: `${random.int(20, 800)}ms` });
  return { limit: `${random.int(1, 2)}`, on: random.chance(0.7) ? ["Failed", "Error"] : ["Error"], backoff };
}

function randomRun(random: Random, run: JobSpec): Template {
  const timeout = random.maybe(0.12, `${random.int(100, 2000)}ms`);
  return { run, timeout, retry: random.maybe(0.4, randomRetry(random)), mutexes: someMutex(random, 0.15) };
}

function randomCall(random: Random, name: string, callees: Record<string, number>): Call {
  return {
    name,
    template: random.weighted(callees) as string,
    when: random.maybe(0.1, random.oneOf("true", "false")),
    loop: random.maybe(0.15, { items: ["x", "y", "z"].slice(random.int(0, 3)) }),
    continueOn: random.maybe<Call["continueOn"]>(0.15, ["Failed"]),
    onExit: random.maybe(0.08, { template: "work" }),
  };
}

function randomDepends(random: Random, earlier: Call[]): string | undefined {
  const terms = earlier.filter(() => random.chance(0.55)).map(({ name }) => name + random.oneOf("", "", "", ".Failed"));
  return terms.join(random.oneOf(" && ", " && ", " || ")) || undefined;
}

function randomGroup(random: Random, most: number, callees: Record<string, number>): Template {
  const calls = ["a", "b", "c", "d"].slice(0, random.int(2, most)).map((name) => randomCall(random, name, callees));
  const terms = {
    parallelism: random.maybe(0.2, random.int(1, 2)),
    failFast: random.maybe(0.15, true),
    retry: random.maybe(0.15, randomRetry(random)),
    mutexes: someMutex(random, 0.1),
  };
  if (random.chance(0.5))
    return {
      ...terms,
      graph: calls.map((call, at) => ({ ...call, depends: randomDepends(random, calls.slice(0, at)) })),
    };
  const stages: Call[][] = [];
  for (const call of calls) if (random.chance(0.7) || !stages.at(-1)?.push(call)) stages.push([call]);
  return { ...terms, stages };
}

export function randomWorkflow(random: Random, someRun: () => JobSpec): WorkflowSpec {
  return copy({
    entry: { template: "main" },
    onExit: random.maybe(0.3, { template: random.oneOf("work", "work", "inner") }),
    parallelism: random.maybe(0.2, random.int(1, 2)),
    deadlineMs: random.maybe(0.15, random.int(200, 3000)),
    mutexes: someMutex(random, 0.15),
    templates: {
      main: randomGroup(random, 4, { ...LEAVES, inner: 2 }),
      inner: randomGroup(random, 2, LEAVES),
      work: randomRun(random, someRun()),
      other: randomRun(random, someRun()),
      nap: { pause: { duration: `${random.int(0, 1500)}ms` } },
      gate: { pause: {} },
    },
  });
}

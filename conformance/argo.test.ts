import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readDocuments } from "../src/formats/read.ts";
import type { JobSpec } from "../src/model/job/spec.ts";
import { scenario } from "../test/core/scenario.ts";
import { TestCluster } from "../test/support/cluster.ts";
import { needs } from "../test/support/needs.ts";
import { until } from "../test/support/until.ts";
import { OUTCOMES } from "./argo-outcomes.ts";
import { type Run, runOf } from "./argo-runs.ts";
import { listShared, readShared } from "./shared.ts";

/** Argo's own examples, all at once on one real node. They need a shell and `python`, and contact no other host. */

const NAMES = listShared("samples/argo").map((file) => file.replace(/\.yaml$/, ""));

/** These sleep for up to four minutes, so their sleeps are cut to a fifth or a tenth unless this variable is set. */
const SPEED_UPS: Record<string, number> = process.env.BERTH_TEST_FULL_SLEEPS
  ? {}
  : { "cron-when": 10, "parallelism-nested": 5, "parallelism-nested-dag": 5, "synchronization-mutex-tmpl-level": 10 };

/** All that is not acted on. None of it bears on which steps run, or on what they give. */
const IGNORED: Record<string, string> = {
  "custom-metrics": "metrics",
  "dag-custom-metrics": "metrics",
  "gc-ttl": "ttlStrategy",
  "pod-gc-strategy": "podGC",
};

function read(name: string, speedUp = 1, noContainers = true) {
  const text = readShared(`samples/argo/${name}.yaml`).toString();
  const shorter = (seconds: string) => `${Number(seconds) / speedUp}`;
  const bytes = Buffer.from(text.replace(/(?<=sleep |\[sleep\]\s+args: \[")\d+/g, shorter));
  const { documents, warnings } = readDocuments(bytes, {
    fileName: name,
    env: {},
    nowMs: 0,
    timeZone: "UTC",
    noContainers,
  });
  expect(documents).toMatchObject([{ type: "workflow" }]);
  return { spec: (documents[0] as { spec: JobSpec }).spec, warnings };
}

test("each example has an outcome to meet", () => expect(Object.keys(OUTCOMES).sort()).toEqual(NAMES.toSorted()));

test.each(NAMES)("%s is read whole, with containers and without", (name) => {
  for (const noContainers of [true, false]) {
    const fields = read(name, 1, noContainers).warnings.map(
      (warning) => /: (\w+): ignored/.exec(warning)?.[1] ?? warning,
    );
    expect([...new Set(fields)].join()).toBe(IGNORED[name] ?? "");
  }
});

test("cron-when lets a run through only after more than 360 s", () => {
  const c = scenario();
  c.submit("a", read("cron-when").spec);
  for (let minute = 0; minute < 20; minute++) c.wait("1m");
  const fired = c.events.filter(({ type }) => type === "schedule.fired");
  expect(fired.map(({ dueAtMs }) => new Date(dueAtMs).getUTCMinutes())).toEqual([1, 8, 15]);
});

describe.runIf(needs("python", "apt-get install python-is-python3"))("with --no-containers", () => {
  let cluster: TestCluster;
  let runs: Record<string, Promise<Run>>;

  async function run(name: string): Promise<Run> {
    const berth = cluster.admin;
    const { job } = await berth.submit(read(name, SPEED_UPS[name]).spec);
    if (job.schedule) return runOf(berth, (await until(async () => (await berth.jobs({ parent: job.id }))[0])).id);
    if (name === "suspend-template-outputs") {
      await until(async () => (await berth.job(job.id)).state === "suspended");
      await expect(berth.resume(job.id)).rejects.toThrow("needs a value");
      await berth.resume(job.id, { values: { message: "approved by the test" } });
    }
    return runOf(berth, job.id);
  }

  beforeAll(async () => {
    cluster = new TestCluster();
    // No step waits for a CPU, so only the workflows' own limits keep steps apart.
    await cluster.start({ agents: { n1: { cpus: 200 } } });
    runs = Object.fromEntries(NAMES.map((name) => [name, run(name)]));
    // Each failure is reported by its own test, which may not have begun.
    void Promise.allSettled(Object.values(runs));
  }, 120_000);
  afterAll(() => cluster.destroy(), 120_000);

  test.each(NAMES)("%s ends as expected", async (name) => OUTCOMES[name]!(await runs[name]!));

  test("the history keeps the promises", async () => expect(await cluster.berth("audit")).toMatchObject({ code: 0 }));
});

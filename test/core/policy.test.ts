import { expect, test } from "vitest";
import { POLICY_OPTIONS } from "../../src/model/job/policy.ts";
import { jobView } from "../../src/model/wire/record-views.ts";
import { auditInMemory, historyOf } from "../audit/recording.ts";
import { ms, scenario } from "./scenario.ts";

const started = (c) => c.running()[0];
const stopOrder = (c, job) => {
  c.cancel(job);
  return c.orders.find(({ type }) => type === "stop");
};

/** For each option: a value, the rest of the job, what is then done and seen, and what that is with the option and without. */
const STORIES = {
  timeLimitMs: [ms("1h"), {}, (c) => started(c).timeLimitMs, ms("1h"), null],
  stopGraceMs: [ms("1m"), {}, (c, job) => stopOrder(c, job).graceMs, ms("1m"), ms("10s")],
  warning: [{ signal: "SIGUSR1", leadMs: 5 }, {}, (c) => started(c).warning?.signal, "SIGUSR1", undefined],
  requeueOnTimeout: [true, { time: "1h" }, (c, job) => c.exit(job, 143, "timeout").state(job), "running", "failed"],
  maxParallel: [1, { array: 3 }, (c) => c.running().length, 1, 2],
  maxFailures: [1, { array: 3 }, (c) => c.exit(started(c), 1).running().length, 1, 2],
  retries: [1, {}, (c, job) => c.exit(job, 1).state(job), "running", "failed"],
  atMostOnce: [true, {}, (c, job) => c.exit(job, null, "lost").state(job), "failed", "running"],
  preemptible: [true, { cpus: 2 }, (c, job) => c.submit("b") && c.state(job), "stopping", "running"],
};

test.each(POLICY_OPTIONS)("%s outlives a restart, is shown, has its effect, and passes the audit", async (name) => {
  expect(STORIES[name], "every option of the policy has a story here").toBeDefined();
  const [value, spec, play, withIt, without] = STORIES[name];
  expect(withIt).not.toEqual(without);
  for (const [option, expected] of [
    [{ [name]: value }, withIt],
    [{}, without],
  ]) {
    const c = scenario();
    const job = c.submit("a", { ...spec, ...option });
    c.restart().join("n1", { cpus: 2 });
    expect(jobView(c.job(job))).toMatchObject(option);
    expect(play(c, job)).toEqual(expected);
    expect((await auditInMemory(historyOf(c))).violations).toEqual([]);
  }
});

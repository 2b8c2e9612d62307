import { existsSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { JobSpec } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";
import { IMAGE, needsPodman, TestPodman } from "../support/podman.ts";
import { attemptsOf, outcome, outputOf, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { running, sh } from "./support.ts";

const stdin = { patienceMs: 1_500 };
const NEVER_CAME = /killed because it waited for input that never came, and the sender did not return/;
const CUT_SHORT = /killed because its input was cut short/;

async function expectKilled(c: TestCluster, job: number, message: RegExp) {
  expect(await outcome(c.admin, job)).toBe("failed");
  expect((await attemptsOf(c.admin, job)).at(-1)?.message).toMatch(message);
}

/** Ends once a task that waits for input has been killed. */
async function outlastPatience(c: TestCluster, spec: JobSpec = {}) {
  await expectKilled(c, await submit(c.admin, { command: ["cat"], cpus: 0.01, stdin, ...spec }), NEVER_CAME);
}

async function send(c: TestCluster, job: number, text: string) {
  const sender = await c.admin.attach(job);
  await new Promise((resolve) => sender.stdin.write(text, resolve));
  return sender;
}

describe.concurrent("a task whose sender is gone", () => {
  const c = new TestCluster();
  beforeAll(() => c.start({ agents: { n1: {} } }));
  afterAll(() => c.destroy());

  test("never takes no input for an empty one", async () => {
    const out = c.sandbox.path("sorted");
    await outlastPatience(c, { command: sh(`cat | sort && touch ${out}`) });
    expect(existsSync(out)).toBe(false);
  });

  test("is killed on a retry, although its first attempt had the whole input", async () => {
    const spec = { command: sh("wc -l; exit $((1 - BERTH_RESTART_COUNT))"), stdin: { patienceMs: 4_000 }, retries: 1 };
    const job = await running(c.admin, spec);
    (await send(c, job, "a\n")).stdin.end();
    await expectKilled(c, job, NEVER_CAME);
    expect((await outputOf(c.admin, job)).get(0)?.stdout).toBe("1\n");
  });

  test.each(["", "unread\n"])("runs on if it does not read, having been sent %j", async (text) => {
    const go = c.sandbox.path(`go-${text.length}`);
    const job = await running(c.admin, { command: sh(`mkfifo ${go}; cat ${go}`), stdin });
    (await send(c, job, text)).close();
    await outlastPatience(c);
    await outlastPatience(c);
    expect((await c.admin.job(job)).state).toBe("running");
    writeFileSync(go, "");
    expect(await outcome(c.admin, job)).toBe("succeeded");
  });

  test("runs on while it works, although one of its processes reads", async () => {
    const job = await running(c.admin, { command: sh("cat | nice sh -c 'while :; do sleep 0.01; done'"), stdin });
    await outlastPatience(c);
    await outlastPatience(c);
    expect((await c.admin.job(job)).state).toBe("running");
    await c.admin.cancel(job);
  });

  test("is killed when it comes to read later", async () => {
    const go = c.sandbox.path("later");
    const job = await running(c.admin, { command: sh(`mkfifo ${go}; cat ${go}; wc -l`), stdin });
    await outlastPatience(c);
    expect((await c.admin.job(job)).state).toBe("running");
    writeFileSync(go, "");
    await expectKilled(c, job, NEVER_CAME);
  });

  test("is killed if its event loop waits for the rest", async () => {
    const seen = c.sandbox.path("seen");
    const command = [process.execPath, "-e", `process.stdin.on("data", () => fs.writeFileSync("${seen}", ""))`];
    const job = await running(c.admin, { command, stdin });
    const sender = await send(c, job, "half\n");
    await until(() => existsSync(seen));
    sender.close();
    await expectKilled(c, job, CUT_SHORT);
  });
});

describe.runIf(needsPodman())("a container whose sender is gone", () => {
  const c = new TestCluster();
  let podman: TestPodman;
  beforeAll(async () => {
    podman = new TestPodman();
    await c.start({ agents: { n1: { env: podman.env } } });
  });
  afterAll(async () => {
    await c.destroy();
    podman.destroy();
  });

  test("is killed if it reads, and runs on if it does not", async () => {
    const container = { image: IMAGE };
    const job = await running(c.admin, { container, stdin });
    await outlastPatience(c, { container });
    await outlastPatience(c);
    expect((await c.admin.job(job)).state).toBe("running");
  });
});

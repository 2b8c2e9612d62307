import { describe, expect, type TestContext, test } from "vitest";
import type { JobSpec } from "../../src/client/index.ts";
import { lines, smallDisk } from "../results/support.ts";
import {
  attemptsOf,
  expectClearError,
  expectIdle,
  nodeReaches,
  outcome,
  outputOf,
  range,
  submit,
} from "../support/stories.ts";
import { until } from "../support/until.ts";
import { IMAGE, needsKubelet, TestKubelet } from "./kubelet.ts";
import { podPath } from "./objects.ts";
import { type Rig, useRig } from "./rig.ts";

const script = (text: string, more: JobSpec = {}): JobSpec => ({
  container: { image: IMAGE },
  command: ["sh", "-c", text],
  cpus: 0.1,
  ...more,
});

async function keptOutput({ admin }: Rig, job: number) {
  await outcome(admin, job);
  return [...(await outputOf(admin, job)).values()].map(({ stdout }) => stdout).join("");
}

async function run(rig: Rig, spec: JobSpec) {
  const job = await submit(rig.admin, spec);
  const output = await keptOutput(rig, job);
  return { ...(await attemptsOf(rig.admin, job))[0], output };
}

/** Follows a script's output while it runs, and cancels it once that ends in `last`. */
async function followAndCancel(rig: Rig, text: string, last: string) {
  const { admin } = rig;
  const job = await submit(admin, script(`${text}; sleep 1000 & wait`));
  let output = "";
  for await (const frame of admin.follow(job, { output: true })) {
    if (frame.type !== "output") continue;
    output += Buffer.from(frame.data, "base64");
    if (output.endsWith(last)) await admin.cancel(job);
  }
  return { ...(await attemptsOf(admin, job))[0], output, kept: await keptOutput(rig, job) };
}

describe.runIf(needsKubelet())("under a real kubelet", () => {
  const rig = useRig();

  async function startKubelet({ onTestFinished, task }: TestContext) {
    const kubelet = new TestKubelet();
    onTestFinished(async () => {
      if (task.result?.state === "fail") console.error(kubelet.logs());
      await kubelet.destroy();
    });
    await kubelet.start(rig.plane);
    await nodeReaches(rig.cluster, "localhost", "ready");
  }
  const podsAreDeleted = () =>
    until(async () => (await rig.pods("berth-jobs")).length === 0, { what: "the jobs' pods to be deleted" });

  test("jobs run as pods, and pods as jobs", async (context) => {
    await startKubelet(context);
    const odd = "$(BERTH_NODE) $$ '\"";
    const containers = [{ name: "main", image: IMAGE, command: ["sh", "-c", "exit 0"] }];
    await rig.addPod("plain", { spec: { containers, restartPolicy: "Never", automountServiceAccountToken: false } });
    const [cli, text, long, cancelled, late, missing, dstack] = await Promise.all([
      rig.cluster.berth("run", "--image", IMAGE, "--cpus", "0.1", "--", "sh", "-c", "echo on $BERTH_NODE; exit 3"),
      run(rig, {
        ...script(""),
        container: {
          image: IMAGE,
          user: "1234",
          entrypoint: ["sh", "-c", 'echo "$1|$BERTH_ITEM|$ODD|$(id -u)" >&2', "sh"],
        },
        ...{ command: ["{}"], items: [odd], env: { ODD: odd } },
      }),
      // Too long to travel inline. It outlives its burst, as containerd may lose the end of one that an exit follows.
      followAndCancel(rig, "trap 'exit 0' TERM; seq 8000", "\n8000\n"),
      followAndCancel(rig, "trap 'echo saved; exit 0' TERM; echo ready", "ready\n"),
      run(rig, script("sleep 1000", { timeLimitMs: 3000, stopGraceMs: 1000 })),
      run(rig, { ...script(""), command: ["absent"] }),
      run(rig, {
        ...script('read host < "$DSTACK_MPI_HOSTFILE"; echo "$host $PWD"'),
        ...{ dialect: "dstack", container: { image: IMAGE, workingDir: "/work", shmSize: 2 ** 20 } },
      }),
    ]);

    expect(cli).toMatchObject({ code: 3, stdout: "on localhost\n" });
    expect(text).toMatchObject({ state: "succeeded", output: `${odd}|${odd}|${odd}|1234\n` });
    const numbers = `${range(1, 8000).join("\n")}\n`;
    expect(long).toMatchObject({ output: numbers, kept: numbers });
    expect(cancelled).toMatchObject({ state: "cancelled", output: "ready\nsaved\n" });
    expect(late).toMatchObject({ state: "failed", reason: "timeout" });
    expect(missing).toMatchObject({ reason: "unstartable", message: expect.stringContaining("absent") });
    expect(dstack).toMatchObject({ state: "succeeded", output: "127.0.0.1 /work\n" });
    await rig.job("plain", "succeeded");
    await podsAreDeleted();
  });

  test("a rotated log is told as a loss, also by the next bridge, and a late one is not", async (context) => {
    await startKubelet(context);
    const late = run(rig, script("sleep 3; echo late; sleep 4"));
    const job = await submit(rig.admin, script("trap exit TERM; echo first; while :; do seq 2500; sleep 1; done"));
    const { metadata } = await until(async () =>
      (await rig.pods("berth-jobs")).find(
        ({ metadata: { annotations } }) => annotations["berth/job"] === `${job}` && annotations["berth/first-line-at"],
      ),
    );
    expect(await late).toMatchObject({ state: "succeeded", output: "late\n", missing: [] });
    await rig.bridge.kill();
    await rig.bridge.start();
    await until(
      async () => (await rig.plane.call("GET", `${podPath(metadata.name, "berth-jobs")}/log?limitBytes=2`)) === "1\n",
    );
    await rig.admin.cancel(job);
    await podsAreDeleted();
    const logs = await rig.cluster.berth("logs", `${job}`);
    expectClearError(logs, 125, /stdout was not kept whole: the kubelet rotated its log/);
    expect(logs.stdout).toMatch(/^1\n2\n/);
  });

  test("a pod's capacity returns while the blob store fails, and its log arrives afterwards", async (context) => {
    const { cluster, admin } = rig;
    const disk = smallDisk(cluster, "blobs", "1m");
    await cluster.server.stop();
    cluster.server.options.blobs = disk.path;
    await cluster.server.start();
    await startKubelet(context);
    disk.fill();
    const job = await submit(admin, script("seq 8000; sleep 2"));
    await until(async () => /blobs is full/.test((await admin.job(job)).reason ?? ""));
    await expectIdle(cluster);
    expect(await run(rig, script("echo next"))).toMatchObject({ state: "succeeded", output: "next\n" });
    expect(await admin.job(job)).toMatchObject({ uploading: 1 });

    disk.empty();
    expect(await outcome(admin, job)).toBe("succeeded");
    await podsAreDeleted();
    expect(await cluster.berth("logs", `${job}`)).toMatchObject({ code: 0, stdout: lines(8000) });
  });
});

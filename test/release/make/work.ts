import { chmodSync, existsSync, symlinkSync } from "node:fs";
import type { Berth, JobSpec } from "../../../src/client/index.ts";
import { until } from "../../support/until.ts";
import { gang, pod, ScriptedBridge } from "../bridge.ts";
import type { ReleasedCluster } from "./released-cluster.ts";

const LEAVE_FILES = `mkdir -p out/empty; seq 5000 > out/numbers; echo 'echo hi' > out/tool; chmod +x out/tool
  ln -s numbers out/link; echo "$BERTH_TASK_INDEX" > 'naïve name'`;
const DOWNLOADS = [{ path: "out" }, { path: "naïve name" }];
const WITH_SECRET = { secretEnv: { PASSWORD: ["<", { secret: "password" }, ">"] } };

const workflow = (name: string, middle: string) => `type: workflow
name: ${name}
params: { factor: 3 }
steps:
  - name: make
    commands: [seq 6000 > numbers, echo 7]
    outputs: { numbers: numbers }
  - name: middle
    needs: make
    ${middle}
  - name: count
    needs: [make, middle]
    for_each: [1, 2]
    inputs: { numbers: make.numbers }
    commands:
      - echo $(( $(wc -l < numbers) * \${{ item }} * \${{ params.factor }} + \${{ steps.make.result }} ))
  - name: never
    needs: make
    when: steps.make.result == '8'
    commands: [echo never]
finally:
  commands:
    - echo \${{ workflow.status }}
`;

const ARGO = `apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: { name: argo }
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - { name: stored, templateRef: { name: common, template: say, clusterScope: true } }
        - - { name: again, template: flaky }
    - name: flaky
      retryStrategy: { limit: 1 }
      script: { image: busybox, command: [sh], source: "echo try {{retries}}; test {{retries}} = 1" }
`;

const sbatch = (name: string) => `#!/bin/sh
#SBATCH --job-name=${name} --array=1-2 --output=/dev/null --chdir=/ --export=NONE
echo "member $SLURM_ARRAY_TASK_ID"
`;

const LOADLEVELER = `#!/bin/sh
# @ job_name = loadleveler
# @ initialdir = /
# @ step_name = first
# @ queue
# @ step_name = second
# @ dependency = first == 0
# @ queue
echo "$LOADL_STEP_NAME"
`;

async function upload(c: ReleasedCluster, name: string): Promise<JobSpec> {
  c.sandbox.write(`${name}/data`, `data of ${name}\n`);
  chmodSync(c.sandbox.write(`${name}/bin/show`, '#!/bin/sh\ncat "$@"\n'), 0o755);
  if (!existsSync(c.sandbox.path(name, "link"))) symlinkSync("data", c.sandbox.path(name, "link"));
  const bundle = await c.admin.upload(c.sandbox.path(name));
  return {
    uploads: [
      { ...bundle, path: "in" },
      { path: "note", text: "a note\n" },
    ],
  };
}

const READ_UPLOADS = "in/bin/show in/link note";

function service(name: string, answer: string): JobSpec {
  const script = `require("http").createServer((_, r) => r.end("${answer}")).listen(process.env.BERTH_PORT, "127.0.0.1")`;
  return {
    name,
    command: ["node", "-e", script],
    on: { rack: "b" },
    service: { port: "auto", probes: [{ url: "/" }] },
  };
}

async function serve(c: ReleasedCluster, spec: JobSpec): Promise<number> {
  const { id } = (await c.admin.submit(spec)).job;
  await until(async () => {
    const { service, counts } = await c.admin.job(id);
    return service?.updated === 1 && counts.running === 1;
  });
  return id;
}

/** Work of every kind that has ended, in every way. */
export async function endedWork(c: ReleasedCluster, analyst: Berth): Promise<void> {
  const { admin } = c;
  const succeeds = (...job: Parameters<typeof c.submit>) => c.reaches("succeeded", c.submit(...job));
  await succeeds("inline", String.raw`printf 'caf\303\251 \377\000\n'; echo warning >&2`, { env: { COLOUR: "blue" } });
  await succeeds("long", "seq 20000; seq 9000 >&2", { gpus: 1, resources: { licence: 1 }, queue: "root.teams.new" });
  await succeeds("secret", 'echo "$PASSWORD"', { ...WITH_SECRET, queue: "root.physics", app: "study" }, analyst);
  await succeeds("files", `${READ_UPLOADS}; ${LEAVE_FILES}`, {
    ...(await upload(c, "cached")),
    ...{ downloads: DOWNLOADS, array: "1-2", on: { rack: "a" } },
  });
  await succeeds("items", 'echo "$BERTH_ITEM"', { items: ["one", "two words", "ünï"] });
  await succeeds("grid", "echo {size} {mode}", {
    table: { columns: ["size"], rows: [["1"]] },
    each: { mode: ["a", "b"] },
  });
  await succeeds("gang", 'echo "rank $BERTH_RANK"', { nodes: 2 });
  await succeeds("reserved", "echo inside", { reservation: "workshop" });
  const outvoted = await succeeds("outvoted", '[ "$BERTH_NODE" = n3 ] && echo wrong || echo right', {
    verify: 2,
    array: "1-12",
  });
  await until(async () => (await c.node("n3"))!.standing.outvoted, { what: `n3 to be outvoted in job ${outvoted}` });
  await admin.drainNode("n3");

  const failed = await c.reaches("failed", c.submit("failed", "echo no >&2; exit 3", { retries: 1 }));
  await admin.retry(failed);
  await c.reaches("failed", failed);
  await c.reaches("failed", c.submit("timeout", "sleep 600", { timeLimitMs: 500 }));
  await c.reaches("failed", c.submit("unstartable", "", { command: ["no-such-program"] }));
  const cancelled = await c.reaches("running", c.submit("cancelled", "sleep 600"));
  await admin.change(cancelled, { priority: 5, timeLimitMs: 3_600_000 });
  await admin.requeue(cancelled);
  await until(async () => (await admin.tasks(cancelled))[0]!.attempts[1]?.startedAt);
  await admin.cancel(cancelled);

  await c.reaches("succeeded", c.submitFile("ended.sbatch", sbatch("slurm")));
  await c.reaches("succeeded", c.submitFile("ended.cmd", LOADLEVELER));
  await c.reaches("succeeded", c.submitFile("argo.yaml", ARGO, "--no-containers"));
  await c.reaches("succeeded", c.submitFile("ended.yaml", workflow("workflow", "wait: 1s")));
  await c.reaches("failed", c.submitFile("failed.yaml", workflow("failed-workflow", "commands: [exit 4]")));
  await admin.cancel(await serve(c, service("stopped-service", "stopped")));
  await admin.cancel(await c.submit("dropped-schedule", "true", { schedule: { cron: ["@yearly"] } }));
  await until(async () => (await admin.jobs({ live: true })).length === 0);
}

/** Ended pods, one that runs, and a gang that waits for its room. */
export async function pods(c: ReleasedCluster): Promise<void> {
  const bridge = await ScriptedBridge.connect(c.server.url, c.server.token("bridge"), c.protocol, gang("ended"));
  await until(() => bridge.runs("ended-1") && bridge.runs("ended-2"));
  bridge.change("ended-1", { phase: "succeeded" });
  bridge.change("ended-2", { phase: "failed", failure: { ending: "exited", exitCode: 2, message: "Error" } });
  bridge.add(pod("running"));
  await until(() => bridge.runs("running"));
  bridge.add(...gang("waiting"));
  await until(async () => (await c.admin.jobs({ app: "waiting" })).length === 3);
  bridge.close();
}

/** Work that has begun. `unreported` ends when the file `gate` appears, and the others when their nodes go down. */
export async function runningWork(c: ReleasedCluster, gate: string): Promise<{ serviceToken: string }> {
  const { admin } = c;
  await serve(c, service("web", "first"));
  const web = await serve(c, service("web", "second"));

  const nightly = (cron: string) =>
    c.submit("nightly", "echo run", { schedule: { cron: [cron], timeZone: "Europe/Oslo" } });
  const schedule = await nightly("@every 3s");
  await until(async () => (await admin.job(schedule)).schedule!.succeeded);
  await nightly("30 2 * * *");
  await until(async () => (await admin.jobs({ parent: schedule, live: true })).length === 0);

  const paused = await c.submitFile("paused.yaml", workflow("paused-workflow", "wait: resume"));
  await until(async () => (await admin.job(paused)).workflow!.paused);

  const stalls = (task: string) => `[ "${task}$BERTH_RESTART_COUNT" = stall0 ] && sleep 6000`;
  const interrupted = await c.submit("interrupted", `${stalls("$BERTH_ITEM")}; echo "$BERTH_ITEM"`, {
    ...{ items: ["done", "stall", "waiting"], maxParallel: 1, on: { rack: "b" } },
  });
  await until(async () => (await admin.tasks(interrupted))[1]!.attempts[0]?.startedAt);

  // One copy has voted, and the other is still running.
  const voting = await c.submit("voting", `[ "$BERTH_NODE" = n2 ] && ${stalls("stall")}; echo agreed`, { verify: 2 });
  await until(async () => (await admin.tasks(voting))[0]!.verification?.votes.length);

  const script = `until [ -e ${gate} ]; do sleep 0.1; done; seq 30000; echo short >&2; ${LEAVE_FILES}`;
  const unreported = await c.submit("unreported", script, { downloads: DOWNLOADS, on: { rack: "a" } });
  await until(async () => (await admin.tasks(unreported))[0]!.attempts[0]?.startedAt);
  return { serviceToken: (await admin.newServiceToken(web)).token };
}

/** Work that is submitted while no node is connected. */
export async function waitingWork(c: ReleasedCluster, analyst: Berth): Promise<void> {
  const { admin } = c;
  const secret = await c.submit(
    "waiting-secret",
    'echo "$PASSWORD"',
    { ...WITH_SECRET, queue: "root.physics" },
    analyst,
  );
  await c.submit("waiting-after", "echo after", { after: [secret] });
  await c.submit("waiting-upload", READ_UPLOADS, await upload(c, "stored"));
  await c.submit("waiting-cached", READ_UPLOADS, { ...(await upload(c, "cached")), on: { rack: "a" } });
  // Its list has several chunks and its tasks several pages, and all but three of them are cancelled.
  const items = Array.from({ length: 2500 }, (_, index) => `item ${index + 1}`);
  await admin.cancel(await c.submit("waiting-items", 'echo "$BERTH_ITEM"', { items }), { tasks: "2-1199,1201-2499" });
  await c.submit("waiting-gang", 'echo "rank $BERTH_RANK"', { groups: [{ nodes: 1, cpus: 2 }, { nodes: 1 }] });
  await c.submit("waiting-tomorrow", "echo tomorrow", { startAt: c.inHours(24) });
  await admin.bind("standing", [await c.submit("waiting-reserved", "echo inside")]);
  await c.submitFile("waiting.sbatch", sbatch("waiting-slurm"));
  await c.submit("suspended", "echo instance", { cpus: 0.5, fleets: ["burst"], suspended: true });
  await c.submit("container", "true", {
    container: {
      image: "registry.example.org/tools:1",
      volumes: [{ source: "data", target: "/data" }],
      registryAuth: { username: ["reader"], password: [{ secret: "password" }] },
    },
  });
  await admin.cancel(await c.submit("lingering", "true", { app: "lingering" }));
}

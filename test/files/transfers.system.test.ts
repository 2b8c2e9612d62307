import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Berth, JobSpec } from "../../src/client/index.ts";
import { sha256 } from "../../src/platform/hash.ts";
import { scriptedAgent } from "../server/support.ts";
import { TestCluster } from "../support/cluster.ts";
import { needsRoot } from "../support/needs.ts";
import { IMAGE, needsPodman, TestPodman } from "../support/podman.ts";
import { attemptsOf, expectClearError, outcome, outputOf, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { archive, file, link, top } from "./archives.ts";

const c = new TestCluster();
const podman = needsPodman() ? new TestPodman() : undefined;
const isRoot = needsRoot("to switch accounts");
let nobody: Berth;
beforeAll(async () => {
  await c.start({ agents: { n1: { cpus: 16, env: podman?.env } } });
  nobody = await c.addUser("nobody", { unixUser: "nobody" });
});
afterAll(async () => {
  await c.destroy();
  podman?.destroy();
});

const sh = (script: string) => ["sh", "-ec", script];
const read = (path: string) => fs.readFileSync(c.sandbox.path(path), "utf8");
function write(path: string, text: string): string {
  fs.mkdirSync(c.sandbox.path(path, ".."), { recursive: true });
  return c.sandbox.write(path, text);
}
const berth = (directory: string, ...args: string[]) => c.launch(args, { cwd: c.sandbox.path(directory) }).done;
const call = (path: string, token: string, init: RequestInit = {}) =>
  fetch(`${c.server.url}${path}`, { ...init, headers: { authorization: `Bearer ${token}`, ...init.headers } });

/** Runs a job, and fetches its files into `to`. */
async function run(client: Berth, spec: JobSpec, to?: string) {
  const id = await submit(client, spec);
  const state = await outcome(client, id);
  const [task] = await client.files(id);
  for (const name of task && to ? Object.keys(task.files) : [])
    await client.download(id, task!, name, { to: c.sandbox.path(to!) });
  const { message } = (await attemptsOf(client, id))[0]!;
  return { id, state, message, task, ...(await outputOf(client, id)).get(0) };
}

describe.concurrent("files", () => {
  test("berth run sends them to a scratch directory and brings others back", async () => {
    const big = randomBytes(1_500_000).toString("hex");
    write("run/data/big", big);
    write("run/stays", "");
    const flags = ["--upload", "data", "--download", "out", "--download", "absent"];
    const result = await berth("run", "run", ...flags, "--", ...sh("ls; mkdir out; cp data/big out"));
    expect(result).toMatchObject({ code: 0, stdout: "data\n", stderr: expect.stringContaining("left no absent") });
    expect(read("run/out/big") === big).toBe(true);
    expectClearError(await berth("run", "submit", "--upload", "nothing", "--", "true"), 2, /cannot upload nothing/);
  });

  test("a task file's are found beside it, and berth files fetches each task's", async () => {
    write("array/conf/word", "hello");
    const commands = "['echo $(cat in) $BERTH_TASK_INDEX > out']";
    write("array/conf/job.yaml", `type: task\nfiles: ['word:in']\ndownload: [out]\ncommands: ${commands}\n`);
    const id = (await berth("array", "submit", "-f", "conf/job.yaml", "--array", "1-2")).stdout.trim();
    expect(await outcome(c.admin, id)).toBe("succeeded");
    await Promise.all([
      berth("array", "files", id, "--to", "all"),
      berth("array", "files", id, "--to", ".", "--task", "2"),
    ]);
    expect(["all/1/out", "all/2/out", "out"].map((path) => read(`array/${path}`))).toEqual([
      "hello 1\n",
      "hello 2\n",
      "hello 2\n",
    ]);
  });

  test.runIf(isRoot)("steps pass on a script's result, a value and a file, each from a /tmp of its own", async () => {
    const name = `/tmp/berth-${randomBytes(6).toString("hex")}`;
    write(
      "flow/flow.yaml",
      `apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: { name: flow }
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{ name: make, template: make }]
        - - name: use
            template: use
            arguments:
              parameters: [{ name: words, value: "{{steps.make.outputs.result}} {{steps.make.outputs.parameters.v}}" }]
              artifacts: [{ name: f, from: "{{steps.make.outputs.artifacts.f}}" }]
    - name: make
      script: { image: busybox, command: [sh], source: "echo one; echo two > ${name}.v; echo three > ${name}.f" }
      outputs:
        parameters: [{ name: v, valueFrom: { path: ${name}.v } }]
        artifacts: [{ name: f, path: ${name}.f }]
    - name: use
      inputs: { parameters: [{ name: words }], artifacts: [{ name: f, path: ${name}.in }] }
      container: { image: busybox, command: [sh, -c, "echo {{inputs.parameters.words}} $(cat ${name}.*)"] }
`,
    );
    const result = await berth("flow", "run", "--no-containers", "-f", "flow.yaml");
    expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining("one two three\n") });
    expect(fs.existsSync(`${name}.f`)).toBe(false);
    await berth("flow", "files", "flow", "--to", "kept");
    expect(read("flow/kept/make/f")).toBe("three\n");
  });

  test.runIf(isRoot)("they are read and written with the task's account's rights", async () => {
    const secret = write("closed/secret", "root's");
    fs.chmodSync(c.sandbox.path("closed"), 0o700);
    const uploads = [{ path: "/tmp/in/a", text: "a" }];
    const command = sh("stat -c %U /tmp/in/a; cp /tmp/in/a b");
    const own = await run(nobody, { command, uploads, downloads: [{ path: "b" }], privateTmp: true }, "own");
    expect([own.stdout, read("own/b")]).toEqual(["nobody\n", "a"]);

    const denied = { state: "failed", message: expect.stringContaining("permission denied") };
    const linked = await run(nobody, { command: ["ln", "-s", secret, "b"], downloads: [{ path: "b" }] });
    expect([linked, linked.task?.files]).toEqual([expect.objectContaining(denied), {}]);
    // Later tests wait for the node to hold nothing.
    expect((await c.berth("files", `${linked.id}`, "--discard")).code).toBe(0);
    expect(await run(nobody, { command: ["true"], uploads: [{ path: secret, text: "" }] })).toMatchObject(denied);
    expect(read("closed/secret")).toBe("root's");
  });

  test.runIf(podman)("a container gets and leaves them, in its mounts and outside", async () => {
    const bundle = await c.admin.upload(write("box/in", "a"));
    const { state, message } = await run(
      c.admin,
      {
        container: { image: IMAGE },
        command: ["sh", "-e"],
        script: "cat in /data/in /tmp/in | tee out /tmp/out /kept",
        uploads: ["in", "/data/in", "/tmp/in"].map((path) => ({ ...bundle, path })),
        downloads: ["out", "/tmp/out", "/kept", "/absent"].map((path) => ({ path })),
      },
      "box",
    );
    expect([state, message]).toEqual(["succeeded", null]);
    expect(["box/out", "box/tmp/out", "box/kept"].map(read)).toEqual(["aaa", "aaa", "aaa"]);

    const spec = {
      container: { image: IMAGE },
      command: sh("cp /data/in /tmp/own"),
      downloads: [{ path: "/tmp/own" }],
    };
    await run(nobody, { ...spec, uploads: [{ path: "/data/in", text: "b" }] }, "box");
    expect(read("box/tmp/own")).toBe("b");
  });

  test("an archive that would write outside its directory stops its task", async () => {
    const body = archive(top, link("content/l", c.sandbox.dir), file("content/l/escaped"));
    const stored = await call(`/v1/uploads/${sha256(body)}`, c.adminToken, {
      method: "PUT",
      body: new Uint8Array(body),
    });
    const uploads = [{ ...((await stored.json()) as { blob: string; bytes: number }), path: "in" }];
    expect((await run(c.admin, { command: ["true"], uploads })).message).toMatch(/lies outside its directory/);
    expect(fs.existsSync(c.sandbox.path("escaped"))).toBe(false);
    expect((await call(`/v1/uploads/${sha256("a")}`, c.adminToken, { method: "PUT", body: "b" })).status).toBe(400);
  });
});

test("a hash gives neither another user nor an agent a file", async () => {
  const [ada, bob] = [await c.addUser("ada"), await c.addUser("bob")];
  // Without a time, the download is the same bundle.
  fs.utimesSync(write("private/in", "ada's"), 0, 0);
  const upload = { ...(await ada.upload(c.sandbox.path("private/in"))), path: "in" };
  const { id, task } = await run(ada, { command: ["true"], uploads: [upload], downloads: [{ path: "in" }] });
  expect(task!.files.in!.blob).toBe(upload.blob);

  await expect(bob.submit({ command: ["cat", "in"], uploads: [upload] })).rejects.toThrow(/have not uploaded/);
  await expect(bob.files(id)).rejects.toMatchObject({ code: "forbidden" });
  const own = await submit(bob, { command: c.evidence.held("bob") });
  const { attempt: live } = await until(() => c.evidence.runs(own)[0]);
  const headers = { "berth-node": "n1", "berth-node-secret": read("nodes/n1/node.secret").trim() };
  const asAgent = (attempt: number) =>
    call(`/v1/agent/attempts/${attempt}/blobs/${upload.blob}`, c.server.token("join"), { headers });
  const asBob = (job: number) => call(`/v1/jobs/${job}/files/${task!.attempt}/${upload.blob}`, bob.token);
  const answers = await Promise.all([asBob(id), asBob(own), asAgent(task!.attempt), asAgent(live)]);
  expect(answers.map(({ status }) => status)).toEqual([403, 404, 404, 404]);
  c.evidence.open("bob");

  const rogue = await scriptedAgent(c, "rogue");
  const stolen = await submit(bob, { command: ["true"], on: { node: "rogue" } });
  rogue.exitWith((await rogue.order("start")).attempt, { part: "file", name: "out" }, Object.values(task!.files)[0]!);
  expect([await outcome(bob, stolen), (await bob.files(stolen))[0]!.files]).toEqual(["failed", {}]);
  await c.admin.drainNode("rogue");
});

test("a task's files wait on its node while the agent and the server are away", async () => {
  const id = await submit(c.admin, {
    command: c.evidence.command("wait_for away; echo kept > out"),
    downloads: [{ path: "out" }],
  });
  const { attempt } = await until(() => c.evidence.runs(id)[0]);
  await Promise.all([c.agent("n1").kill(), c.server.kill()]);
  c.evidence.open("away");
  await until(() => read("nodes/n1/journal").includes(`bundles/${attempt}/`));
  await c.agent("n1").killLauncher();
  await Promise.all([c.agent("n1").start(), c.server.start()]);
  expect(await outcome(c.admin, id)).toBe("succeeded");
  await c.admin.download(id, (await c.admin.files(id))[0]!, "out", { to: c.sandbox.path("away") });
  expect(read("away/out")).toBe("kept\n");
  await until(() => fs.readdirSync(c.sandbox.path("nodes/n1/bundles")).length === 0);
});

test("a task that waits for its upload can be cancelled, or goes on under the next agent", async () => {
  const uploads = [{ ...(await c.admin.upload(write("late/in", "late"))), path: "in" }];
  fs.rmSync(c.sandbox.path("nodes/n1/cache.sock"));
  const [cancelled, patient] = await Promise.all(
    [1, 2].map(() => submit(c.admin, { command: ["cat", "in"], uploads })),
  );
  await until(() => fs.readdirSync(c.sandbox.path("nodes/n1/bundles")).length === 2);
  await c.admin.cancel(cancelled!);
  expect(await outcome(c.admin, cancelled!)).toBe("cancelled");
  await c.agent("n1").kill();
  await c.agent("n1").start();
  expect((await outputOf(c.admin, patient!)).get(0)?.stdout).toBe("late");
});

import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { JobFrame } from "../../src/client/follow.ts";
import { sha256 } from "../../src/platform/hash.ts";
import { outcome, range, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { caller, decoded, gather, inline, ownCluster, scriptedAgent, useCluster } from "./support.ts";

const cluster = useCluster({ agents: { n1: { cpus: 4, label: ["real=yes"] } } });
const on = { real: "yes" };
const all = (id: number, options = {}) => gather(cluster.admin.follow(id, { output: true, ...options })).done;
const lines = (count: number) => `${range(1, count).join("\n")}\n`;

/** A script that waits at `$GATE` until the test opens it. */
function gated(name: string, before: string, after: string, sandbox = cluster.sandbox) {
  const script = `${before}; until [ -e "$0" ]; do sleep 0.02; done; ${after}`;
  return { command: ["sh", "-c", script, sandbox.path(name)], open: () => sandbox.write(name, "") };
}

test("short tasks' output comes whole, without a final newline, before the end of each attempt", async () => {
  const command = ["sh", "-c", 'printf "out $BERTH_TASK_INDEX"; printf "err $BERTH_TASK_INDEX" >&2'];
  const id = await submit(cluster.admin, { command, array: "1-250", on });
  for (const frames of [await all(id), await all(id)]) {
    for (const index of range(1, 250)) {
      const own = frames.filter((frame) => "index" in frame && frame.index === index);
      expect([decoded(own), decoded(own, "stderr"), own.at(-1)?.type]).toEqual([
        `out ${index}`,
        `err ${index}`,
        "attempt",
      ]);
    }
    expect(frames.at(-1)).toMatchObject({ type: "end", job: { state: "succeeded" }, task: null });
  }
});

test("output is live while a task runs, and the rest follows from the store without a gap or a repeat", async () => {
  const { command, open } = gated("live", "seq 3", "seq 4 200000; exit 7");
  const id = await submit(cluster.admin, { command, on });
  const follower = gather(cluster.admin.follow(id, { output: true }));
  await until(() => decoded(follower.seen) === lines(3));
  const now = await all(id, { follow: false });
  expect([decoded(now), now.at(-1)]).toMatchObject([lines(3), { type: "end", job: { state: "running" } }]);
  open();
  const frames = await follower.done;
  expect(sha256(decoded(frames))).toBe(sha256(lines(200_000)));
  expect(frames.at(-1)).toMatchObject({ job: { state: "failed" }, task: { attempts: [{ exitCode: 7 }] } });
});

test("each frame's cursor gives exactly what follows it", async () => {
  const id = await submit(cluster.admin, { command: ["sh", "-c", "seq 20000; echo done >&2"], array: "1-2", on });
  const frames = await all(id);
  const content = (some: JobFrame[]) =>
    [1, 2].flatMap((index) => {
      const own = some.filter((frame) => "index" in frame && frame.index === index);
      return [sha256(decoded(own)), decoded(own, "stderr"), own.filter(({ type }) => type === "attempt").length];
    });
  expect(content(frames)).toEqual([1, 2].flatMap(() => [sha256(lines(20_000)), "done\n", 1]));
  for (const [n, frame] of frames.entries()) {
    if ("cursor" in frame)
      expect(content(await all(id, { cursor: frame.cursor }))).toEqual(content(frames.slice(n + 1)));
  }
});

test("a follower of one task returns when it has ended, also if it never ran", async () => {
  const agent = await scriptedAgent(cluster, "tasks");
  const id = await submit(cluster.admin, { command: ["true"], array: "1-4", on: { node: "tasks" } });
  const [second, fourth] = [2, 4].map((task) => gather(cluster.admin.follow(id, { output: true, task })));
  await until(() => second!.seen.length > 0 && fourth!.seen.length > 0);
  await cluster.admin.cancel(id, { tasks: "4" });
  expect((await fourth!.done).at(-1)).toMatchObject({ task: { index: 4, state: "cancelled" } });
  for (const index of [1, 2]) {
    agent.exit((await agent.order("start", (order) => order.index === index)).attempt, { stdout: inline(`${index}`) });
  }
  expect(decoded(await second!.done)).toBe("2");
  expect(second!.seen.at(-1)).toMatchObject({ job: { state: "running" }, task: { index: 2, state: "succeeded" } });
  await expect(all(id, { task: 5 })).rejects.toThrow("no task 5; it has 1-4");
});

test("output that cannot be had is a warning, and the follower still returns", async () => {
  const agent = await scriptedAgent(cluster, "gone");
  const id = await submit(cluster.admin, { command: ["true"], array: "1-2", on: { node: "gone" } });
  const blob = sha256("mislaid");
  await agent.upload(`PUT /v1/agent/blobs/${blob}`, "mislaid");
  rmSync(join(cluster.server.dataDir, "blobs", blob.slice(0, 2), blob));
  agent.exitWith((await agent.order("start")).attempt, { part: "stdout" }, { bytes: 7, blob });
  await until(async () => (await cluster.admin.job(id)).counts.succeeded === 1);
  agent.socket.terminate();
  const warnings = (await all(id, { follow: false })).flatMap((frame) =>
    frame.type === "warning" ? frame.message : [],
  );
  expect(warnings).toEqual([expect.stringContaining("not in the blob store"), expect.stringContaining("node gone")]);
});

test("a follower that does not read holds up nobody, and later gets everything", async () => {
  const bytes = 48 * 1024 * 1024;
  const { command, open } = gated("slow", "printf x", `head -c ${bytes - 1} /dev/zero`);
  const id = await submit(cluster.admin, { command, on });
  let received = 0;
  for await (const frame of cluster.admin.follow(id, { output: true })) {
    if (frame.type !== "output") continue;
    if (received === 0) {
      open();
      expect(await outcome(cluster.admin, id)).toBe("succeeded");
    }
    expect(frame.offset).toBe(received);
    received += Buffer.byteLength(frame.data, "base64");
  }
  expect(received).toBe(bytes);
});

test("a cursor that no frame carried is refused", async () => {
  const id = await submit(cluster.admin, { command: ["true"], on });
  const reply = await caller(cluster.server.url, cluster.adminToken)(`GET /v1/jobs/${id}/follow?cursor=-1`);
  expect(reply).toMatchObject({ status: 400, message: expect.stringMatching(/^cursor:/) });
});

test("live output goes on after the agent, and then the server, is killed", async () => {
  const own = await ownCluster({ agents: { n1: {} } });
  const last = gated("last", "echo three", "printf end", own.sandbox);
  const middle = gated("middle", "echo two", 'exec "$@"', own.sandbox);
  const first = gated("first", "echo one", 'exec "$@"', own.sandbox);
  const id = await submit(own.admin, { command: [...first.command, ...middle.command, ...last.command] });
  const follower = gather(own.admin.follow(id, { output: true }));
  await until(() => decoded(follower.seen) === "one\n");
  await own.agent("n1").restart();
  first.open();
  await until(() => decoded(follower.seen) === "one\ntwo\n");
  await own.server.restart();
  middle.open();
  await until(() => decoded(follower.seen) === "one\ntwo\nthree\n");
  last.open();
  expect(decoded(await follower.done)).toBe("one\ntwo\nthree\nend");
});

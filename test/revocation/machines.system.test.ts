import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { PROTOCOL_VERSION } from "../../src/model/wire/protocol.ts";
import { sha256 } from "../../src/platform/hash.ts";
import { execute, running } from "../interactive/support.ts";
import { caller } from "../server/support.ts";
import type { TestCluster } from "../support/cluster.ts";
import { isAlive } from "../support/pids.ts";
import { attemptStates, expectClearError, nodeReaches, outcome, outputOf, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { expectRefused, onTwoServers, statuses, throughEach } from "./support.ts";

const read = (...path: string[]) => readFileSync(join(...path), "utf8").trim();
const firstToken = (c: TestCluster, kind: "join" | "bridge") => c.servers.find((s) => s.hasTokens())!.token(kind);

/** Runs an agent that is to be turned away, to its end. */
function tryToJoin(c: TestCluster, url: string, token: string, name: string, dataDir = c.sandbox.path("stranger")) {
  const files = ["--token-file", c.sandbox.write("tried.token", token), "--data-dir", dataDir];
  return c.sandbox.launch(["agent", "--server", url, "--name", name, ...files]).done;
}

async function rotate(c: TestCluster, kind: string): Promise<string> {
  const token = (await c.berth("token", "rotate", kind)).stdout.trim();
  await until(() => c.servers.every(({ dataDir }) => read(dataDir, `${kind}.token`) === token));
  return token;
}

async function restartServers(c: TestCluster): Promise<void> {
  await Promise.all(c.servers.map((server) => server.stop()));
  await Promise.all(c.servers.map((server) => server.start()));
}

onTwoServers("taking a machine's access back", (story) => {
  story("the join token is rotated without disturbing nodes", { agents: { n1: {} } }, async (c) => {
    const leaked = firstToken(c, "join");
    const job = await running(c.admin, { command: c.evidence.command("wait_for rotated; seq 100000") });
    const second = await rotate(c, "join");
    const third = await rotate(c, "join");
    expect(
      c
        .agent("n1")
        .log()
        .match(/"connected"/g),
    ).toHaveLength(1);

    await restartServers(c);
    await c.agent("n1").restart();
    for (const { url } of c.servers)
      for (const token of [leaked, second]) expectClearError(await tryToJoin(c, url, token, "n2"), 1, /been replaced/);
    c.evidence.open("rotated");
    expect(await outcome(c.admin, job)).toBe("succeeded");
    expect((await outputOf(c.admin, job)).get(0)?.stdout).toMatch(/\n100000\n$/);
    expect(await attemptStates(c.admin, job)).toEqual(["succeeded"]);
    await c.addAgent("n2", { tokenFile: c.sandbox.write("third.token", third) });
  });

  story(
    "a removed node comes back neither with its credential nor, once that is rotated, with its join token",
    {},
    async (c) => {
      const [n1] = await c.addAgents({ n1: {}, n2: {} });
      const itsToken = firstToken(c, "join");
      const headers = { "berth-node": "n1", "berth-node-secret": read(n1.dataDir, "node.secret") };
      const upload = (url: string) => caller(url, itsToken)(`PUT /v1/agent/blobs/${sha256("x")}`, "x", headers);
      expect(await throughEach(c, upload)).toMatchObject([{ status: 204 }, { status: 204 }]);
      const job = await running(c.admin, { on: { hostname: "n1" } });
      const pid = Number((await execute(c.admin, job, "echo $PPID")).stdout);
      expectClearError(await c.berth("node", "remove", "n1"), 1, /drain it first, or use --force/);

      const removal = await c.berth("node", "remove", "n1", "--force");

      expect(removal).toMatchObject({ code: 0, stderr: expect.stringContaining("berth token rotate join") });
      await until(() => !n1.running && !isAlive(pid));
      expect(await throughEach(c, upload)).toMatchObject([{ status: 403 }, { status: 403 }]);
      await rotate(c, "join");
      await restartServers(c);
      const current = c.server.token("join");
      for (const { url } of c.servers) {
        for (const token of [itsToken, current])
          expectClearError(
            await tryToJoin(c, url, token, "n1", n1.dataDir),
            77,
            /n1 was removed .* delete node.secret/,
          );
        for (const name of ["n1", "n3"]) expectClearError(await tryToJoin(c, url, itsToken, name), 1, /been replaced/);
      }
      await nodeReaches(c, "n2", "ready");
      expect([(await c.admin.nodes()).length, await attemptStates(c.admin, job)]).toEqual([1, ["lost"]]);

      rmSync(join(n1.dataDir, "node.secret"));
      await c.addAgent("n1", { tokenFile: c.sandbox.write("current.token", current) });
      await until(async () => (await attemptStates(c.admin, job)).join() === "lost,running");
      await c.agent("n2").killNode();
      expect(await c.berth("node", "remove", "n2")).toMatchObject({ code: 0 });
      await c.addAgent("n4", { tokenFile: c.sandbox.path("current.token") });
    },
  );

  story("only a node's own token lets another machine take its place", { agents: { n1: {} } }, async (c) => {
    const n1 = c.agent("n1");
    await n1.killNode();
    await nodeReaches(c, "n1", "disconnected");
    for (const { url } of c.servers)
      expectClearError(await tryToJoin(c, url, firstToken(c, "join"), "n1"), 1, /berth node token n1/);
    await expect((await c.addUser("ann")).nodeToken("n1")).rejects.toThrow("only an administrator");
    expectClearError(await c.berth("node", "token", "n9"), 1, /a new node joins with join.token/);

    const token = (await c.berth("node", "token", "n1")).stdout.trim();
    rmSync(join(n1.dataDir, "node.secret"));
    const successor = await c.addAgent("n1", { tokenFile: c.sandbox.write("n1.token", token) });
    await successor.kill();
    await nodeReaches(c, "n1", "disconnected");
    for (const { url } of c.servers) expectClearError(await tryToJoin(c, url, token, "n1"), 1, /has been used/);
    await successor.start();
    await nodeReaches(c, "n1", "ready");
  });

  story("a task gets no token, and cannot speak for its node", { agents: { n1: {} } }, async (c) => {
    const headers = { "berth-node": "n1", "berth-node-secret": read(c.agent("n1").dataDir, "node.secret") };
    const tries = [`PUT /v1/agent/blobs/${sha256("")}`, "GET /v1/nodes/n1/token", "POST /v1/tokens/join/rotate"];
    const script = `for (const [method, path] of ${JSON.stringify(tries.map((line) => line.split(" ")))})
      http.request({ socketPath: process.env.BERTH_SOCKET.replace("@", "\\0"), method, path, headers: ${JSON.stringify(headers)} },
        (answer) => console.log(String(answer.resume().statusCode))).end()`;
    const job = await submit(c.admin, { command: [process.execPath, "-e", script] });
    expect((await outputOf(c.admin, job)).get(0)?.stdout).toBe("403\n403\n403\n");
  });

  story("rotating the bridge token cuts off a bridge, whether or not it has spoken", {}, async (c) => {
    const dial = async (url: string, token: string) => {
      const socket = new WebSocket(`${url}/v1/bridge`, { headers: { authorization: `Bearer ${token}` } });
      const heard: { type: string }[] = [];
      const closed = new Promise((resolve) => socket.once("close", resolve));
      onTestFinished(() => socket.terminate());
      await once(
        socket.on("message", (data) => heard.push(JSON.parse(String(data)))),
        "open",
      );
      return { socket, heard, closed };
    };
    const nothing = { cluster: "k", jobPresence: null, nodes: [], pods: [] };
    let token = firstToken(c, "bridge");
    for (const { url } of c.servers) {
      const [bridge, silent] = [await dial(url, token), await dial(url, token)];
      bridge.socket.send(JSON.stringify({ type: "sync", protocol: PROTOCOL_VERSION, bridge: "b", ...nothing }));
      await until(() => bridge.heard.length > 1);
      expect(bridge.heard[1]).toEqual({ type: "accepted" });
      const next = await rotate(c, "bridge");
      await Promise.all([bridge.closed, silent.closed]);
      expect(bridge.heard.at(-1)).toMatchObject({ final: true, message: expect.stringContaining("has replaced") });
      for (const server of c.servers) await expect(dial(server.url, token)).rejects.toThrow("401");
      token = next;
    }
  });

  story("the metrics token is rotated on the standby too", {}, async (c) => {
    const old = read(c.server.dataDir, "metrics.token");
    expect(await statuses(c, old, "GET /metrics")).toEqual([200, 200]);
    await expect((await c.addUser("ann")).rotateToken("metrics")).rejects.toThrow("only an administrator");
    expectClearError(await c.berth("token", "rotate", "admin"), 2, /join, bridge, metrics/);
    const token = await rotate(c, "metrics");
    for (const step of [async () => {}, restartServers]) {
      await step(c);
      await expectRefused(c, old, /current metrics.token/, "GET /metrics");
      expect(await statuses(c, token, "GET /metrics")).toEqual([200, 200]);
    }
  });
});

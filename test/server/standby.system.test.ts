import { describe, expect, test } from "vitest";
import { Berth } from "../../src/client/index.ts";
import { sha256 } from "../../src/platform/hash.ts";
import { freePort } from "../support/ports.ts";
import { expectClearError, needsPostgres, outcome, outputOf, submit, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { caller, decoded, gather, ownCluster, ownSandbox, scriptedAgent, startServer } from "./support.ts";

describe.runIf(needsPostgres())("several servers", () => {
  const postgres = usePostgres();

  async function pair(lease: string) {
    const cluster = await ownCluster({ servers: 2, lease, database: await postgres().createDatabase() });
    const leader = await cluster.leader();
    return { cluster, leader, standby: cluster.servers.find((server) => server !== leader)! };
  }

  test("a standby forwards requests, agents, uploads and live output", async () => {
    const { cluster, standby } = await pair("1m");
    expect(cluster.servers.filter((server) => server.hasTokens())).toHaveLength(1);
    expect(await standby.role()).toBe("standby");
    await cluster.addAgent("n1", { server: standby.url });
    const client = cluster.client({ server: standby.url });
    const script = 'echo live; until [ -e "$0" ]; do sleep 0.02; done; head -c 100000 /dev/zero';
    const id = await submit(client, { command: ["sh", "-c", script, cluster.sandbox.path("gate")] });
    const follower = gather(client.follow(id, { output: true }));
    await until(() => decoded(follower.seen) === "live\n");
    cluster.sandbox.write("gate", "");
    expect(sha256(decoded(await follower.done))).toBe(sha256(`live\n${"\0".repeat(100_000)}`));
    expect((await caller(standby.url, "nonsense")("GET /v1/me")).status).toBe(401);
    expect((await caller(standby.url, cluster.adminToken)(`GET /v1/jobs/${2 ** 40}`)).status).toBe(404);
  });

  test("a paused leader holds up nobody who came through a standby", async () => {
    const { cluster, leader, standby } = await pair("3s");
    const call = caller(standby.url, cluster.adminToken);
    const agent = await scriptedAgent(cluster, "n1", standby.url);
    const events = await fetch(`${standby.url}/v1/events/follow`, {
      headers: { authorization: `Bearer ${cluster.adminToken}` },
    });
    leader.pause();
    const [waiting] = await Promise.all([call("GET /v1/me"), agent.closed, expect(events.text()).rejects.toThrow()]);
    expect([200, 503]).toContain(waiting.status);
    await cluster.leader([standby]);
    expect((await call("GET /v1/me")).status).toBe(200);
    leader.resume();
    await until(async () => (await leader.role()) === "standby");
    expect((await caller(leader.url, cluster.adminToken)("GET /v1/me")).status).toBe(200);
  });

  test("a standby checks the leader's certificate, and a wrong --advertise makes no loop", async () => {
    const sandbox = ownSandbox();
    const flags = ["--database", await postgres().createDatabase(), "--blobs", sandbox.path("blobs"), "--lease", "10s"];
    const [port, other] = [await freePort(), await freePort()];
    const secure = ["--listen", `0.0.0.0:${port}`, "--advertise", `https://127.0.0.1:${port}`];
    const leader = await startServer(sandbox, "a", [...flags, ...secure]);
    const standby = await startServer(sandbox, "b", flags);
    const client = new Berth({ server: standby.url, token: leader.token() });
    expect((await client.me()).name).toBe("admin");
    const agent = [
      "agent",
      "--server",
      standby.url,
      "--token-file",
      "a/join.token",
      "--data-dir",
      "n1",
      "--name",
      "n1",
    ];
    sandbox.launch(agent);
    const id = await submit(client, { command: ["echo", "over TLS"] });
    expect([await outcome(client, id), (await outputOf(client, id)).get(0)?.stdout]).toEqual([
      "succeeded",
      "over TLS\n",
    ]);

    const looped = ["--database", await postgres().createDatabase(), "--lease", "10s"];
    const misled = await startServer(sandbox, "c", [...looped, "--advertise", `http://localhost:${other}`]);
    const victim = await startServer(sandbox, "d", [...looped, "--listen", `127.0.0.1:${other}`]);
    const reply = await caller(victim.url, misled.token())("GET /v1/me");
    expect(reply).toMatchObject({ status: 503, message: expect.stringContaining("--advertise") });
  });

  test("while the database is away requests are refused with the reason, and then all recovers", async () => {
    const url = (await postgres().createDatabase()).replace("berth@", "berth:hunter2@");
    const cluster = await ownCluster({ database: url });
    const call = caller(cluster.server.url, cluster.adminToken);
    await postgres().halt();
    const refused = await call("POST /v1/jobs", { command: ["true"] }).finally(() => postgres().start());
    expect(refused).toMatchObject({ status: 503, message: expect.stringMatching(/database|PostgreSQL/) });
    await until(async () => (await call("POST /v1/jobs", { command: ["true"] })).status === 200);
    expect(refused.text + cluster.server.log()).not.toContain("hunter2");
  });

  test("a database that does not exist is a clear error", async () => {
    const flags = ["--data-dir", "data", "--listen", "127.0.0.1:0", "--database", postgres().url("missing")];
    expectClearError(await ownSandbox().run(["server", ...flags]), 1, /missing/);
  });
});

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { get, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { needs } from "../support/needs.ts";
import { signal } from "../support/pids.ts";
import type { Relay } from "../support/relay.ts";
import type { TestServer } from "../support/server.ts";
import { ask, deploy } from "../support/services.ts";
import { needsPostgres, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";

/** `start` gives the server to ask, to which the agent connects too. */
function endsOfAnswers(start: (c: TestCluster) => Promise<TestServer>) {
  const c = new TestCluster();
  let base: string;
  let link: Relay;
  beforeAll(async () => {
    const server = await start(c);
    link = await c.relay(server.port);
    await c.addAgent("n1", { server: link.url });
    await deploy(c.admin, "web");
    base = `${server.url}/services/web/`;
  });
  afterAll(() => c.destroy());

  const serves = () => until(async () => (await ask(base)).status === 200);

  test("is whole if the replica closes it", async () => {
    const raw = `${base}raw?${new URLSearchParams({ text: "HTTP/1.0 200 OK\r\n\r\nuntil the end" })}`;
    for (let round = 0; round < 3; round++) {
      // Some of these go over connections that have carried other answers.
      await Promise.all([ask(base), ask(base)]);
      const answers = await Promise.all(Array.from({ length: 10 }, () => ask(raw)));
      expect(answers.map((answer) => answer.text)).toEqual(Array(10).fill("until the end"));
    }
  });

  test.each<[string, (pid: number) => unknown]>([
    ["the replica is killed", (pid) => signal(pid, "SIGKILL")],
    ["the replica is terminated", (pid) => signal(pid, "SIGTERM")],
    ["the agent is killed", () => c.agent("n1").restart()],
    [
      "the link breaks for a moment",
      () => {
        link.cut();
        link.mend();
      },
    ],
  ])("is an error for the caller if %s", async (_, harm) => {
    await serves();
    const [answer] = (await once(get(`${base}unending`, { agent: false }), "response")) as [IncomingMessage];
    const [pid] = await once(answer, "data");
    await Promise.all([expect(text(answer)).rejects.toThrow("aborted"), harm(Number(pid))]);
  });

  test.each([
    ["resets it", {}],
    ["closes it before its last chunk", { chunked: "" }],
  ])("is an error too if a replica that lives on %s", async (how, query) => {
    await serves();
    const done = c.sandbox.path(how);
    const url = `${base}forsaken?${new URLSearchParams({ ...query, done })}`;
    const [answer] = (await once(get(url, { agent: false }), "response")) as [IncomingMessage];
    const [pid] = await once(answer, "data");
    const failed = expect(text(answer)).rejects.toThrow("aborted");
    // A busy agent finds the last bytes and the end of the connection together.
    c.agent("n1").pause();
    signal(Number(pid), "SIGUSR2");
    await until(() => existsSync(done));
    c.agent("n1").resume();
    await failed;
  });

  test("is whole if the replica resets the connection after it has ended the answer", async () => {
    await serves();
    const done = c.sandbox.path("hasty");
    const url = `${base}hasty?${new URLSearchParams({ done })}`;
    const [answer] = (await once(get(url, { agent: false }), "response")) as [IncomingMessage];
    const [pid] = await once(answer, "data");
    const rest = text(answer);
    c.agent("n1").pause();
    signal(Number(pid), "SIGUSR2");
    await until(() => existsSync(done));
    c.agent("n1").resume();
    expect(await rest).toBe("the end");
  });

  test.runIf(needs("curl", "apt install curl"))("is one too for a caller that speaks HTTP/1.0", async () => {
    await serves();
    const curl = spawn("curl", ["--silent", "--no-buffer", "--noproxy", "*", "--http1.0", `${base}unending`]);
    signal(Number(await once(curl.stdout, "data")), "SIGKILL");
    const failedToReceive = 56;
    expect(await once(curl, "exit")).toEqual([failedToReceive, null]);
  });
}

describe("an answer that ends with its connection", () => endsOfAnswers(async (c) => (await c.start()).server));

describe.runIf(needsPostgres())("such an answer through a standby", () => {
  const postgres = usePostgres();
  endsOfAnswers(async (c) => {
    await c.start({ servers: 2, lease: "30s", database: await postgres().createDatabase() });
    const leader = await c.leader();
    return c.servers.find((server) => server !== leader)!;
  });
});

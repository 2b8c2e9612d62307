import { once } from "node:events";
import { type ClientRequest, type IncomingMessage, request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../src/model/base/limits.ts";
import { RequestMemory } from "../../src/server/api/user-limits.ts";
import { submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { scriptedAgent, useCluster } from "./support.ts";

const MIB = 2 ** 20;
const waits = { command: ["true"], on: { no: "node" } };

const cluster = useCluster();

function open(method: string, path: string, token: string, headers: object = {}): ClientRequest {
  const options = { method, agent: false, headers: { authorization: `Bearer ${token}`, ...headers } };
  const sent = request(cluster.server.url + path, options).on("error", () => {});
  onTestFinished(() => void sent.destroy());
  return sent;
}

test.each([
  ["large submissions", "POST /v1/jobs", { "content-length": LIMITS.specBytes }],
  ["submissions of unknown length", "POST /v1/jobs", { "transfer-encoding": "chunked" }],
  ["other large requests", "PUT /v1/secrets/s", { "content-length": LIMITS.specBytes, "content-type": "text/plain" }],
])(
  "a flood of %s is refused unread, holds up no other user, and leaves nothing behind",
  async (what, line, headers) => {
    const [method = "", path = ""] = line.split(" ");
    const user = await cluster.addUser(what.replaceAll(" ", "-"));
    const floodAndLeave = async () => {
      const statuses: unknown[] = [];
      const flood = Array.from({ length: 20 }, () => open(method, path, user.token, headers));
      for (const each of flood) each.on("response", ({ statusCode }) => statuses.push(statusCode)).write("{");
      await until(() => statuses.length >= 13);
      await submit(cluster.admin, waits);
      expect(statuses).toEqual(Array(13).fill(503));
      for (const each of flood) each.destroy();
      await submit(user, waits);
    };
    await floodAndLeave();
    await floodAndLeave();
  },
);

test("a flood of small requests is bounded too, and many floods together leave room for a quiet user", () => {
  const memory = new RequestMemory();
  const flood = (user: string) => {
    const releases = [];
    try {
      for (;;) releases.push(memory.admit(user, 0));
    } catch (error) {
      expect(error).toMatchObject({ refusal: { code: "unavailable" } });
      return releases;
    }
  };
  const floods = ["a", "b", "c", "d", "quiet"].map(flood);
  expect(floods.map(({ length }) => length)).toEqual([2048, 2048, 2048, 2048, 1]);
  for (const release of floods.flat()) release();
  expect(flood("a")).toHaveLength(2048);
});

test("a follower that does not read stops its task's output at the node, and not in the server", async () => {
  const agent = await scriptedAgent(cluster, "talker");
  const id = await submit(cluster.admin, { command: ["yes"], on: { node: "talker" } });
  const following = open("GET", `/v1/jobs/${id}/follow?output=true`, cluster.adminToken).end();
  const [follower] = (await once(following, "response")) as [IncomingMessage];
  const { token } = await agent.order("stream", ({ stream }) => stream === "stdout");
  const output = open("POST", `/v1/agent/streams/${token}`, agent.token, {
    ...agent.headers,
    "content-type": "application/octet-stream",
  });
  let sentBytes = 0;
  const talk = () =>
    output.write(Buffer.alloc(MIB), (error) => {
      sentBytes += MIB;
      if (!error && sentBytes < 256 * MIB) talk();
    });
  talk();

  // A server that has answered so many requests and taken no output in between is not going to.
  for (let [seenBytes, quiet] = [0, 0]; quiet < 50; seenBytes = sentBytes) {
    await cluster.admin.me();
    quiet = sentBytes === seenBytes ? quiet + 1 : 0;
  }
  const stalledBytes = sentBytes;
  expect(stalledBytes).toBeLessThan(64 * MIB);
  follower.resume();
  await until(() => sentBytes > stalledBytes);
});

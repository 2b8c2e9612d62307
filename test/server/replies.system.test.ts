import { once } from "node:events";
import { request } from "node:http";
import { expect, test } from "vitest";
import { LIMITS } from "../../src/model/base/limits.ts";
import { MAX_REPLIES } from "../../src/server/api/replies.ts";
import { range, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { expectServed, head, MIB, sendAndHear, sendUnread, waits, watchGrowth } from "./floods.ts";
import { caller, ownCluster } from "./support.ts";

async function twoUsers() {
  const cluster = await ownCluster();
  const [heavy, quiet] = [await cluster.addUser("heavy"), await cluster.addUser("quiet")];
  await expectServed(quiet);
  return { cluster, url: cluster.server.url, heavy, quiet };
}

type User = Awaited<ReturnType<typeof twoUsers>>["heavy"];

async function storeTemplates(user: User): Promise<string> {
  for (const n of range(1, 5)) await user.setTemplate(`t${n}`, String(n).repeat(3 * MIB));
  return "/v1/templates";
}

/** Each makes something large, and gives the path that reads it. */
const LARGE: Record<string, (user: User) => Promise<string>> = {
  templates: storeTemplates,
  "a specification": async (user) => {
    const env = Object.fromEntries(range(1, 30).map((n) => [`V${n}`, "x".repeat(100_000)]));
    return `/v1/jobs/${await submit(user, { ...waits, env })}/spec`;
  },
  "tasks with long items": async (user) => {
    const items = range(1, 2_000).map((n) => String(n).padEnd(10_000, "x"));
    return `/v1/jobs/${await submit(user, { ...waits, items })}/tasks?limit=10000`;
  },
  "tasks that share a long value": async (user) => {
    const each = { long: ["x".repeat(100_000)], n: range(1, 10_000).map(String) };
    return `/v1/jobs/${await submit(user, { ...waits, each })}?tasks=10000`;
  },
};

test.each(Object.keys(LARGE))("many unread replies of %s take little memory, and others are served", async (what) => {
  const { cluster, url, heavy, quiet } = await twoUsers();
  const path = await LARGE[what]!(heavy);
  const growthMib = watchGrowth(cluster.server.pid);
  const flood = range(1, 200).map(() => sendUnread(url, head(`GET ${path}`, heavy.token)));
  // Its own small replies go on too, once the flood has been looked at.
  await expectServed(heavy);
  await expectServed(quiet, 30);
  expect(flood.filter(({ readableLength }) => readableLength > 0).length).toBeGreaterThan(0);
  expect(growthMib()).toBeLessThan(256);
});

test("large replies wait for the user's unread ones, say so meanwhile, and then come whole", async () => {
  const { url, heavy } = await twoUsers();
  const path = await storeTemplates(heavy);
  const unread = range(1, MAX_REPLIES.large).map(() => sendUnread(url, head(`GET ${path}`, heavy.token)));
  await until(() => unread.every(({ readableLength }) => readableLength > 0));
  const waiting = request(url + path, { headers: { authorization: `Bearer ${heavy.token}`, prefer: "processing" } });
  const [interim] = await once(waiting.on("error", () => {}).end(), "information");
  expect(interim.statusCode).toBe(102);
  waiting.destroy();
  const asked = Promise.all(range(1, 6).map(() => heavy.templates()));
  for (const socket of unread) socket.destroy();
  for (const templates of await asked)
    expect(templates.map(({ text }, at) => text === String(at + 1).repeat(3 * MIB))).toEqual(Array(5).fill(true));
});

test("a reply that is not read, and a body that does not come, are ended", async () => {
  const { url, heavy } = await twoUsers();
  const path = await storeTemplates(heavy);
  const unread = range(1, MAX_REPLIES.large).map(() => sendUnread(url, head(`GET ${path}`, heavy.token)));
  const stalled = sendAndHear(url, `${head("POST /v1/jobs", heavy.token, "content-length: 100\r\n")}{`);
  await until(() => unread.every(({ readableLength }) => readableLength > 0));
  // Only the ending of those can make room for this.
  expect(await heavy.templates()).toHaveLength(5);
  await until(() => stalled.socket.destroyed);
});

test("streams are refused beyond a number, and unread ones take little memory", async () => {
  const cluster = await ownCluster();
  const { url } = cluster.server;
  const heavy = Object.assign(cluster.client(), { token: cluster.adminToken });
  // Each of these events quotes its long list of tasks. With another user about, a long rest would follow each.
  const id = await submit(heavy, { ...waits, array: "1-1000000" });
  for (const n of range(1, 8))
    await heavy.cancel(id, {
      tasks: range(0, 30_000)
        .map((at) => 20 * at + 2 * n)
        .join(),
    });
  const quiet = await cluster.addUser("quiet");
  await expectServed(quiet);
  const growthMib = watchGrowth(cluster.server.pid);
  const unread = range(1, 400).map(() => sendUnread(url, head("GET /v1/events/follow?after=0", heavy.token)));
  await until(() => unread.every(({ readableLength }) => readableLength > 0));
  await expectServed(quiet, 30);
  for (const socket of unread) socket.destroy();

  const follow = head(`GET /v1/events/follow?job=${id}`, heavy.token);
  const idle = range(1, MAX_REPLIES.streams + 10).map(() => sendAndHear(url, follow));
  await until(() => idle.every(({ heard }) => heard));
  expect(idle.filter(({ heard }) => heard.includes("streams open; follow fewer")).length).toBeGreaterThanOrEqual(10);
  await expectServed(quiet, 5);
  expect(growthMib()).toBeLessThan(256);
});

test("a flood of heavy reads of the store is slowed, and another user's pass it", async () => {
  const { url, heavy, quiet } = await twoUsers();
  const id = await submit(heavy, { ...waits, array: `1-${LIMITS.tasksPerJob}` });
  const scan = head(`GET /v1/jobs/${id}/tasks?state=failed`, heavy.token);
  const flood = range(1, 1_000).map(() => sendAndHear(url, scan));
  const answered = () => flood.filter(({ heard }) => heard.endsWith("[]")).length;
  await until(answered);
  await expectServed(quiet, 10);
  expect(answered()).toBeLessThan(flood.length / 2);
});

test("submissions that are costly to check wait for each other, and not for another user's", async () => {
  const { cluster, url, heavy, quiet } = await twoUsers();
  const values = range(1, 316).map(String);
  const sweep = { ...waits, each: { a: values, b: values }, output: "out-{a}-{b}" };
  const growthMib = watchGrowth(cluster.server.pid);
  let done = 0;
  const text = JSON.stringify(sweep);
  const flood = range(1, 200).map(() =>
    sendUnread(url, head("POST /v1/jobs", heavy.token, `content-length: ${text.length}\r\n`) + text),
  );
  for (const socket of flood) socket.once("data", () => done++);
  await until(() => done);
  await expectServed(quiet, 5);
  await submit(quiet, sweep);
  expect(done).toBeLessThan(flood.length / 2);
  expect(growthMib()).toBeLessThan(256);
});

test("the costliest specification within the limit is taken, and bodies of very many values are refused", async () => {
  const { cluster, url, heavy, quiet } = await twoUsers();
  const growthMib = watchGrowth(cluster.server.pid);
  const items = range(1, 590_000).map((n) => n.toString(36));
  const id = await submit(heavy, { ...waits, items, output: "out-{}" });
  expect(await heavy.tasks(id, { from: items.length })).toMatchObject([{ item: items.at(-1) }]);
  const shortest = await submit(heavy, { ...waits, items: Array(1_000_000).fill("a") });
  expect(await heavy.tasks(shortest, { from: 1_000_000 })).toMatchObject([{ item: "a" }]);
  const call = caller(url, heavy.token);
  const wrong = Array(2_000_000).fill(1);
  expect([400, 413]).toContain((await call("POST /v1/jobs", { command: wrong })).status);
  expect((await call("POST /v1/jobs/cancel", { jobs: wrong })).message).toMatch(/more than 32768 values/);
  await expectServed(quiet);
  expect(growthMib()).toBeLessThan(256);
});

import { connect } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../src/model/base/limits.ts";
import { jobViewSchema } from "../../src/model/wire/views.ts";
import { range, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { caller, scriptedAgent, useCluster } from "./support.ts";

const cluster = useCluster();
const call: ReturnType<typeof caller> = (...request) => caller(cluster.server.url, cluster.adminToken)(...request);
const command = ["true"];

describe("a bad request is refused with its cause, and changes nothing", () => {
  const deepQueues = `{"root":${'{"name":"q","queues":['.repeat(5000)}${"]}".repeat(5000)}}`;
  const big = "x".repeat(LIMITS.specBytes);
  const window = { name: "r", start: "now", durationMs: 60_000 };
  const repeat = { cron: "0 9 * * *", timeZone: "UTC", until: "2100-01-01T00:00:00Z" };
  const cases: [string, string, unknown, number, RegExp][] = [
    ["an unknown field", "POST /v1/jobs", { command, cpu: 2 }, 400, /^cpu: unknown field/],
    ["a nested field", "POST /v1/jobs", { command, groups: [{ nodes: 0 }] }, 400, /^groups\[0\]\.nodes: /],
    ["an escape in a key", "POST /v1/jobs", { command, "\u001b[2J": 1 }, 400, /^\["\\u001b\[2J"\]: unknown/],
    ["an empty name", "POST /v1/jobs", { command, name: "" }, 400, /^name: must not be empty$/],
    ["a short window", "POST /v1/reservations", { ...window, durationMs: 500 }, 400, /: must be at least 1s$/],
    ["an id of 0", "POST /v1/jobs", { command, after: [0] }, 400, /^after\[0\]: must be more than 0$/],
    ["an unknown job's events", "GET /v1/events?job=999999", undefined, 404, /no job 999999/],
    ["no command", "POST /v1/jobs", {}, 400, /command/],
    ["no body", "POST /v1/jobs", undefined, 400, /expected object/],
    ["no JSON", "POST /v1/jobs", "{", 400, /not JSON/],
    ["too many tasks", "POST /v1/jobs", { command, array: "1-10000001" }, 400, /at most 10000000/],
    ["a large specification", "POST /v1/jobs", { command, env: { A: big } }, 413, /specification .* limit of 4/],
    ["a large body", "POST /v1/users", { name: big }, 413, /limit of 4/],
    ["deep nesting", "PUT /v1/queues", deepQueues, 400, /nested more than 100/],
    ["a bad queue tree", "PUT /v1/queues", { root: { name: "top" } }, 400, /^root\.name: .*named root/],
    ["a bad range", "POST /v1/jobs/cancel", { jobs: [1], tasks: "9-1" }, 400, /runs backwards/],
    ["an unknown id", "POST /v1/jobs/cancel", { jobs: [2 ** 52] }, 404, /no job/],
    ["an unknown name", "GET /v1/jobs/nameless", undefined, 404, /no job named "nameless"/],
    ["a bad query", "GET /v1/jobs?state=runing", undefined, 400, /^state\[0\]: .*"running"/],
    ["an unknown query", "GET /v1/jobs?usr=me", undefined, 400, /^usr: unknown field/],
    ["a bad path", "GET /v1/jobs/%ff", undefined, 400, /not a valid url/],
    ["an unknown route", "GET /v1/job", undefined, 404, /no GET "\/v1\/job"/],
    ["two targets", "POST /v1/reservations", { ...window, nodes: 1, cpus: 1 }, 400, /exactly one/],
    [
      "earliest with repeat",
      "POST /v1/reservations",
      { ...window, nodes: 1, start: "earliest", repeat },
      400,
      /earliest/,
    ],
  ];
  test.each(cases)("%s", async (_, line, body, status, message) => {
    const before = await cluster.admin.events({ limit: 1 });
    expect(await call(line, body)).toMatchObject({ status, message: expect.stringMatching(message) });
    expect(await cluster.admin.events({ limit: 1 })).toEqual(before);
  });
});

test("a repeated key takes effect once, and cannot be used for another request", async () => {
  const post = (name: string) => call("POST /v1/jobs", { command, name }, { "idempotency-key": "once" });
  const replies = await Promise.all([post("once"), post("once"), post("once")]);
  expect(replies.map(({ body }) => body)).toEqual(Array(3).fill(replies[0]!.body));
  expect((await post("twice")).body.error).toBeDefined();
  expect(await cluster.admin.jobs({ name: "once" })).toHaveLength(1);
  expect(await cluster.admin.jobs({ name: "twice" })).toEqual([]);
  await cluster.admin.cancel(replies[0]!.body.job.id);
});

test("a name means your live job, else your latest; a waiting job says why", async () => {
  const name = "ünï/cödé ?#%";
  const [first, second] = [
    await submit(cluster.admin, { command, name }),
    await submit(cluster.admin, { command, name }),
  ];
  await cluster.admin.cancel(second);
  const live = jobViewSchema.parse(await cluster.admin.job(name));
  expect(live).toMatchObject({ id: first, reason: (await cluster.admin.why(first)).reason });
  await cluster.admin.cancel(first);
  expect((await cluster.admin.job(name)).id).toBe(second);
  expect(await cluster.admin.why(name)).toMatchObject({ code: "ended", state: "cancelled" });
  await expect((await cluster.addUser("someone")).job(name)).rejects.toThrow("no job named");
});

test("an item list beyond the limit of a specification is taken, and read back by page", async () => {
  const items = range(1, 5000).map((n) => `${n}`.padEnd(1000, "."));
  const id = await submit(cluster.admin, { command, items, on: { no: "node" } });
  const page = await cluster.admin.tasks(id, { from: 2999, limit: 3 });
  expect(page.map(({ index, item }) => [index, item])).toEqual([2999, 3000, 3001].map((n) => [n, items[n - 1]]));
  expect((await cluster.admin.job(id)).tasks).toHaveLength(1000);
  expect(await cluster.admin.tasks(id, { from: 5001 })).toEqual([]);
});

test("tasks are stopping with their attempts, and suspended with their job", async () => {
  const { admin } = cluster;
  const agent = await scriptedAgent(cluster, "states");
  const id = await submit(admin, { command, array: "10-18:2", on: { node: "states" } });
  await agent.order("start", ({ index }) => index === 12);
  await admin.cancel(id, { tasks: "12,18" });
  await admin.suspend(id);
  const indices = async (query: object) => (await admin.tasks(id, query)).map(({ index }) => index);
  const states = (await admin.tasks(id)).map(({ state }) => state);
  expect(states).toEqual(["running", "stopping", "suspended", "suspended", "cancelled"]);
  expect(await indices({ state: ["stopping"], limit: 1 })).toEqual([12]);
  expect(await indices({ state: ["suspended", "cancelled"], from: 15 })).toEqual([16, 18]);
  expect(await indices({ state: ["pending"] })).toEqual([]);
});

test("a change to a reservation keeps what it leaves out", async () => {
  const { admin } = cluster;
  await scriptedAgent(cluster, "reserved");
  const repeat = { cron: "0 9 * * *", timeZone: "Europe/Berlin", until: "2090-01-05T00:00:00Z" };
  const spec = { name: "daily", start: "2090-01-01T00:00:00Z", durationMs: 60_000, cpus: 1, on: { node: "reserved" } };
  expect(await admin.reserve({ ...spec, repeat })).toMatchObject({ start: "2090-01-01T08:00:00.000Z", windows: 4 });
  const later = await admin.changeReservation("daily", { start: "2090-01-03T00:00:00Z", cpus: 2 });
  expect(later).toMatchObject({ start: "2090-01-03T08:00:00.000Z", windows: 2, resources: { cpus: 2 } });
  expect(await admin.changeReservation("daily", { nodes: 1 })).toMatchObject({ nodes: ["reserved"], resources: null });
  await admin.cancelReservation("daily");
  expect(await admin.reservations()).toEqual([]);
  expect(await admin.reservations({ all: true })).toMatchObject([{ name: "daily", state: "cancelled" }]);
});

test("jobs are selected by a queue's name as it is given to submit", async () => {
  const id = await submit(cluster.admin, { command, queue: "Default", name: "queued", on: { no: "node" } });
  for (const queue of ["Default", "root.default", "ROOT"]) {
    expect(await cluster.admin.jobs({ queue, name: "queued" })).toMatchObject([{ id }]);
  }
  await cluster.admin.cancel(id);
});

test("events are followed from any point, each with a message", async () => {
  const [last] = await cluster.admin.events({ limit: 1 });
  const id = await submit(cluster.admin, { command, on: { no: "node" } });
  const messages = [];
  for await (const event of cluster.admin.followEvents({ after: last!.seq, job: id })) {
    messages.push(event.message);
    if (event.type === "job.submitted") await cluster.admin.cancel(id);
    if (event.type === "job.ended") break;
  }
  expect(messages).toEqual([
    `admin submitted job ${id} to root.default, with 1 task`,
    `admin cancelled job ${id}`,
    `job ${id} ended: cancelled by admin`,
  ]);
});

test("the OpenAPI document describes the bodies, and every reference in it resolves", async () => {
  const { body, text } = await caller(cluster.server.url)("GET /v1/openapi.json");
  expect(body.paths["/v1/jobs"].post.requestBody.content["application/json"].schema.properties).toHaveProperty(
    "command",
  );
  const references = [...text.matchAll(/"\$ref":"([^"]*)"/g)].map(([, reference]) => reference!);
  expect(references.length).toBeGreaterThan(0);
  for (const reference of references) expect(body).toHaveProperty(reference.split("/").slice(1));
});

test.each([
  ["POST /v1/jobs/cancel", 413],
  ["GET /v1/jobs/999", 404],
])("after %s is refused with much of its body unread, the connection serves the next request", async (line, status) => {
  const c = cluster;
  const { hostname, port, host } = new URL(c.server.url);
  const socket = connect(Number(port), hostname);
  onTestFinished(() => void socket.destroy());
  let answers = "";
  socket.on("data", (data) => (answers += data));
  const head = `HTTP/1.1\r\nhost: ${host}\r\nauthorization: Bearer ${c.adminToken}\r\n`;
  socket.write(`${line} ${head}content-length: 8000000\r\n\r\n${" ".repeat(8e6)}GET /v1/jobs ${head}\r\n`);
  await until(() => answers.includes("HTTP/1.1 200"));
  expect(answers).toMatch(new RegExp(`^HTTP/1.1 ${status}`));
});

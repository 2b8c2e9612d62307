import { readdirSync, readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import type { Daemon } from "../support/daemon.ts";
import type { TestServer } from "../support/server.ts";
import { ask, deploy } from "../support/services.ts";
import { needsPostgres, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";

/** More than one caller may have at one replica. */
const FLOOD = 1_500;
/** A standby keeps up to 256 idle connections to its leader. */
const MOST_KEPT = 300;
const MOST_GROWTH_MIB = 256;

const mibOf = ({ pid }: Daemon, field: "VmRSS" | "VmHWM") =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
const descriptorsOf = ({ pid }: Daemon) => readdirSync(`/proc/${pid}/fd`).length;

/** `start` gives the server to ask. */
function oneUsersFlood(start: (c: TestCluster) => Promise<TestServer>) {
  const c = new TestCluster();
  let server: TestServer;
  let tokens: { ann: string; bob: string };
  let idle: { daemon: Daemon; mib: number; descriptors: number }[];
  let sockets: Socket[] = [];
  const status = async (path: string, user: keyof typeof tokens) =>
    (await ask(`${server.url}/${path}`, { headers: { authorization: `Bearer ${tokens[user]}` } })).status;

  beforeAll(async () => {
    server = await start(c);
    await c.addAgent("n1", { server: (await c.leader()).url });
    const [ann, bob] = [await c.addUser("ann"), await c.addUser("bob")];
    tokens = { ann: ann.token, bob: bob.token };
    const probes = [{ url: "/health", untilReady: true }];
    await Promise.all([deploy(ann, "anns", { auth: "users", probes }), deploy(bob, "bobs", { auth: true })]);
    idle = [...c.servers, c.agent("n1")].map((daemon) => ({
      daemon,
      mib: mibOf(daemon, "VmRSS"),
      descriptors: descriptorsOf(daemon),
    }));
  });
  afterEach(() => hangUp());
  afterAll(() => c.destroy());

  function hangUp() {
    for (const socket of sockets) socket.destroy();
    sockets = [];
  }

  /** Ann's requests to her service. Each connection reads only the first piece of its answer, unless `reads`. */
  function flood(line: string, { count = FLOOD, headers = "", reads = false } = {}) {
    const seen = { answered: 0, refused: 0, closed: 0, refusal: "" };
    sockets = Array.from({ length: count }, () => {
      const socket = connect(server.port, "127.0.0.1").on("error", () => {});
      socket.write(`${line} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer ${tokens.ann}\r\n${headers}\r\n`);
      return socket
        .on("close", () => seen.closed++)
        .once("data", (first) => {
          const isRefusal = first.includes("HTTP/1.1 503");
          seen[isRefusal ? "refused" : "answered"]++;
          if (isRefusal) seen.refusal = String(first);
          else if (!reads) socket.pause();
        });
    });
    return seen;
  }

  async function expectOthersServed() {
    for (let round = 0; round < 10; round++)
      expect([await status("services/bobs/", "bob"), await status("v1/jobs", "bob")]).toEqual([200, 200]);
    expect(await status("v1/jobs", "ann")).toBe(200);
  }

  async function expectNothingLeft() {
    hangUp();
    await until(async () => (await status("services/anns/", "ann")) === 200);
    for (const { daemon, mib, descriptors } of idle) {
      await until(() => descriptorsOf(daemon) < descriptors + MOST_KEPT);
      expect(mibOf(daemon, "VmHWM") - mib).toBeLessThan(MOST_GROWTH_MIB);
    }
  }

  test("of requests that are never answered is refused to her alone, even at her own service", async () => {
    const seen = flood("GET /services/anns/hang");
    await until(() => seen.refused >= FLOOD - 1_000);
    expect(seen.refusal).toMatch(/under way for ann/);
    expect([await status("services/anns/", "ann"), await status("services/anns/", "bob")]).toEqual([503, 200]);
    await expectOthersServed();
    await expectNothingLeft();
  });

  test("of endless answers in chunks of one byte, which she does not read, is held within bounds", async () => {
    const seen = flood("GET /services/anns/endless?bytes=1", { count: 40 });
    await until(() => seen.answered === 40);
    await expectOthersServed();
    await expectNothingLeft();
  });

  test.each([true, false])("of endless answers (read: %s) leaves time for others, and none is cut", async (reads) => {
    const seen = flood("GET /services/anns/endless?bytes=65536", { count: 30, reads });
    await until(() => seen.answered === 30);
    await expectOthersServed();
    expect(seen).toMatchObject({ refused: 0, closed: 0 });
    await expectNothingLeft();
  });

  test("of requests that take much memory is refused before there are many", async () => {
    const headers = `x-padding: ${"x".repeat(60_000)}\r\n`;
    const seen = flood("GET /services/anns/hang", { count: 800, headers });
    await until(() => seen.refused > 0 && seen.refused + seen.closed >= 400);
    expect(seen.refusal).toMatch(/wait to be read for ann/);
    await expectOthersServed();
    await expectNothingLeft();
  });
}

describe("one user's flood", () => oneUsersFlood(async (c) => (await c.start()).server));

describe.runIf(needsPostgres())("one user's flood through a standby", () => {
  const postgres = usePostgres();
  oneUsersFlood(async (c) => {
    await c.start({ servers: 2, lease: "60s", database: await postgres().createDatabase() });
    const leader = await c.leader();
    return c.servers.find((server) => server !== leader)!;
  });
});

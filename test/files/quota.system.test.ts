import { randomBytes } from "node:crypto";
import { statfs } from "node:fs/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../src/platform/hash.ts";
import { smallDisk } from "../results/support.ts";
import { head, MIB, sendAndHear } from "../server/floods.ts";
import { ownCluster } from "../server/support.ts";
import { TestCluster } from "../support/cluster.ts";
import { needsRoot } from "../support/needs.ts";
import { needsPostgres, outcome, range, submit, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";

const env = { BERTH_MAX_UPLOADS: "3M" };

/** Gives the status, or the refusal's message. `declared` is the size that the sender announces. */
async function put(url: string, { token }: { token: string }, bytes: Buffer, declared = bytes.length) {
  const options = { method: "PUT", headers: { authorization: `Bearer ${token}` }, body: bytes };
  const response = await fetch(`${url}/v1/uploads/${sha256(bytes)}?bytes=${declared}`, options);
  const body = await response.json();
  return body.error?.code === "over_limit" ? body.error.message : response.status;
}

test("a user's uploads stop at the limit, also after a restart, and another user's do not", async () => {
  const cluster = await ownCluster({ env });
  const { url } = cluster.server;
  const [ann, bob] = [await cluster.addUser("ann"), await cluster.addUser("bob")];
  const first = randomBytes(2 * MIB);
  expect(await put(url, ann, first)).toBe(200);
  await cluster.server.restart();
  expect(await put(url, ann, randomBytes(2 * MIB))).toMatch(/uploads take 2M.*limit of 3M.*--max-uploads/);
  expect(await put(url, ann, randomBytes(2 * MIB), 1)).toMatch(/limit of 3M/);
  expect(await put(url, ann, first)).toBe(200);
  expect(await put(url, ann, randomBytes(MIB))).toBe(200);
  expect(await put(url, ann, randomBytes(1))).toMatch(/limit of 3M/);
  const atOnce = await Promise.all(range(1, 12).map(() => put(url, bob, randomBytes(MIB))));
  expect(atOnce.filter((status) => status === 200)).toHaveLength(3);
});

test("a user's results wait at their limit and say why, others' do not, and all arrive once it is raised", async () => {
  const cluster = await ownCluster({ env: { BERTH_MAX_RESULTS: "3M" }, agents: { n1: { cpus: 4 } } });
  const [ann, bob] = [await cluster.addUser("ann"), await cluster.addUser("bob")];
  const print = { command: ["head", "-c", `${2 * MIB}`, "/dev/urandom"] };
  const leave = {
    command: ["sh", "-c", `head -c ${2 * MIB} /dev/urandom >out`],
    downloads: [{ path: "out", name: "out" }],
  };
  expect(await outcome(ann, await submit(ann, print))).toBe("succeeded");
  await cluster.server.restart();
  const waiting = [await submit(ann, print), await submit(ann, leave)];
  const cause = /wait on n1: the stored results of ann take 2M.*limit of 3M.*--max-results/;
  for (const job of waiting) await until(async () => cause.test((await ann.why(job)).reason));
  expect(await outcome(bob, await submit(bob, leave))).toBe("succeeded");
  expect(await put(cluster.server.url, ann, randomBytes(2 * MIB))).toBe(200);

  cluster.server.options.env = { BERTH_MAX_RESULTS: "7M" };
  await cluster.server.restart();
  for (const job of waiting) expect(await outcome(ann, job)).toBe("succeeded");
});

test.runIf(needsRoot("mounting a small disk"))(
  "by default one user's results leave a third of the disk to the others",
  async () => {
    const cluster = new TestCluster();
    onTestFinished(() => cluster.destroy());
    await cluster.start({ blobs: smallDisk(cluster, "blobs", "32m").path, agents: { n1: { cpus: 4 } } });
    const [ann, bob] = [await cluster.addUser("ann"), await cluster.addUser("bob")];
    const print = { command: ["head", "-c", `${8 * MIB}`, "/dev/urandom"] };
    for (const _ of range(1, 2)) expect(await outcome(ann, await submit(ann, print))).toBe("succeeded");
    const third = await submit(ann, print);
    await until(async () => (await ann.why(third)).reason.includes("one user's share of the server's disk"));
    expect(await outcome(bob, await submit(bob, print))).toBe("succeeded");
  },
);

test("an upload that is announced and never sent cannot claim the whole disk", async () => {
  const cluster = await ownCluster();
  const { url } = cluster.server;
  const [ann, bob] = [await cluster.addUser("ann"), await cluster.addUser("bob")];
  const { bavail, bsize } = await statfs(cluster.server.dataDir);
  const line = `PUT /v1/uploads/${"0".repeat(64)}`;
  const claim = head(line, ann.token, `content-length: ${Math.floor(bavail * bsize * 0.4)}\r\n`);
  const claims = [sendAndHear(url, claim), sendAndHear(url, claim)];
  await until(() => claims.some(({ heard }) => heard.includes("would pass the limit")));
  expect(await put(url, bob, randomBytes(MIB))).toBe(200);
});

describe.runIf(needsPostgres())("on PostgreSQL", () => {
  const postgres = usePostgres();

  test("the limit holds through a standby, and when that takes over", async () => {
    const cluster = await ownCluster({ env, servers: 2, lease: "5s", database: await postgres().createDatabase() });
    const leader = await cluster.leader();
    const standby = cluster.servers.find((server) => server !== leader)!;
    const ann = await cluster.addUser("ann");
    expect(await put(leader.url, ann, randomBytes(2 * MIB))).toBe(200);
    expect(await put(standby.url, ann, randomBytes(2 * MIB))).toMatch(/limit of 3M/);
    await leader.kill();
    await cluster.leader([standby]);
    expect(await put(standby.url, ann, randomBytes(2 * MIB))).toMatch(/limit of 3M/);
    expect(await put(standby.url, ann, randomBytes(MIB))).toBe(200);
  });
});

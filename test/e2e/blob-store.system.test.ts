import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect } from "vitest";
import { sha256 } from "../../src/platform/hash.ts";
import { lossesIn } from "../../src/platform/streams/backup-frames.ts";
import { openBlobs } from "../../src/store/blobs/open.ts";
import { needs, needsRoot } from "../support/needs.ts";
import { freePort } from "../support/ports.ts";
import { INSTALL_SEAWEEDFS, RENEWED_KEYS, type S3Server, startS3 } from "../support/s3.ts";
import { startS3Proxy } from "../support/s3-proxy.ts";
import { expectClearError, outcome, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

const MIB = 2 ** 20;

async function health(c) {
  const response = await fetch(`${c.server.url}/healthz`);
  expect(response.status).toBe(200);
  return await response.json();
}

async function metrics(c) {
  const token = readFileSync(join(c.server.dataDir, "metrics.token"), "utf8").trim();
  return await (await fetch(`${c.server.url}/metrics`, { headers: { authorization: `Bearer ${token}` } })).text();
}

const logged = (c, text) => c.server.log().split(text).length - 1;
const pathOf = (c, hash) => join(c.server.dataDir, "blobs", hash.slice(0, 2), hash);
const zeroBlock = (path) => writeFileSync(path, readFileSync(path).fill(0, 8192, 12_288));

function putUpload(c, body) {
  const headers = { authorization: `Bearer ${c.adminToken}` };
  return fetch(`${c.server.url}/v1/uploads/${sha256(body)}`, { method: "PUT", headers, body });
}

async function leave(c, bytes) {
  const command = ["sh", "-c", `head -c ${bytes} /dev/urandom >out`];
  const job = await submit(c.admin, { command, downloads: [{ path: "out" }] });
  expect(await outcome(c.admin, job)).toBe("succeeded");
  const { blob } = (await c.admin.files(job))[0].files.out;
  return { job, blob, path: pathOf(c, blob) };
}

describe("damage", () => {
  story("a download names it, in a small blob and in a large one", { agents: { n1: {} } }, async (c) => {
    for (const bytes of [100_000, 12 * MIB]) {
      const { job, blob, path } = await leave(c, bytes);
      zeroBlock(path);
      const to = c.sandbox.path(`to-${job}`);
      const [files] = await c.admin.files(job);
      await expect(c.admin.download(job, files, "out", { to })).rejects.toThrow(`${blob} is damaged`);
      expect(existsSync(join(to, "out"))).toBe(false);
    }
    expect(await metrics(c)).toContain("berth_blobs_damaged_total 2\n");
    expect(logged(c, "a blob is damaged")).toBe(2);
    expect(await health(c)).toEqual({ role: "leader" });
  });

  story("a task whose upload is damaged fails, and says so", { agents: { n1: {} } }, async (c) => {
    const upload = await c.admin.upload(c.sandbox.write("input", randomBytes(12 * MIB)));
    truncateSync(pathOf(c, upload.blob), 10 * MIB);
    const job = await submit(c.admin, { command: ["true"], uploads: [{ ...upload, path: "input" }] });
    expect(await outcome(c.admin, job)).toBe("failed");
    expect(JSON.stringify(await c.admin.job(job, { tasks: 1 }))).toContain(`${upload.blob} is damaged`);
  });

  story("a backup names it, saves the rest, and keeps the good backup", { agents: { n1: {} } }, async (c) => {
    const [zeroed, shortened, missing, whole] = await Promise.all([6 * MIB, 9000, 9000, 9000].map((n) => leave(c, n)));
    const file = c.sandbox.path("nightly");
    expect(await c.berth("backup", file)).toMatchObject({ code: 0 });
    const good = sha256(readFileSync(file));
    zeroBlock(zeroed.path);
    truncateSync(shortened.path, 1000);
    rmSync(missing.path);

    for (const _night of [1, 2]) {
      const backup = await c.berth("backup", file);
      expectClearError(backup, 1, /lacks 3 blobs/);
      for (const { job, blob } of [zeroed, shortened])
        expect(backup.stderr).toMatch(RegExp(`job ${job}: .*${blob} is damaged`));
      expect(backup.stderr).toContain(`job ${missing.job}: the blob ${missing.blob} is missing`);
      const kept = readdirSync(c.sandbox.dir).filter((name) => name.startsWith("nightly."));
      expect(kept.map((name) => sha256(readFileSync(c.sandbox.path(name))))).toEqual([good]);
      expect(backup.stderr).toContain(kept[0]);
    }

    await expect(buffer(await c.admin.backup())).rejects.toMatchObject({
      name: "IncompleteError",
      message: expect.stringContaining(`job ${missing.job}: the blob ${missing.blob} is missing`),
    });
    const told: string[] = [];
    const rest = await buffer(await c.admin.backup({ onLosses: (all) => told.push(...all.map(({ blob }) => blob)) }));
    expect(told.sort()).toEqual([zeroed, shortened, missing].map(({ blob }) => blob).sort());
    expect(await lossesIn(c.sandbox.write("from-sdk", rest))).toHaveLength(3);

    const dataDir = c.sandbox.path("restored");
    const restore = await c.berth("restore", file, "--data-dir", dataDir, "--json");
    expect(restore.code).toBe(1);
    expect(JSON.parse(restore.stdout)).toMatchObject({ jobs: 4, blobs: 1, missingBlobs: 3 });
    expect(await (await openBlobs(join(dataDir, "blobs"))).stat(whole.blob)).toBeDefined();
  });
});

describe.runIf(needsRoot("to mount a small disk"))("a disk that fills", () => {
  function mountDisk(c, size) {
    const disk = c.sandbox.path("disk");
    mkdirSync(disk);
    execFileSync("mount", ["-t", "tmpfs", "-o", `size=${size}`, "tmpfs", disk]);
    c.defer(() => execFileSync("umount", ["--lazy", disk]));
    return disk;
  }

  story("is named while it is full, and recovers with nobody's help", { servers: 0 }, async (c) => {
    const disk = mountDisk(c, "4m");
    await c.start({ blobs: join(disk, "blobs") });
    expect(() => writeFileSync(join(disk, "ballast"), Buffer.alloc(8 * MIB))).toThrow("ENOSPC");
    for (const _try of [1, 2, 3]) {
      const response = await putUpload(c, randomBytes(1000));
      expect([response.status, await response.text()]).toEqual([507, expect.stringContaining("is full")]);
    }
    expect((await health(c)).blobs).toEqual({ cause: "full", reason: expect.stringContaining(disk) });
    expect(await metrics(c)).toContain('berth_blob_store_failing{cause="full"} 1');

    rmSync(join(disk, "ballast"));
    await until(async () => !(await health(c)).blobs);
    expect(await metrics(c)).toContain('berth_blob_store_failing{cause="full"} 0');
    expect([logged(c, "the blob store is failing"), logged(c, "the blob store works again")]).toEqual([1, 1]);
  });

  story("takes what fits beside the puts under way, and keeps a reserve", {}, async (c) => {
    const blobs = await openBlobs(mountDisk(c, "10m"));
    const full = { kind: "full" };
    const unread = { [Symbol.iterator]: () => expect.unreachable("a blob that cannot fit was read") };
    await expect(blobs.put(sha256("a"), unread, 9.9 * MIB)).rejects.toMatchObject(full);

    const [data, slow] = [randomBytes(6 * MIB), new PassThrough()];
    const underWay = blobs.put(sha256(data), slow, data.length);
    await until(() => readdirSync(c.sandbox.path("disk", "incoming")).length > 0);
    await expect(blobs.put(sha256("a"), unread, 4 * MIB)).rejects.toMatchObject(full);
    slow.end(data);
    await underWay;

    // The same blob again needs no room, but its bytes are still checked.
    expect(await blobs.put(sha256(data), [data], data.length)).toBe(data.length);
    await expect(blobs.put(sha256(data), [Buffer.from("other")], data.length)).rejects.toThrow("do not have the hash");
    const rest = randomBytes(3 * MIB);
    expect(await blobs.put(sha256(rest), [rest], rest.length)).toBe(rest.length);
  });
});

describe.runIf(needs("weed", INSTALL_SEAWEEDFS))("an S3 that refuses", () => {
  let s3: S3Server;
  beforeAll(async () => {
    s3 = await startS3();
  });
  afterAll(() => s3?.stop());

  async function proxyFor(c) {
    const proxy = await startS3Proxy(s3);
    c.defer(() => proxy.close());
    return proxy;
  }

  const SOURCES = {
    "a credentials file": (c, { accessKey, secretKey }) =>
      c.sandbox.write(
        "home/.aws/credentials",
        `[default]\naws_access_key_id=${accessKey}\naws_secret_access_key=${secretKey}\n`,
      ),
    "a credential_process": (c, { accessKey, secretKey }) => {
      const keys = c.sandbox.write(
        "keys",
        JSON.stringify({ Version: 1, AccessKeyId: accessKey, SecretAccessKey: secretKey }),
      );
      c.sandbox.write("home/.aws/config", `[default]\ncredential_process=cat ${keys}\n`);
    },
  };

  for (const [source, provide] of Object.entries(SOURCES)) {
    story(`expired keys are named, and new ones are taken from ${source}`, { servers: 0 }, async (c) => {
      const proxy = await proxyFor(c);
      const { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey, ...env } = proxy.env;
      provide(c, { accessKey, secretKey });
      await c.start({ blobs: `${s3.bucket}/renewal`, env });
      expect((await putUpload(c, Buffer.from("before"))).status).toBe(200);

      proxy.expire(accessKey);
      for (const bytes of [10, 20 * MIB])
        expect(await (await putUpload(c, randomBytes(bytes))).text()).toContain("ExpiredToken");
      const { blobs } = await health(c);
      expect(blobs).toEqual({ cause: "refused", reason: expect.stringContaining("ExpiredToken") });
      expect(blobs.reason + c.server.log()).not.toContain(accessKey);
      expect(await metrics(c)).toContain('berth_blob_store_failing{cause="refused"} 1');

      provide(c, RENEWED_KEYS);
      await until(async () => !(await health(c)).blobs);
      expect((await putUpload(c, Buffer.from("after"))).status).toBe(200);
      expect([logged(c, "the blob store is failing"), logged(c, "the blob store works again")]).toEqual([1, 1]);
      for (const line of c.server.log().trim().split("\n")) expect(JSON.parse(line)).toHaveProperty("msg");
    });
  }

  story("it keeps a new cluster from starting, but not one that exists", { servers: 0 }, async (c) => {
    const proxy = await proxyFor(c);
    const blobs = `${s3.bucket}/start`;
    const listen = `127.0.0.1:${await freePort()}`;
    const start = (env) =>
      c.sandbox.run(["server", "--data-dir", c.sandbox.path("new"), "--blobs", blobs, "--listen", listen], { env });
    proxy.expire();
    expectClearError(await start(proxy.env), 1, /ExpiredToken/);
    expectClearError(await start({ AWS_ENDPOINT_URL: proxy.env.AWS_ENDPOINT_URL }), 1, /set AWS_ACCESS_KEY_ID/);

    proxy.mend();
    await c.start({ blobs, env: proxy.env, agents: { n1: {} } });
    await c.server.kill();
    proxy.expire();
    await c.server.start();
    expect(await until(async () => (await health(c)).blobs)).toMatchObject({ cause: "refused" });
    expect(await outcome(c.admin, await submit(c.admin, { command: ["true"] }))).toBe("succeeded");
    proxy.mend();
    await until(async () => !(await health(c)).blobs);
  });
});

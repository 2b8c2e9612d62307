import { randomBytes, randomUUID } from "node:crypto";
import { readdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { sha256 } from "../../src/platform/hash.ts";
import { BlobMismatch } from "../../src/store/blobs/blobs.ts";
import { collectBlobs } from "../../src/store/blobs/collect.ts";
import { openBlobs } from "../../src/store/blobs/open.ts";
import { needs } from "../support/needs.ts";
import { freePort } from "../support/ports.ts";
import { INSTALL_SEAWEEDFS, startS3 } from "../support/s3.ts";
import { until } from "../support/until.ts";
import { collect, tempDir } from "./harness.ts";
import { times } from "./records.ts";

async function put(blobs, data) {
  await blobs.put(sha256(data), [Buffer.from(data)]);
  return sha256(data);
}

const listed = async (blobs) => (await collect(blobs.list())).map((blob) => blob.hash).sort();

function contract(openEmpty) {
  test("a blob is streamed in and out, listed and removed", async () => {
    const blobs = await openEmpty();
    const chunks = times(100, () => randomBytes(100_000));
    const hash = sha256(Buffer.concat(chunks));
    expect(await blobs.put(hash, chunks)).toBe(10_000_000);
    expect(sha256(await buffer(await blobs.read(hash)))).toBe(hash);
    expect(await collect(blobs.list())).toMatchObject([{ hash, bytes: 10_000_000 }]);
    expect(await blobs.stat(hash)).toMatchObject({ hash, bytes: 10_000_000 });
    await blobs.remove(hash);
    await blobs.remove(hash);
    expect([await blobs.read(hash), await blobs.stat(hash), await listed(blobs)]).toEqual([undefined, undefined, []]);
  });

  test("a range is cut to what there is", async () => {
    const blobs = await openEmpty();
    const hash = await put(blobs, "0123456789");
    const table = [
      [{ start: 2, end: 5 }, "234"],
      [{ start: 7 }, "789"],
      [{ start: 7, end: 99 }, "789"],
      [{ start: 3, end: 3 }, ""],
      [{ start: 10 }, ""],
      [{ start: 50, end: 60 }, ""],
    ];
    for (const [range, expected] of table) expect(await text(await blobs.read(hash, range))).toBe(expected);
    expect(await text(await blobs.read(await put(blobs, "")))).toBe("");
  });

  test("wrong bytes, a broken upload and a name that is no hash leave nothing and harm nothing", async () => {
    const blobs = await openEmpty();
    const hash = await put(blobs, "right");
    await expect(blobs.put(hash, [Buffer.from("wrong")])).rejects.toThrow(BlobMismatch);
    async function* breaksOff() {
      yield Buffer.from("half");
      throw new Error("broke off");
    }
    await expect(blobs.put(sha256("half"), breaksOff())).rejects.toThrow("broke off");
    for (const method of ["put", "read", "stat", "remove"]) {
      await expect(blobs[method](`../${hash}`)).rejects.toThrow("must be a SHA-256 hash");
    }
    expect(await listed(blobs)).toEqual([hash]);
    expect(await text(await blobs.read(hash))).toBe("right");
  });

  test("collecting spares what is referred to, young, or put again meanwhile", async () => {
    const blobs = await openEmpty();
    const [used, again, unused] = await Promise.all(["used", "again", "unused"].map((data) => put(blobs, data)));
    const store = { unreferencedBlobs: async (hashes) => hashes.filter((hash) => hash !== used) };
    expect(await collectBlobs(store, blobs, 3_600_000)).toBe(0);

    // S3 counts in whole seconds.
    await until(async () => (await collect(blobs.list())).every((blob) => blob.ageMs >= 4000));
    const racing = {
      async unreferencedBlobs(hashes) {
        if (!hashes.includes(again)) return store.unreferencedBlobs(hashes);
        await put(blobs, "again");
        return [again, ...(hashes.includes(unused) ? [unused] : [])];
      },
    };
    expect(await collectBlobs(racing, blobs, 3000)).toBe(1);
    expect(await listed(blobs)).toEqual([used, again].sort());
  });
}

describe("in a directory", () => {
  contract(() => openBlobs(join(tempDir(), "blobs")));

  test("files are private, and drafts that a crash left are cleared in time", async () => {
    const root = join(tempDir(), "blobs");
    const blobs = await openBlobs(root);
    const hash = await put(blobs, "x");
    const paths = [root, join(root, hash.slice(0, 2)), join(root, hash.slice(0, 2), hash)];
    expect(paths.map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o700, 0o600]);
    for (const name of ["old", "new"]) writeFileSync(join(root, "incoming", name), "");
    utimesSync(join(root, "incoming", "old"), 0, 0);
    expect(await listed(blobs)).toEqual([hash]);
    expect(readdirSync(join(root, "incoming"))).toEqual(["new"]);
  });
});

describe.runIf(needs("weed", INSTALL_SEAWEEDFS))("in S3", () => {
  let s3: Awaited<ReturnType<typeof startS3>>;
  beforeAll(async () => {
    s3 = await startS3();
  });
  afterAll(() => s3?.stop());
  const openEmpty = () => openBlobs(`${s3.bucket}/a b&(é)/${randomUUID()}/`, s3.env);

  contract(openEmpty);

  test("a listing goes on past its first thousand", async () => {
    const blobs = await openEmpty();
    const hashes = [];
    for (let round = 0; round < 21; round++)
      hashes.push(...(await Promise.all(times(50, (n) => put(blobs, `${round} ${n}`)))));
    expect(await listed(blobs)).toEqual(hashes.sort());
  });

  test("what is wrong with the settings is said at the start", async () => {
    const closed = `http://127.0.0.1:${await freePort()}`;
    const table = [
      [s3.bucket, { AWS_SECRET_ACCESS_KEY: "wrong" }, "answered 403"],
      [s3.bucket, { AWS_ACCESS_KEY_ID: "" }, "set AWS_ACCESS_KEY_ID"],
      [s3.bucket, { AWS_ENDPOINT_URL: closed }, "is unavailable: connect ECONNREFUSED"],
      [s3.bucket, { AWS_ENDPOINT_URL: "127.0.0.1" }, "AWS_ENDPOINT_URL must be a URL"],
      ["s3://missing", {}, "answered 404"],
      ["s3://", {}, "must be like s3://BUCKET/PREFIX"],
      ["gs://bucket", {}, "give a directory or s3://"],
    ];
    for (const [location, env, message] of table) {
      await expect(openBlobs(location, { ...s3.env, ...env })).rejects.toThrow(message);
    }
  });
});

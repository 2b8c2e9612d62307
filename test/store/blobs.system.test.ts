import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { ListMultipartUploadsCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../src/platform/hash.ts";
import { BlobDamaged, BlobMismatch } from "../../src/store/blobs/blobs.ts";
import { collectBlobs } from "../../src/store/blobs/collect.ts";
import { openBlobs } from "../../src/store/blobs/open.ts";
import { openS3Blobs } from "../../src/store/blobs/s3.ts";
import { Bucket } from "../../src/store/blobs/s3-client.ts";
import { needs } from "../support/needs.ts";
import { freePort } from "../support/ports.ts";
import { INSTALL_SEAWEEDFS, startS3 } from "../support/s3.ts";
import { answerAsS3, startS3Proxy } from "../support/s3-proxy.ts";
import { until, untilInstant } from "../support/until.ts";
import { collect, tempDir } from "./harness.ts";
import { times } from "./records.ts";

async function put(blobs, data) {
  await blobs.put(sha256(data), [Buffer.from(data)]);
  return sha256(data);
}

const listed = async (blobs) => (await collect(blobs.list())).map((blob) => blob.hash).sort();

const MIB = 2 ** 20;

/** What the stream gave before it ended, and how it ended. */
async function drain(stream) {
  const pieces = [];
  try {
    for await (const piece of stream) pieces.push(piece);
    return { bytes: Buffer.concat(pieces) };
  } catch (error) {
    return { bytes: Buffer.concat(pieces), error };
  }
}

/** `overwrite` changes what is stored under a hash, behind the store's back. */
function contract(openEmpty, overwrite) {
  test.each([100_000, 9 * MIB])("damage to a blob of %d bytes fails each read, until it is put again", async (size) => {
    const blobs = await openEmpty();
    const data = randomBytes(size);
    const hash = await put(blobs, data);
    const zeroed = Buffer.from(data).fill(0, 8192, 12_288);
    for (const damaged of [zeroed, data.subarray(0, -1), Buffer.alloc(0), Buffer.concat([data, Buffer.from("!")])]) {
      await overwrite(hash, damaged);
      for (const start of [0, size - 10, size + 10]) {
        const { bytes, error } = await drain(await blobs.read(hash, start));
        expect(error).toBeInstanceOf(BlobDamaged);
        expect(error.message).toMatch(new RegExp(`/${hash} is damaged`));
        expect(bytes.length).toBeLessThanOrEqual(Math.max(0, size - start - 3 * MIB));
      }
    }
    await put(blobs, data);
    expect(sha256(await buffer(await blobs.read(hash)))).toBe(hash);
  });

  test("each cluster's mark is listed, and is no blob", async () => {
    const blobs = await openEmpty();
    await blobs.mark("a");
    expect((await blobs.mark("b")).map(({ name }) => name).sort()).toEqual(["a", "b"]);
    expect(await listed(blobs)).toEqual([]);
  });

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

  test("a read from an offset gives what there is", async () => {
    const blobs = await openEmpty();
    const hash = await put(blobs, "0123456789");
    const rests = await Promise.all([0, 7, 10, 50].map(async (start) => text(await blobs.read(hash, start))));
    expect(rests).toEqual(["0123456789", "789", "", ""]);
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
  let root: string;
  const openEmpty = () => {
    root = join(tempDir(), "blobs");
    return openBlobs(root);
  };
  const pathOf = (hash) => join(root, hash.slice(0, 2), hash);
  contract(openEmpty, (hash, bytes) => writeFileSync(pathOf(hash), bytes));

  test("zeros take no room, wherever they are", async () => {
    const blobs = await openEmpty();
    const pieces = [Buffer.alloc(MIB), Buffer.alloc(MIB).fill(1, MIB - 1), Buffer.alloc(MIB), Buffer.alloc(MIB)];
    const hash = sha256(Buffer.concat(pieces));
    await blobs.put(hash, pieces);
    expect(sha256(readFileSync(pathOf(hash)))).toBe(hash);
    expect(statSync(pathOf(hash)).blocks * 512).toBeLessThan(2 * MIB);
  });

  test("files are private, and drafts that a crash left are cleared in time", async () => {
    const blobs = await openEmpty();
    const hash = await put(blobs, "x");
    const paths = [root, join(root, hash.slice(0, 2)), join(root, hash.slice(0, 2), hash)];
    expect(paths.map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o700, 0o600]);
    for (const name of ["old", "new"]) writeFileSync(join(root, "incoming", name), "");
    utimesSync(join(root, "incoming", "old"), 0, 0);
    await blobs.removeTempFiles(3_600_000);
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
  let prefix: string;
  const openEmpty = async (env = s3.env, silenceMs = undefined) => {
    prefix = `a b&(é)/${randomUUID()}/`;
    return openS3Blobs(`${s3.bucket}/${prefix}`, env, silenceMs);
  };
  const send = (Command, input) =>
    new Bucket("berth", s3.env, 30_000).call(({ requests }) =>
      requests.send(new Command({ Bucket: "berth", ...input })),
    );
  const unfinished = async () => (await send(ListMultipartUploadsCommand, { Prefix: prefix })).Uploads ?? [];
  const openBehindProxy = async (silenceMs = undefined) => {
    const proxy = await startS3Proxy(s3);
    onTestFinished(() => proxy.close());
    return { proxy, blobs: await openEmpty(proxy.env, silenceMs) };
  };
  const LARGE = randomBytes(20 * MIB);

  contract(openEmpty, (hash, Body) => send(PutObjectCommand, { Key: prefix + hash, Body }));

  test("a multipart upload is completed only if its hash is right, and is aborted otherwise", async () => {
    const blobs = await openEmpty();
    for (const bytes of [undefined, LARGE.length, 16 * MIB])
      await expect(blobs.put(sha256("other"), [LARGE], bytes)).rejects.toThrow(BlobMismatch);
    expect([await listed(blobs), await unfinished()]).toEqual([[], []]);
    for (const data of [LARGE, LARGE.subarray(0, 16 * MIB), LARGE.subarray(0, 8 * MIB)]) {
      expect(await blobs.put(sha256(data), [data], data.length)).toBe(data.length);
      expect(sha256(await buffer(await blobs.read(sha256(data))))).toBe(sha256(data));
    }
  });

  test("a part that fails once is sent again, with no checksum that another provider may lack", async () => {
    const { proxy, blobs } = await openBehindProxy();
    const headers = new Set<string>();
    let failures = 0;
    proxy.intercept((request, response) => {
      for (const name of Object.keys(request.headers)) headers.add(name);
      if (!request.url.includes("partNumber=2") || failures++ > 0) return false;
      answerAsS3(response, 503, "SlowDown", "Later.");
      return true;
    });
    await blobs.put(sha256(LARGE), [LARGE], LARGE.length);
    expect(sha256(await buffer(await blobs.read(sha256(LARGE))))).toBe(sha256(LARGE));
    expect(failures).toBe(2);
    expect([...headers].filter((name) => /checksum|trailer/.test(name))).toEqual([]);
  });

  test("an upload that could not be aborted is swept once it is idle", async () => {
    const { proxy, blobs } = await openBehindProxy();
    proxy.intercept((request, response) => {
      if (request.method !== "DELETE" && !request.url.includes("partNumber=3")) return false;
      answerAsS3(response, 403, "AccessDenied", "Not for arn:aws:iam::1:user/ann");
      return true;
    });
    await expect(blobs.put(sha256(LARGE), [LARGE])).rejects.toThrow("answered 403 (AccessDenied): Not for [hidden]");
    proxy.mend();
    await blobs.removeTempFiles(3_600_000);
    expect(await unfinished()).toHaveLength(1);
    await blobs.removeTempFiles(0);
    expect(await unfinished()).toEqual([]);
  });

  test("an S3 that stalls fails each call, before its answer or in the middle of it", async () => {
    const { proxy, blobs } = await openBehindProxy(200);
    const hash = sha256("x");
    proxy.stall();
    const calls = [put(blobs, "x"), put(blobs, LARGE), blobs.read(hash), blobs.stat(hash), blobs.check(0)];
    for (const { reason } of await Promise.allSettled(calls)) expect(reason).toMatchObject({ kind: "unavailable" });
    proxy.intercept((request, response) => {
      response.writeHead(200, { "content-length": 100 }).write(request.headers.range ? "" : "half");
      return true;
    });
    await expect(blobs.read(hash).then(buffer)).rejects.toMatchObject({ kind: "unavailable" });
    await expect(blobs.check(0)).rejects.toMatchObject({ kind: "unavailable" });
  });

  test("a reader that pauses is not cut off, and goes on where it was if S3 hangs up", async () => {
    const { proxy, blobs } = await openBehindProxy(2000);
    const data = randomBytes(48 * MIB);
    const hash = await put(await openBlobs(`${s3.bucket}/${prefix}`, s3.env), data);
    const ranges = [];
    proxy.intercept(({ headers }) => void ranges.push(headers.range));
    const stream = await blobs.read(hash);
    await once(stream, "readable");
    // The pause is the subject of the test: it outlasts the silence that S3 is allowed.
    await untilInstant(Date.now() + 3000);
    expect(stream.destroyed).toBe(false);
    proxy.cut();
    expect(sha256(await buffer(stream))).toBe(hash);
    expect(ranges).toEqual([undefined, expect.stringMatching(/^bytes=\d+-$/)]);
  });

  test("senders that stall, with all the memory for large blobs, hold up no small one", async () => {
    const blobs = await openEmpty();
    const silent = new PassThrough();
    const stalled = blobs.put(sha256("a"), silent, 5 * 2 ** 40);
    const waiting = blobs.put(sha256(LARGE), [LARGE], LARGE.length);
    expect(await blobs.put(sha256("x"), [Buffer.from("x")], 1)).toBe(1);
    expect(await unfinished()).toEqual([]);
    silent.end();
    await expect(stalled).rejects.toThrow(BlobMismatch);
    expect(await waiting).toBe(LARGE.length);
  });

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
      [s3.bucket, { AWS_ENDPOINT_URL: closed }, "is unavailable: connect ECONNREFUSED"],
      [s3.bucket, { AWS_ENDPOINT_URL: "127.0.0.1" }, "AWS_ENDPOINT_URL must be a URL"],
      ["s3://missing", {}, "answered 404"],
      ["s3://", {}, "must be like s3://BUCKET/PREFIX"],
      ["gs://bucket", {}, "give a directory or s3://"],
    ];
    for (const [location, env, message] of table) {
      await expect(openBlobs(location, { ...s3.env, ...env }).then((blobs) => blobs.check(0))).rejects.toThrow(message);
    }
  });
});

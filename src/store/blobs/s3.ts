import { Readable } from "node:stream";
import {
  AbortMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  ListPartsCommand,
  type MultipartUpload,
  PutObjectCommand,
} from "@aws-sdk/client-s3";
import type { Hash } from "../../model/base/ids.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { Blobs, ByteSource, ListedBlob, Mark } from "./blobs.ts";
import { checkedOnArrival, checkHash, isHash, verified } from "./checked.ts";
import { within } from "./deadline.ts";
import { Bucket, ifMissingObject } from "./s3-client.ts";
import { S3Upload } from "./s3-upload.ts";

const MARKS = "clusters/";
const IDLE_TIMEOUT_MS = 30_000;

/** The SDK's tries have a timeout each, but none covers the text of a refusal that stops halfway. */
const TIMEOUTS_PER_ANSWER = 4;

function stalled(): Error {
  return new Error("the answer stalled");
}

function get(bucket: Bucket, key: string, start: number): Promise<Readable> {
  const input = { Bucket: bucket.name, Key: key, ...(start > 0 && { Range: `bytes=${start}-` }) };
  return bucket.call(async ({ downloads }) => {
    const answer = downloads.send(new GetObjectCommand(input));
    const { Body } = await within(TIMEOUTS_PER_ANSWER * bucket.idleTimeoutMs, answer, stalled);
    // An error that comes before it is read is thrown by the read.
    return (Body as Readable).on("error", () => {});
  });
}

/**
 * An object's bytes, or undefined if there is none. Silence counts only while the reader waits. S3 hangs up on a reader
 * that pauses, so a connection that breaks after it has brought something is followed by another.
 */
async function download(bucket: Bucket, key: string): Promise<Readable | undefined> {
  const first = await get(bucket, key, 0).catch(ifMissingObject);
  if (!first) return undefined;
  let body = first;
  async function* pieces(): AsyncGenerator<Buffer> {
    for (let offset = 0, start = 0; ; start = offset, body = await get(bucket, key, start)) {
      const arriving = body[Symbol.asyncIterator]();
      try {
        for (;;) {
          const next = await within(bucket.idleTimeoutMs, arriving.next(), stalled);
          if (next.done) return;
          offset += next.value.length;
          yield next.value;
        }
      } catch (error) {
        body.destroy();
        if (offset === start || stream.destroyed) throw error;
      }
    }
  }
  const stream = Readable.from(pieces(), { objectMode: false });
  return stream.on("close", () => body.destroy());
}

/** Each blob is the object PREFIX/HASH. */
class S3Blobs implements Blobs {
  constructor(
    private readonly bucket: Bucket,
    private readonly prefix: string,
  ) {}

  async put(hash: Hash, source: ByteSource, bytes?: number): Promise<number> {
    return await new S3Upload(this.bucket, this.keyOf(hash)).send(checkedOnArrival(source, hash), bytes);
  }

  async read(hash: Hash, start?: number): Promise<Readable | undefined> {
    const key = this.keyOf(hash);
    const stored = await download(this.bucket, key);
    const explain = (error: Error): Error => this.bucket.failure(error);
    return stored && verified(stored, { hash, place: this.placeOf(key), explain }, start);
  }

  async stat(hash: Hash): Promise<ListedBlob | undefined> {
    const command = new HeadObjectCommand({ Bucket: this.bucket.name, Key: this.keyOf(hash) });
    const head = await this.bucket.call(({ requests }) => requests.send(command)).catch(ifMissingObject);
    return head && { hash, bytes: head.ContentLength ?? 0, ageMs: this.bucket.ageMs(head.LastModified) };
  }

  async *list(): AsyncGenerator<ListedBlob[]> {
    for await (const objects of this.objectsUnder(this.prefix))
      yield objects.filter(({ name }) => isHash(name)).map(({ name, bytes, ageMs }) => ({ hash: name, bytes, ageMs }));
  }

  async remove(hash: Hash): Promise<void> {
    const command = new DeleteObjectCommand({ Bucket: this.bucket.name, Key: this.keyOf(hash) });
    await this.bucket.call(({ requests }) => requests.send(command)).catch(ifMissingObject);
  }

  async check(): Promise<void> {
    const command = new ListObjectsV2Command({ Bucket: this.bucket.name, Prefix: this.prefix, MaxKeys: 1 });
    await this.bucket.call(({ requests }) => requests.send(command));
  }

  async spareBytes(): Promise<number> {
    return Number.POSITIVE_INFINITY;
  }

  /** It looks at the first thousand unfinished uploads, and leaves any others to the next time. */
  async removeTempFiles(idleMs: number): Promise<void> {
    const command = new ListMultipartUploadsCommand({ Bucket: this.bucket.name, Prefix: this.prefix });
    const { Uploads = [] } = await this.bucket.call(({ requests }) => requests.send(command));
    for (const upload of Uploads) {
      if (isHash(upload.Key?.slice(this.prefix.length) ?? ""))
        await this.abortIfIdle(upload, idleMs).catch(ifMissingObject);
    }
  }

  async mark(name: string): Promise<Mark[]> {
    const directory = this.prefix + MARKS;
    const command = new PutObjectCommand({ Bucket: this.bucket.name, Key: directory + name, Body: Buffer.alloc(0) });
    await this.bucket.call(({ requests }) => requests.send(command));
    const marks: Mark[] = [];
    for await (const objects of this.objectsUnder(directory))
      marks.push(...objects.map(({ name, ageMs }) => ({ name, ageMs, place: this.placeOf(directory + name) })));
    return marks;
  }

  /** A large upload may rightly take days, so what counts is its latest part. */
  private async abortIfIdle({ Key, UploadId, Initiated }: MultipartUpload, idleMs: number): Promise<void> {
    const upload = { Bucket: this.bucket.name, Key, UploadId };
    const times = Initiated ? [Initiated] : [];
    let PartNumberMarker: string | undefined;
    do {
      const command = new ListPartsCommand({ ...upload, PartNumberMarker });
      const page = await this.bucket.call(({ requests }) => requests.send(command));
      times.push(...(page.Parts ?? []).flatMap((part) => part.LastModified ?? []));
      PartNumberMarker = page.IsTruncated ? page.NextPartNumberMarker : undefined;
    } while (PartNumberMarker);
    if (times.length === 0 || times.some((time) => this.bucket.ageMs(time) < idleMs)) return;
    await this.bucket.call(({ requests }) => requests.send(new AbortMultipartUploadCommand(upload)));
  }

  private async *objectsUnder(Prefix: string): AsyncGenerator<{ name: string; bytes: number; ageMs: number }[]> {
    let ContinuationToken: string | undefined;
    do {
      const command = new ListObjectsV2Command({ Bucket: this.bucket.name, Prefix, ContinuationToken });
      const page = await this.bucket.call(({ requests }) => requests.send(command));
      yield (page.Contents ?? []).map(({ Key = "", Size = 0, LastModified }) => ({
        name: Key.slice(Prefix.length),
        bytes: Size,
        ageMs: this.bucket.ageMs(LastModified),
      }));
      ContinuationToken = page.NextContinuationToken;
    } while (ContinuationToken);
  }

  private keyOf(hash: Hash): string {
    return this.prefix + checkHash(hash);
  }

  private placeOf(key: string): string {
    return `s3://${this.bucket.name}/${key}`;
  }
}

/** `silenceMs` is how long S3 may be silent before a try is given up. */
export function openS3Blobs(location: string, env: NodeJS.ProcessEnv, idleTimeoutMs: number = IDLE_TIMEOUT_MS): Blobs {
  const [bucket = "", ...path] = location.slice("s3://".length).split("/");
  if (!/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/.test(bucket)) {
    throw new InputError("the blobs' location must be like s3://BUCKET/PREFIX, with a bucket's name in lower case");
  }
  const prefix = path.map((part) => (part ? `${part}/` : "")).join("");
  return new S3Blobs(new Bucket(bucket, env, idleTimeoutMs), prefix);
}

import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { Hash } from "../../model/ids.ts";
import { InputError } from "../../model/refusal.ts";
import type { Blobs, ByteRange, ByteSource, ListedBlob } from "./blobs.ts";
import { checkedOnArrival, checkHash, isHash, verified } from "./checked.ts";
import { writeDraft } from "./draft.ts";
import { S3Client, xmlField } from "./s3-client.ts";

const NOT_FOUND = 404;

/** By S3's clock at both ends. */
function ageMs(response: IncomingMessage, modified: string | undefined): number {
  const nowMs = Date.parse(response.headers.date ?? "") || Date.now();
  return Math.max(0, nowMs - (Date.parse(modified ?? "") || nowMs));
}

/** Each blob is the object PREFIX/HASH. */
class S3Blobs implements Blobs {
  constructor(
    private readonly client: S3Client,
    private readonly prefix: string,
  ) {}

  /** Through a local file: S3 needs the length first, and must never hold wrong bytes under a hash. */
  async put(hash: Hash, source: ByteSource): Promise<number> {
    const key = this.keyOf(hash);
    const draft = join(tmpdir(), `berth-blob-${randomUUID()}`);
    try {
      const bytes = await writeDraft(draft, checkedOnArrival(source, hash));
      const body = { open: () => createReadStream(draft), bytes, hash };
      (await this.client.send({ method: "PUT", key, body })).resume();
      return bytes;
    } finally {
      await rm(draft, { force: true });
    }
  }

  async read(hash: Hash, range?: ByteRange): Promise<Readable | undefined> {
    const response = await this.client.send({ method: "GET", key: this.keyOf(hash), accept: [NOT_FOUND] });
    if (response.statusCode !== NOT_FOUND)
      return verified(response, { hash, place: this.keyOf(hash), explain: (error) => error }, range);
    response.resume();
    return undefined;
  }

  async stat(hash: Hash): Promise<ListedBlob | undefined> {
    const response = (await this.client.send({ method: "HEAD", key: this.keyOf(hash), accept: [NOT_FOUND] })).resume();
    if (response.statusCode === NOT_FOUND) return undefined;
    const { "content-length": bytes, "last-modified": modified } = response.headers;
    return { hash, bytes: Number(bytes), ageMs: ageMs(response, modified) };
  }

  async *list(): AsyncGenerator<ListedBlob[]> {
    let token: string | undefined;
    do {
      const query = { "list-type": "2", prefix: this.prefix, ...(token && { "continuation-token": token }) };
      const response = await this.client.send({ method: "GET", query });
      const xml = await this.client.readText(response);
      const objects = xml.split("<Contents>").slice(1);
      yield objects
        .map((object) => ({
          hash: (xmlField(object, "Key") ?? "").slice(this.prefix.length),
          bytes: Number(xmlField(object, "Size")),
          ageMs: ageMs(response, xmlField(object, "LastModified")),
        }))
        .filter((blob) => isHash(blob.hash));
      token = xmlField(xml, "NextContinuationToken");
    } while (token);
  }

  async remove(hash: Hash): Promise<void> {
    (await this.client.send({ method: "DELETE", key: this.keyOf(hash), accept: [NOT_FOUND] })).resume();
  }

  private keyOf(hash: Hash): string {
    return this.prefix + checkHash(hash);
  }
}

/** Asks the bucket for a listing, so that a wrong name or key shows at the start and not at the first long output. */
export async function openS3Blobs(location: string, env: NodeJS.ProcessEnv): Promise<Blobs> {
  const [bucket = "", ...path] = location.slice("s3://".length).split("/");
  if (!/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/.test(bucket)) {
    throw new InputError("the blobs' location must be like s3://BUCKET/PREFIX, with a bucket's name in lower case");
  }
  const prefix = path.map((part) => (part ? `${part}/` : "")).join("");
  const client = new S3Client(bucket, env);
  (await client.send({ method: "GET", query: { "list-type": "2", "max-keys": "1", prefix } })).resume();
  return new S3Blobs(client, prefix);
}

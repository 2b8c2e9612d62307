import { Readable } from "node:stream";
import { GetObjectCommand } from "@aws-sdk/client-s3";
import { within } from "./deadline.ts";
import { type Bucket, ifMissingObject } from "./s3-client.ts";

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
export async function download(bucket: Bucket, key: string): Promise<Readable | undefined> {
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

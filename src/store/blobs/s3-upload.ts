import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  PutObjectCommand,
  UploadPartCommand,
} from "@aws-sdk/client-s3";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { BlobMismatch } from "./blobs.ts";
import type { Bucket } from "./s3-client.ts";
import { LARGEST_PART_BYTES, type Part, PartReader, partBytes, SMALLEST_PART_BYTES } from "./s3-parts.ts";

/** Of one upload, counting the one that is being filled. */
const PARTS_IN_MEMORY = 4;

/** A part stays in memory until S3 has it, so that it can be sent again. Small blobs never wait for large ones. */
const FOR_LARGE_BLOBS = new FairLimiter({ perUser: LARGEST_PART_BYTES });
const FOR_SMALL_BLOBS = new FairLimiter({ perUser: 8 * SMALLEST_PART_BYTES });

type Middleware = <Args extends { request: unknown }, Result>(next: (args: Args) => Result) => (args: Args) => Result;

/** Gives the SDK a body's hash for the signature. It would otherwise hash a whole part at once, and stall the server. */
function signedWith({ sha256 }: Part): Middleware {
  return (next) => (args) => {
    (args.request as { headers: Record<string, string> }).headers["x-amz-content-sha256"] = sha256;
    return next(args);
  };
}

/** One object on its way to S3: in one request if it is a single part, and otherwise as a multipart upload. */
export class S3Upload {
  private readonly target: { Bucket: string; Key: string };
  private readonly sending: Promise<CompletedPart>[] = [];
  private uploadId: Promise<string | undefined> | undefined;

  constructor(
    private readonly bucket: Bucket,
    key: string,
  ) {
    this.target = { Bucket: bucket.name, Key: key };
  }

  /** Gives the object's size. It appears only if `pieces` ends without an error. */
  async send(pieces: AsyncIterator<Uint8Array>, totalBytes: number | undefined): Promise<number> {
    const reader = new PartReader(pieces);
    try {
      const bytes = await this.sendParts(reader, totalBytes);
      const MultipartUpload = { Parts: await Promise.all(this.sending) };
      if (!this.uploadId) return bytes;
      const input = { ...this.target, UploadId: await this.uploadId, MultipartUpload };
      await this.bucket.call(({ requests }) => requests.send(new CompleteMultipartUploadCommand(input)));
      return bytes;
    } catch (error) {
      reader.close();
      // What cannot be aborted now is left to the sweep.
      await this.abort().catch(() => {});
      throw error;
    }
  }

  private async sendParts(reader: PartReader, totalBytes: number | undefined): Promise<number> {
    const budget = totalBytes !== undefined && totalBytes <= SMALLEST_PART_BYTES ? FOR_SMALL_BLOBS : FOR_LARGE_BLOBS;
    for (let sentBytes = 0; ; ) {
      await this.sending.at(-PARTS_IN_MEMORY);
      const bytes = partBytes(sentBytes, totalBytes);
      const giveBack = await budget.take("", bytes);
      const reading = reader.read(bytes);
      const number = this.sending.length + 1;
      const sent = reading.then((part) => (number === 1 && part.isLast ? this.putWhole(part) : this.put(part, number)));

      sent.then(giveBack, giveBack);
      this.sending.push(sent);
      const { body, isLast } = await reading;
      sentBytes += body.length;
      if (isLast) return sentBytes;
      if (sentBytes === totalBytes) throw new BlobMismatch(`more than the announced ${totalBytes} bytes arrived`);
    }
  }

  private async putWhole(part: Part): Promise<CompletedPart> {
    const command = new PutObjectCommand({ ...this.target, Body: part.body });
    command.middlewareStack.add(signedWith(part), { step: "build" });
    return await this.bucket.call(({ requests }) => requests.send(command));
  }

  private async put(part: Part, PartNumber: number): Promise<CompletedPart> {
    this.uploadId ??= this.bucket
      .call(({ requests }) => requests.send(new CreateMultipartUploadCommand(this.target)))
      .then(({ UploadId }) => UploadId);
    const UploadId = await this.uploadId;
    const command = new UploadPartCommand({ ...this.target, UploadId, PartNumber, Body: part.body });
    command.middlewareStack.add(signedWith(part), { step: "build" });
    const { ETag } = await this.bucket.call(({ requests }) => requests.send(command));
    return { PartNumber, ETag };
  }

  private async abort(): Promise<void> {
    // A part that arrived after the abort would stay in the bucket.
    await Promise.allSettled(this.sending);
    const UploadId = await this.uploadId;
    if (!UploadId) return;
    await this.bucket.call(({ requests }) =>
      requests.send(new AbortMultipartUploadCommand({ ...this.target, UploadId })),
    );
  }
}

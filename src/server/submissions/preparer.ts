import { setImmediate } from "node:timers/promises";
import type { FastifyRequest } from "fastify";
import type { Cancel } from "../../model/base/host.ts";
import type { Hash } from "../../model/base/ids.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { formatSize } from "../../model/base/quantities.ts";
import type { Result } from "../../model/base/refusal.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { hasWholeBody, piecesOf } from "../http/body.ts";
import { HttpRefusal, unwrap } from "../http/errors.ts";
import type { ThreadPool } from "../threads/pool.ts";
import { isQuick, type PackedContents, type Prepared, prepare, unpack } from "./prepare.ts";

/** JSON adds two quotes and a comma to each item. */
const LARGEST_BODY_BYTES = LIMITS.specBytes + LIMITS.itemListBytes + 3 * LIMITS.tasksPerJob;

const LIMIT = `${formatSize(LIMITS.specBytes)}, and ${formatSize(LIMITS.itemListBytes)} of items`;

/** How much of all long item lists may be in memory before their senders are told to come back. */
const MAX_HELD_BYTES = 2 * LARGEST_BODY_BYTES;

/** A commit carries this much of a submission's contents at most. More is stored ahead of it, this much at a time. */
const BATCH_BYTES = 256 * 1024;

/** Enough for any specification. A longer body is a list of items, and gets what Node allows. */
const SPEC_HEAP_MIB = 176;
const TIMEOUT_MS = 600_000;

type Ready = Prepared & { staged?: Hash[] };
type Packed = Omit<Prepared, "contents"> & { contents: PackedContents };

/** Takes a submission from its bytes to what the core decides on, in steps that are short however large it is. */
export class Preparer {
  private readonly longLists = new FairLimiter({ perUser: 1 });
  private readonly staging = new FairLimiter({ total: 1, perUser: 1 });
  private heldBytes = 0;

  constructor(private readonly threads: ThreadPool) {}

  /** All that it holds is given back once `submit` is done with what was made of the body. */
  async prepare<T>(request: FastifyRequest, submit: (ready: Ready) => Promise<T>): Promise<T> {
    const releases: Cancel[] = [];
    try {
      const { raw } = request;
      const isShort = hasWholeBody(raw) && raw.readableLength <= BATCH_BYTES;
      const body: Buffer = isShort ? raw.read() : await this.read(request, releases);
      if (isShort) raw.resume();
      if (!isQuick(body)) return await submit(await this.stage(request, await this.inThread(request, body), releases));
      // Submissions that arrived together are then checked one after another, while that code is in the cache.
      await setImmediate();
      await request.scope.pace();
      request.scope.chargeChange(body.length);
      return await submit(unwrap(prepare(body)));
    } finally {
      for (const release of releases) release();
    }
  }

  /** A long body is copied together as it arrives, into memory that the system provides only once it is written to. */
  private async read({ raw, headers, scope }: FastifyRequest, releases: Cancel[]): Promise<Buffer> {
    const pieces: Buffer[] = [];
    let long: Buffer | undefined;
    let [bytes, counted] = [0, 0];
    for await (const piece of piecesOf(raw, LARGEST_BODY_BYTES, LIMIT)) {
      pieces.push(piece);
      bytes += piece.length;
      scope.chargeTransfer(piece.length);
      if (bytes > BATCH_BYTES) await scope.pace();
      if (bytes <= LIMITS.specBytes) continue;
      if (!long) {
        releases.push(await scope.take(this.longLists), () => {
          this.heldBytes -= counted;
        });
        long = Buffer.allocUnsafeSlow(Number(headers["content-length"] ?? LARGEST_BODY_BYTES));
      }
      for (const each of pieces.splice(0)) {
        counted += each.copy(long, counted);
        this.heldBytes += each.length;
      }
      if (this.heldBytes > MAX_HELD_BYTES)
        throw new HttpRefusal("unavailable", "the server is busy with other long item lists; try again");
    }
    return long?.subarray(0, bytes) ?? Buffer.concat(pieces);
  }

  private async inThread({ scope }: FastifyRequest, body: Buffer): Promise<Packed> {
    const bytes = body.length;
    const result = await this.threads.run<Result<Packed>>(scope, {
      script: new URL("./submission-worker.js", import.meta.url),
      message: body,
      // Only a short buffer shares its memory with others.
      transfer: bytes < Buffer.poolSize ? [] : [body.buffer as ArrayBuffer],
      heapMib: bytes <= LIMITS.specBytes ? SPEC_HEAP_MIB : undefined,
      timeoutMs: TIMEOUT_MS,
      tooMuch: "the request takes more memory or time to check than the server allows; split the job",
      isSmall: bytes <= BATCH_BYTES,
    });
    const packed = unwrap(result);
    scope.chargeChange(Math.min(bytes, LIMITS.specBytes));
    return packed;
  }

  /** One commit of a long item list would keep everybody else's waiting for seconds. */
  private async stage({ scope, leader }: FastifyRequest, packed: Packed, releases: Cancel[]): Promise<Ready> {
    const { contents } = packed;
    await scope.pace();
    const batches = unpack(contents, BATCH_BYTES);
    if (contents.bytes.byteLength <= BATCH_BYTES) return { ...packed, contents: [...batches].flat() };
    const stage = scope.store.stage(leader.epoch);
    releases.push(stage.release);
    for (const batch of batches) {
      scope.signal.throwIfAborted();
      await scope.holding(this.staging, () => scope.waitFor(stage.add(batch)));
      scope.chargeChange(batch.reduce((sum, { text }) => sum + text.length, 0));
      await scope.pace();
    }
    return { ...packed, contents: [], staged: contents.places.map(({ hash }) => hash) };
  }
}

import type { Readable } from "node:stream";
import type { Log } from "../../model/base/host.ts";
import type { Hash } from "../../model/base/ids.ts";
import { sha256 } from "../../platform/hash.ts";
import { scrub } from "../../platform/log.ts";
import { BlobDamaged, type Blobs, type ByteSource, type ListedBlob } from "../../store/blobs/blobs.ts";
import { holdsIntact } from "../../store/blobs/checked.ts";
import { StoreError } from "../../store/store.ts";
import type { BaseContext } from "../loop/context.ts";

export const BLOB_FAILURE_CAUSES = ["full", "refused", "unavailable"] as const;

export interface BlobFailure {
  cause: (typeof BLOB_FAILURE_CAUSES)[number];
  reason: string;
}

/** A store that nobody uses is checked this often. */
const CHECK_EVERY_MS = 30_000;
const PROBE_EVERY_MS = 2_000;

/** A failure that comes back within this time must stay away twice as long as before, up to this, to count as over. */
const RECURRENCE_MS = 60_000;

/** A blob that did not fit keeps the store "full" until it would, or until its sender has not tried for this long. */
const WANTED_FOR_MS = 120_000;

/** Long enough for the client whose download was cut to ask again, and short enough to notice a repair by hand. */
const DAMAGE_FRESH_MS = 60_000;
const MAX_DAMAGE_REMEMBERED = 10_000;

const PROBE = Buffer.from("Berth stores and removes this blob to see whether the store works.\n");

/** What the files of this folder need of the server. */
export interface BlobContext extends BaseContext {
  blobs: MonitoredBlobs;
}

/** A blob store that knows whether it works, and logs when that changes. */
export class MonitoredBlobs {
  failure: BlobFailure | undefined;
  /** How many blobs this process has found damaged. */
  damagedCount = 0;
  private readonly damaged = new Map<Hash, { error: BlobDamaged; atMs: number }>();
  private wanted = { bytes: 0, atMs: 0 };
  private failedAtMs = 0;
  private recoveredAtMs = Number.NEGATIVE_INFINITY;
  private quietMs = PROBE_EVERY_MS;
  private checkedAtMs = performance.now();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly inner: Blobs,
    private readonly log: Log,
  ) {
    this.timer = setTimeout(() => this.tick(), PROBE_EVERY_MS);
  }

  stop(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  /** What a read of that blob has just found. */
  freshDamage(hash: Hash): BlobDamaged | undefined {
    const known = this.damaged.get(hash);
    return known && performance.now() - known.atMs < DAMAGE_FRESH_MS ? known.error : undefined;
  }

  isDamaged(hash: Hash): boolean {
    return this.damaged.has(hash);
  }

  async put(hash: Hash, source: ByteSource, bytes?: number): Promise<number> {
    try {
      const stored = await this.watch(this.inner.put(hash, source, bytes));
      this.damaged.delete(hash);
      if (stored >= this.wanted.bytes) this.wanted.bytes = 0;
      return stored;
    } catch (error) {
      if (error instanceof StoreError && error.kind === "full" && (bytes ?? 0) >= this.wantedBytes())
        this.wanted = { bytes: bytes ?? 0, atMs: performance.now() };
      throw error;
    }
  }

  async read(hash: Hash, start?: number): Promise<Readable | undefined> {
    return (await this.watch(this.inner.read(hash, start)))?.on("error", (error) => this.note(error));
  }

  stat(hash: Hash): Promise<ListedBlob | undefined> {
    return this.watch(this.inner.stat(hash));
  }

  check(bytes: number): Promise<void> {
    return this.watch(this.inner.check(bytes));
  }

  spareBytes(): Promise<number> {
    return this.watch(this.inner.spareBytes());
  }

  private watch<T>(operation: Promise<T>): Promise<T> {
    return operation.catch((error: unknown) => {
      this.note(error);
      throw error;
    });
  }

  private note(error: unknown): void {
    if (error instanceof BlobDamaged) this.noteDamage(error);
    else if (error instanceof StoreError) this.noteFailure(error);
  }

  private noteDamage(error: BlobDamaged): void {
    if (!this.damaged.delete(error.hash)) {
      this.damagedCount++;
      this.log.error({ blob: error.hash, reason: error.message }, "a blob is damaged");
    }
    this.damaged.set(error.hash, { error, atMs: performance.now() });
    if (this.damaged.size > MAX_DAMAGE_REMEMBERED) this.damaged.delete(this.damaged.keys().next().value as Hash);
  }

  private noteFailure({ kind, message }: StoreError): void {
    const cause = kind === "full" ? "full" : kind === "unusable" ? "refused" : "unavailable";
    const failure: BlobFailure = { cause, reason: scrub(message) };
    this.failedAtMs = performance.now();
    if (!this.failure) {
      const isRecurrence = this.failedAtMs - this.recoveredAtMs < RECURRENCE_MS;
      this.quietMs = isRecurrence ? Math.min(2 * this.quietMs, RECURRENCE_MS) : PROBE_EVERY_MS;
      this.log.error(failure, "the blob store is failing; uploads wait until it works");
    }
    this.failure = failure;
  }

  private wantedBytes(): number {
    return performance.now() - this.wanted.atMs < WANTED_FOR_MS ? this.wanted.bytes : 0;
  }

  private async tick(): Promise<void> {
    const nowMs = performance.now();
    const isDue = this.failure ? nowMs - this.failedAtMs >= this.quietMs : nowMs - this.checkedAtMs >= CHECK_EVERY_MS;
    if (isDue) {
      this.checkedAtMs = nowMs;
      await (this.failure ? this.probe() : this.check(1)).catch(() => {});
    }
    this.timer?.refresh();
  }

  /** Only a write and a read show that the store works again. */
  private async probe(): Promise<void> {
    const { failedAtMs } = this;
    const hash = sha256(PROBE);
    await this.check(this.wantedBytes());
    await this.watch(this.inner.put(hash, [PROBE], PROBE.length));
    await holdsIntact(this, hash);
    await this.inner.remove(hash).catch(() => {});
    if (this.failedAtMs !== failedAtMs) return;
    this.failure = undefined;
    this.recoveredAtMs = performance.now();
    this.log.info({}, "the blob store works again");
  }
}

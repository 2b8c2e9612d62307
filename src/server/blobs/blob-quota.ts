import type { FastifyRequest } from "fastify";
import type { AttemptId, Hash } from "../../model/base/ids.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { formatSize } from "../../model/base/quantities.ts";
import type { Bundle } from "../../model/job/file-spec.ts";
import { owns, personKey } from "../../model/records/ownership.ts";
import type { Uploads } from "../../store/store.ts";
import { HttpRefusal, unwrap } from "../http/errors.ts";
import { currentLeader, NOT_LEADING } from "../loop/leader.ts";
import type { BlobContext } from "./monitored-blobs.ts";

/** By default an owner's blobs stop at this part of what they take and the disk has free, so some is always left. */
const SHARE_OF_DISK = 2 / 3;

/** Adding up an owner's blobs reads a row for each, which is too much to do for every task of an array. */
const RECOUNT_AFTER_MS = 10_000;

/** What holds for one kind of blob. */
export interface QuotaPolicy {
  /** What the smallest counts as. */
  leastBytes: number;
  defaultBytes: number;
  /** The operator's own limit, which replaces both the default and the share of the disk. */
  givenBytes: number | undefined;
  /** Ends a refusal. */
  advice: string;
}

export interface Owner {
  /** Under which the store counts its blobs. */
  key: string;
  /** As a refusal calls them, such as "your uploads". */
  title: string;
  /** There is nobody for whom to leave a part of the disk. */
  isAlone?: boolean;
  store: Pick<Uploads, "uploadedBytes" | "noteUpload">;
}

/** Only the leader takes blobs, so while some are under way it knows better than the store. */
interface Account {
  underWay: number;
  countedAtMs: number;
  figures: Promise<{ usedBytes: number; spareBytes: number; shareBytes: number }>;
}

/** Bounds what each owner keeps in the blob store. The blob collector takes blobs off the count. */
export class BlobQuota {
  private readonly accounts = new Map<string, Account>();

  constructor(
    private readonly context: BlobContext,
    private readonly policy: QuotaPolicy,
  ) {}

  /** `declared` is the size that the sender has announced. One that is too large is refused before `source` is read. */
  async store(owner: Owner, blob: Hash, source: AsyncIterable<Uint8Array>, declared?: number): Promise<Bundle> {
    const { blobs, leadership } = this.context;
    const { leastBytes } = this.policy;
    const { key, store } = owner;
    const account = this.accountOf(owner);
    account.underWay++;
    let giveBack: (() => void) | undefined;
    try {
      // Sending a blob again costs nothing more.
      const [figures, paidBytes] = await Promise.all([account.figures, store.uploadedBytes(key, blob)]);
      let addedBytes = 0;
      giveBack = () => {
        figures.usedBytes -= addedBytes;
      };
      const growTo = (bytes: number): void => {
        const more = Math.max(bytes, leastBytes) - paidBytes - addedBytes;
        if (more <= 0) return;
        // What does not fit the disk at all is for the blob store to refuse.
        const sharesDisk = !owner.isAlone && more <= figures.spareBytes;
        this.require(owner, figures.usedBytes, more, sharesDisk ? figures.shareBytes : Number.POSITIVE_INFINITY);
        figures.usedBytes += more;
        addedBytes += more;
      };
      growTo(declared ?? 0);
      const bytes = await blobs.put(blob, metered(source, growTo), declared);
      const leader = currentLeader(leadership) ?? unwrap<never>(NOT_LEADING);
      const counted = Math.max(bytes, leastBytes);
      await store.noteUpload(leader.epoch, { user: key, blob, bytes: counted, atMs: leader.nowMs() });
      addedBytes -= counted - paidBytes;
      return { blob, bytes };
    } catch (error) {
      // The count itself may be what failed. Results that are over the limit try again and again, and must not cause one.
      if (!(error instanceof HttpRefusal)) account.countedAtMs = Number.NEGATIVE_INFINITY;
      throw error;
    } finally {
      giveBack?.();
      account.underWay--;
    }
  }

  private accountOf(owner: Owner): Account {
    const nowMs = performance.now();
    const known = this.accounts.get(owner.key);
    if (known && (known.underWay > 0 || nowMs - known.countedAtMs < RECOUNT_AFTER_MS)) return known;
    const account = { underWay: 0, countedAtMs: nowMs, figures: this.figuresOf(owner) };
    this.accounts.set(owner.key, account);
    return account;
  }

  private async figuresOf({ key, store }: Owner): Account["figures"] {
    const [usedBytes, spareBytes] = await Promise.all([store.uploadedBytes(key), this.context.blobs.spareBytes()]);
    return { usedBytes, spareBytes, shareBytes: Math.floor((usedBytes + Math.max(0, spareBytes)) * SHARE_OF_DISK) };
  }

  private require({ title }: Owner, usedBytes: number, moreBytes: number, shareBytes: number): void {
    const { givenBytes, defaultBytes, advice } = this.policy;
    const maxBytes = givenBytes ?? Math.min(defaultBytes, shareBytes);
    if (usedBytes + moreBytes <= maxBytes) return;
    const limit = `${formatSize(maxBytes)}${maxBytes === shareBytes ? ", one user's share of the server's disk" : ""}`;
    throw new HttpRefusal(
      "over_limit",
      `${title} take ${formatSize(usedBytes)}, and ${formatSize(moreBytes)} more would pass the limit of ${limit}. ${advice}`,
    );
  }
}

async function* metered(
  source: AsyncIterable<Uint8Array>,
  reached: (bytes: number) => void,
): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const piece of source) {
    bytes += piece.length;
    reached(bytes);
    yield piece;
  }
}

/** Uploads and results are counted apart, so that neither keeps its user from the other. */

export function uploadQuota(context: BlobContext, givenBytes: number | undefined): BlobQuota {
  return new BlobQuota(context, {
    // A small upload takes two files and a row all the same.
    leastBytes: 64 * 1024,
    defaultBytes: LIMITS.uploadBytesPerUser,
    givenBytes,
    advice:
      "An upload counts for a day, and for as long as a job with it is kept. " +
      "An administrator can raise the limit with the server's --max-uploads",
  });
}

export function resultQuota(context: BlobContext, givenBytes: number | undefined): BlobQuota {
  return new BlobQuota(context, {
    leastBytes: 4 * 1024,
    defaultBytes: LIMITS.resultBytesPerUser,
    givenBytes,
    advice:
      "A result counts for as long as its job is kept. " +
      "An administrator can raise the limit with the server's --max-results",
  });
}

/** What belongs to no attempt of that node's, or to a user who has been removed, counts against the node. */
export async function ownerOfResult(
  { node, leader }: FastifyRequest,
  { store }: BlobContext,
  id: AttemptId | undefined,
): Promise<Owner> {
  const attempt = id && (await store.attempt(id));
  const user = attempt && attempt.node === node ? leader.lookups.userNamed(attempt.user) : undefined;
  const isOwn = attempt && user && owns(user, { id: attempt.job, user: attempt.user });
  return {
    key: isOwn ? `results of ${personKey(user)}` : `results from ${node}`,
    title: isOwn ? `the stored results of ${user.name}` : `the results from node ${node} that belong to no user`,
    isAlone: leader.lookups.userCount() === 1,
    store,
  };
}

import type { FastifyRequest } from "fastify";
import type { Bundle } from "../../model/file-spec.ts";
import type { Hash } from "../../model/ids.ts";
import { LIMITS } from "../../model/limits.ts";
import { personKey } from "../../model/ownership.ts";
import { formatSize } from "../../model/quantities.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { Services } from "../services.ts";
import { issueReceipt } from "./receipts.ts";

/** A small upload takes two files and a row all the same. */
const LEAST_BYTES = 64 * 1024;

/** By default one user's uploads stop at this part of what they take and the disk has free, so some is always left. */
const SHARE_OF_DISK = 2 / 3;

/** Lasts while a user has uploads under way. Only the leader takes uploads, so it then knows better than the store. */
interface Account {
  uploads: number;
  figures: Promise<{ usedBytes: number; spareBytes: number; shareBytes: number }>;
}

/** Bounds what each user keeps in the blob store by uploading. The blob collector takes uploads off the count. */
export class UploadQuota {
  private readonly accounts = new Map<string, Account>();

  constructor(private readonly services: Services) {}

  /** `declared` is the size that the sender has announced. One that is too large is refused before `source` is read. */
  async store(
    request: FastifyRequest,
    blob: Hash,
    source: AsyncIterable<Uint8Array>,
    declared?: number,
  ): Promise<Bundle> {
    const { blobs, leadership } = this.services;
    const { store } = request.share;
    const user = personKey(request.user);
    const account = this.accounts.get(user) ?? { uploads: 0, figures: this.figuresOf(request) };
    this.accounts.set(user, account);
    account.uploads++;
    let giveBack: (() => void) | undefined;
    try {
      // Sending a bundle again costs nothing more.
      const [figures, paidBytes] = await Promise.all([account.figures, store.uploadedBytes(user, blob)]);
      let addedBytes = 0;
      giveBack = () => {
        figures.usedBytes -= addedBytes;
      };
      const growTo = (bytes: number): void => {
        const more = Math.max(bytes, LEAST_BYTES) - paidBytes - addedBytes;
        if (more <= 0) return;
        // What does not fit the disk at all is for the blob store to refuse.
        this.require(
          figures.usedBytes,
          more,
          more > figures.spareBytes ? Number.POSITIVE_INFINITY : figures.shareBytes,
        );
        figures.usedBytes += more;
        addedBytes += more;
      };
      growTo(declared ?? 0);
      const bytes = await blobs.put(blob, metered(source, growTo), declared);
      const role = leadership.current();
      if (role.role !== "leader") throw new HttpRefusal("unavailable", "this server no longer leads; try again");
      const counted = Math.max(bytes, LEAST_BYTES);
      await store.noteUpload(role.decider.epoch, { user, blob, bytes: counted, atMs: role.decider.nowMs() });
      addedBytes -= counted - paidBytes;
      await issueReceipt(this.services, user, blob);
      return { blob, bytes };
    } finally {
      giveBack?.();
      if (--account.uploads === 0) this.accounts.delete(user);
    }
  }

  private async figuresOf({ user }: FastifyRequest): Account["figures"] {
    const { store, blobs } = this.services;
    const [usedBytes, spareBytes] = await Promise.all([store.uploadedBytes(personKey(user)), blobs.spareBytes()]);
    return { usedBytes, spareBytes, shareBytes: Math.floor((usedBytes + Math.max(0, spareBytes)) * SHARE_OF_DISK) };
  }

  private require(usedBytes: number, moreBytes: number, shareBytes: number): void {
    const mostBytes = this.services.maxUploadBytes ?? Math.min(LIMITS.uploadBytesPerUser, shareBytes);
    if (usedBytes + moreBytes <= mostBytes) return;
    const limit = `${formatSize(mostBytes)}${mostBytes === shareBytes ? ", your share of the server's disk" : ""}`;
    throw new HttpRefusal(
      "over_limit",
      `your uploads take ${formatSize(usedBytes)}, and ${formatSize(moreBytes)} more would pass the limit of ${limit}. ` +
        "An upload counts for a day, and for as long as a job with it is kept. " +
        "An administrator can raise the limit with the server's --max-uploads",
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

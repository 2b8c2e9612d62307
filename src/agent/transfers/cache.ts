import { randomUUID } from "node:crypto";
import { createReadStream, linkSync, readdirSync, renameSync, rmSync, statSync, utimesSync } from "node:fs";
import type { Server, Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "../../model/base/host.ts";
import { measure, receive } from "../../platform/bundles/digest.ts";
import { describeError, errorCode } from "../../platform/errors.ts";
import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import type { BlobReply, BlobRequest } from "../ipc/file-messages.ts";
import { jsonLink, listenLocally, readJsonLines } from "../ipc/json-lines.ts";

export const DEFAULT_CACHE_BYTES = 10 * 1024 ** 3;

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 5_000;
const MOST_MISMATCHES = 3;
const FETCHES_PER_USER = 8;
const READ_BYTES = 1024 * 1024;
const DRAFT = ".draft";

/**
 * A blob's bytes, or a server's final reason for refusing. It rejects if another try, or another server, may do better.
 */
export type BlobSource = (
  request: BlobRequest,
  tries: number,
  signal: AbortSignal,
) => Promise<AsyncIterable<Buffer> | string>;

/**
 * The bundles that this node has fetched, each in a file named by its hash. An attempt gets a hard link, so the least
 * recently used can go at any time.
 */
export class Cache {
  /** Sizes by hash, least recently used first. */
  private readonly kept = new Map<string, number>();
  /** The latest request for each blob. A new request waits for it. */
  private readonly lastRequests = new Map<string, Promise<string | null>>();
  private readonly sockets = new Set<Socket>();
  private readonly fetches = new FairLimiter({ perUser: FETCHES_PER_USER });
  private server: Server | undefined;
  private bytes = 0;

  constructor(
    private readonly directory: string,
    private readonly limitBytes: number,
    private readonly source: BlobSource,
    private readonly log: Log,
  ) {
    makeDirectorySync(directory, 0o700);
    const files = readdirSync(directory).map((name) => ({ name, stats: statSync(join(directory, name)) }));
    for (const { name, stats } of files.sort((a, b) => a.stats.mtimeMs - b.stats.mtimeMs)) {
      if (name.endsWith(DRAFT)) rmSync(join(directory, name));
      else this.note(name, stats.size);
    }
    this.evict();
  }

  /** Answers the launcher, which withdraws a request by closing its connection. */
  listen(path: string): void {
    this.server = listenLocally(path, (socket) => {
      const gone = new AbortController();
      this.sockets.add(socket);
      socket.on("close", () => {
        this.sockets.delete(socket);
        gone.abort();
      });
      readJsonLines<BlobRequest>(socket, async (request) => {
        const problem = await this.provide(request, gone.signal);
        jsonLink<BlobReply>(socket).send({ problem });
        socket.end();
      });
    });
  }

  close(): void {
    this.server?.close();
    for (const socket of this.sockets) socket.destroy();
  }

  /**
   * Says what went wrong, if anything did. Tasks that want one blob take turns, so that only the first fetches it, or
   * checks the copy that is here.
   */
  provide(request: BlobRequest, signal: AbortSignal): Promise<string | null> {
    const { blob } = request;
    const turn = Promise.resolve(this.lastRequests.get(blob))
      .then(async (earlierProblem) => {
        if (earlierProblem !== null) await this.dropIfDamaged(request, signal);
        if (!this.linkTo(request)) {
          await this.fetches.run(request.user ?? "", () => this.fetch(request, signal), signal);
          if (!this.linkTo(request)) throw new Error("the node's directory for it is gone");
        }
        return null;
      })
      .catch(describeError)
      .finally(() => {
        if (this.lastRequests.get(blob) === turn) this.lastRequests.delete(blob);
      });
    this.lastRequests.set(blob, turn);
    return turn;
  }

  private async dropIfDamaged({ attempt, blob }: BlobRequest, signal: AbortSignal): Promise<void> {
    try {
      const copy = createReadStream(join(this.directory, blob), { highWaterMark: READ_BYTES, signal });
      if ((await measure(copy)).blob === blob) return;
    } catch (error) {
      if (signal.aborted) throw error;
      if (errorCode(error) === "ENOENT") return;
    }
    this.log.warn({ attempt, blob }, "the cached copy of a file is damaged; fetching it again");
    this.drop(blob);
  }

  private linkTo({ blob, to }: BlobRequest): boolean {
    const path = join(this.directory, blob);
    try {
      rmSync(to, { force: true });
      linkSync(path, to);
    } catch (error) {
      if (errorCode(error) === "ENOENT") return false;
      throw error;
    }
    utimesSync(path, new Date(), new Date());
    this.note(blob, statSync(path).size);
    this.evict();
    return true;
  }

  private async fetch(request: BlobRequest, signal: AbortSignal): Promise<void> {
    for (let tries = 0, mismatches = 0; mismatches < MOST_MISMATCHES; tries++) {
      const draft = join(this.directory, `${randomUUID()}${DRAFT}`);
      let refusal: string | undefined;
      try {
        const answer = await this.source(request, tries, signal);
        if (typeof answer === "string") refusal = answer;
        else if (await receive(answer, draft, request.blob))
          return renameSync(draft, join(this.directory, request.blob));
        else mismatches++;
      } catch (error) {
        if (signal.aborted || ["ENOSPC", "EDQUOT", "EROFS", "EIO"].includes(errorCode(error))) throw error;
        this.log.warn({ attempt: request.attempt, reason: describeError(error) }, "cannot fetch a file yet");
      } finally {
        rmSync(draft, { force: true });
      }
      if (refusal !== undefined) throw new Error(refusal);
      await sleep(Math.min(FIRST_RETRY_MS * 2 ** tries, LONGEST_RETRY_MS), undefined, { signal });
    }
    throw new Error("the blob store's copy is damaged: it does not match its hash");
  }

  private note(blob: string, bytes: number): void {
    this.bytes += bytes - (this.kept.get(blob) ?? 0);
    this.kept.delete(blob);
    this.kept.set(blob, bytes);
  }

  private evict(): void {
    for (const blob of this.kept.keys()) {
      if (this.bytes <= this.limitBytes) return;
      this.drop(blob);
    }
  }

  private drop(blob: string): void {
    rmSync(join(this.directory, blob), { force: true });
    this.bytes -= this.kept.get(blob) ?? 0;
    this.kept.delete(blob);
  }
}

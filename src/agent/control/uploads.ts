import type { Cancel } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import { isSamePart, type ResultPart } from "../../model/base/results.ts";
import type { UploadReport } from "../../model/wire/protocol.ts";
import type { LocalExit } from "../ipc/messages.ts";
import type { AgentHost, UploadResult, UploadSource } from "./host.ts";
import { type LocalResult, localResult } from "./local-results.ts";

/** Large uploads have a queue of their own, so that no log waits behind them. */
const LARGE_BYTES = 64 * 1024 * 1024;

/** How many a queue sends at once. */
const AT_ONCE = { perUser: 4, total: 16 };

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 5_000;
/** However many uploads wait, together they try no more often than this. */
const RETRY_SPACING_MS = 20;

const PROGRESS_EVERY_MS = 1_000;
/** Each new cause is a commit, and its wording may change with every try. */
const CAUSE_EVERY_MS = 30_000;

/** Of a directory that does not fit in the blob store, the files up to this size are sent by themselves. */
const SMALL_FILE_BYTES = 1024 * 1024;

/** One user's part of a queue. */
interface UserQueue {
  waiting: Set<Upload>;
  active: number;
}

type Queue = Map<string, UserQueue>;

interface Upload extends ResultPart {
  attempt: AttemptId;
  local: LocalResult;
  userQueue: UserQueue;
  phase: "queued" | "sending" | "pausing";
  /** Ends its sending or its pause. */
  cancel?: Cancel;
  failures: number;
  causeToldAtMs?: number;
  triedSmallFiles?: boolean;
}

type UploadUpdate = Omit<UploadReport, "attempt" | keyof ResultPart>;

/** The next upload of the user who is sending least, unless the queue is at its limit. */
function nextIn(queue: Queue): Upload | undefined {
  let next: UserQueue | undefined;
  let active = 0;
  for (const userQueue of queue.values()) {
    active += userQueue.active;
    if (userQueue.waiting.size > 0 && userQueue.active < (next?.active ?? AT_ONCE.perUser)) next = userQueue;
  }
  return active < AT_ONCE.total ? next?.waiting.values().next().value : undefined;
}

/** Sends the results that one server orders. One that fails gives up its turn, and tries again after a pause. */
export class Uploads {
  private readonly exits = new Map<AttemptId, { exit: LocalExit; uploads: Set<Upload> }>();
  private readonly small: Queue = new Map();
  private readonly large: Queue = new Map();
  private pausing = 0;

  constructor(
    private readonly host: AgentHost,
    private readonly url: string,
    private readonly report: (update: UploadReport) => void,
  ) {}

  /** Remembers an exit whose output or files are still on the node. */
  note(exit: LocalExit): void {
    this.exits.set(exit.attempt, { exit, uploads: new Set() });
  }

  /** A part that is ordered again is tried at once. */
  order(attempt: AttemptId, parts: ResultPart[]): void {
    const known = this.exits.get(attempt);
    for (const part of parts) {
      const local = known ? localResult(known.exit, part) : {};
      const source = local.copy ?? local.inPlace;
      if (!known || !source) {
        this.report({ attempt, ...part, outcome: "lost", cause: "its node no longer has it" });
        continue;
      }
      const queue = (source.bytes ?? LARGE_BYTES) < LARGE_BYTES ? this.small : this.large;
      const user = known.exit.user ?? "";
      const userQueue = queue.get(user) ?? { waiting: new Set(), active: 0 };
      queue.set(user, userQueue);
      const earlier = [...known.uploads].find((each) => isSamePart(each, part));
      const upload = earlier ?? { attempt, ...part, local, userQueue, phase: "queued", failures: 0 };
      upload.causeToldAtMs = undefined;
      known.uploads.add(upload);
      if (upload.phase !== "sending") this.enqueue(upload);
    }
  }

  forget(attempt: AttemptId): void {
    for (const upload of this.exits.get(attempt)?.uploads ?? []) this.halt(upload);
    if (this.exits.delete(attempt)) this.advance();
  }

  close(): void {
    for (const { uploads } of this.exits.values()) for (const upload of uploads) this.halt(upload);
    this.exits.clear();
  }

  /** Takes an upload out of whatever phase it is in. */
  private halt(upload: Upload): void {
    upload.cancel?.();
    upload.cancel = undefined;
    upload.userQueue.waiting.delete(upload);
    if (upload.phase === "sending") upload.userQueue.active--;
    if (upload.phase === "pausing") this.pausing--;
    upload.phase = "queued";
  }

  private enqueue(upload: Upload): void {
    this.halt(upload);
    upload.userQueue.waiting.add(upload);
    this.advance();
  }

  private advance(): void {
    for (const queue of [this.small, this.large]) {
      for (let upload = nextIn(queue); upload; upload = nextIn(queue)) {
        upload.userQueue.waiting.delete(upload);
        upload.userQueue.active++;
        upload.phase = "sending";
        this.send(upload);
      }
    }
  }

  private send(upload: Upload): void {
    const { clock } = this.host;
    let toldAtMs = clock.monotonicMs();
    const progress = (sentBytes: number): void => {
      if (clock.monotonicMs() - toldAtMs < PROGRESS_EVERY_MS) return;
      toldAtMs = clock.monotonicMs();
      upload.causeToldAtMs = undefined;
      this.reportUpdate(upload, { outcome: "uploading", sentBytes });
    };
    const source = (upload.local.copy ?? upload.local.inPlace) as UploadSource;
    upload.cancel = this.host.upload(this.url, upload.attempt, source, {
      progress,
      done: (result) => this.sent(upload, result),
    });
  }

  private sent(upload: Upload, result: UploadResult): void {
    const { inPlace } = upload.local;
    if (!result.tooLarge || !inPlace || upload.triedSmallFiles) {
      this.conclude(upload, result);
      return;
    }
    const done = ({ outcome, stored }: UploadResult): void => {
      upload.triedSmallFiles = outcome !== "uploading";
      if (stored) upload.causeToldAtMs = undefined;
      this.conclude(upload, { ...result, stored });
    };
    const smallFiles = { ...inPlace, largestFileBytes: SMALL_FILE_BYTES };
    upload.cancel = this.host.upload(this.url, upload.attempt, smallFiles, { progress: () => undefined, done });
  }

  private conclude(upload: Upload, { tooLarge: _tooLarge, ...update }: UploadResult): void {
    this.halt(upload);
    if (update.outcome === "uploading") this.pause(upload, update);
    else {
      this.exits.get(upload.attempt)?.uploads.delete(upload);
      this.reportUpdate(upload, update);
    }
    this.advance();
  }

  private pause(upload: Upload, update: UploadUpdate): void {
    const { clock, log } = this.host;
    if (clock.monotonicMs() - (upload.causeToldAtMs ?? Number.NEGATIVE_INFINITY) >= CAUSE_EVERY_MS) {
      upload.causeToldAtMs = clock.monotonicMs();
      if (this.pausing === 0) log.warn({ attempt: upload.attempt, reason: update.cause }, "cannot upload results yet");
      this.reportUpdate(upload, update);
    }
    upload.phase = "pausing";
    const longestMs = Math.max(LONGEST_RETRY_MS, ++this.pausing * RETRY_SPACING_MS);
    upload.cancel = clock.after(Math.min(FIRST_RETRY_MS * 2 ** upload.failures++, longestMs), () =>
      this.enqueue(upload),
    );
  }

  private reportUpdate({ attempt, part, name }: Upload, update: UploadUpdate): void {
    this.report({ attempt, part, name, ...update });
  }
}

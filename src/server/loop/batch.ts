import { type Cluster, type Input, NO_PAST } from "../../core/cluster.ts";
import type { Reader } from "../../core/reader.ts";
import type { Log } from "../../model/base/host.ts";
import type { JobId } from "../../model/base/ids.ts";
import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import type { JobReferences } from "../../model/records/stored-state.ts";
import type { Past, PastQuery, Reply } from "../../model/wire/requests.ts";
import type { LeaderStore, RequestRecord } from "../../store/store.ts";
import type { Inbox } from "./inbox.ts";
import type { Envelope } from "./leader.ts";

export type Entry =
  | { kind: "input"; input: Input }
  | { kind: "request"; envelope: Envelope; answer(result: Result<Reply>): void }
  | { kind: "read"; query(reader: Reader): unknown; answer(result: Result<unknown>): void };

export type Call = Exclude<Entry, { kind: "input" }>;
export type RequestEntry = Extract<Entry, { kind: "request" }>;

export const INTERNAL_ERROR = refuse(
  "internal",
  "this request hit a bug in Berth and was not carried out; the server's log has the details",
);

export function keyOf({ caller, key }: Envelope): string {
  return `${caller} ${key}`;
}

function sizeOf({ jobs, pagesOf, apps }: PastQuery): number {
  return jobs.length + pagesOf.length + apps.length;
}

/** The entries that share one commit, and their answers, which wait for it. */
export class Batch {
  readonly requests: RequestRecord[] = [];
  readonly jobReferences: JobReferences[] = [];
  /** The entry that the core is handling, which is to blame if it throws. */
  current: Entry | undefined;
  private past: Past = NO_PAST;
  private readonly answered = new Map<string, RequestRecord>();
  private readonly answers: (() => void)[] = [];

  constructor(
    readonly entries: readonly Entry[],
    private readonly inbox: Inbox,
  ) {}

  /** Nothing else writes between two commits, so what is read here is still true when the core uses it. */
  async loadPast(cluster: Cluster, store: LeaderStore): Promise<void> {
    const envelopes = this.entries.flatMap((entry) => (entry.kind === "request" ? [entry.envelope] : []));
    const query = cluster.pastNeeded(envelopes, NO_PAST);
    if (envelopes.length + sizeOf(query) === 0) return;
    const { requests, ...past } = await store.loadPast({ requests: envelopes.map(keyOf), ...query });
    for (const record of requests) this.answered.set(record.key, record);
    const fuller = cluster.pastNeeded(envelopes, past);
    this.past = sizeOf(fuller) > sizeOf(query) ? await store.loadPast({ ...fuller, requests: [] }) : past;
  }

  apply(cluster: Cluster): void {
    for (const entry of this.entries) {
      this.current = entry;
      if (entry.kind === "input") cluster.handle(entry.input);
      else if (entry.kind === "request")
        this.inbox.serve(entry, cluster.nowMs, () => this.hold(entry, this.decide(cluster, entry)));
    }
    this.current = undefined;
    cluster.decide(this.past);
  }

  /** Reads change nothing, so one that throws costs only its own answer. */
  read(reader: Reader, log: Log): void {
    for (const entry of this.entries) {
      if (entry.kind !== "read") continue;
      try {
        this.hold(entry, ok(entry.query(reader)));
      } catch (error) {
        log.error({ err: error }, "a read hit a bug");
        this.hold(entry, INTERNAL_ERROR);
      }
    }
  }

  release(): void {
    for (const answer of this.answers) answer();
  }

  fail(refused: Refused): void {
    for (const entry of this.entries)
      if (entry.kind !== "input") entry.answer(entry === this.current ? INTERNAL_ERROR : refused);
  }

  private hold<T>(entry: { answer(result: Result<T>): void }, result: Result<T>): void {
    this.answers.push(() => entry.answer(result));
  }

  /** A refusal is not kept: it changed nothing, so a repeat may as well be decided afresh. */
  private decide(cluster: Cluster, { envelope }: RequestEntry): Result<Reply> {
    const { caller, fingerprint, request, contents = [] } = envelope;
    const key = keyOf(envelope);
    const earlier = this.answered.get(key);
    if (earlier?.fingerprint === fingerprint) return ok(earlier.reply as Reply);
    if (earlier) return refuse("conflict", "that idempotency key has been used for a different request");
    const result = envelope.recheck?.() ?? cluster.request(caller, request, this.past);
    if (!result.ok) return result;
    const record = { key, fingerprint, reply: result.value, atMs: cluster.nowMs };
    this.answered.set(key, record);
    this.requests.push(record);
    if (request.type === "submit")
      this.jobReferences.push({
        job: (result.value as Reply<"submit">).job.id as JobId,
        contents,
        staged: envelope.staged,
        blobs: request.job.blobs,
      });
    return result;
  }
}

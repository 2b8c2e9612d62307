import { FairQueue } from "../../core/collections/fair-queue.ts";
import { Throttle } from "../../core/state/throttle.ts";
import { fuelFor, PRICES } from "../../model/base/fuel.ts";
import { type Refused, refuse } from "../../model/base/refusal.ts";
import type { Entry, RequestEntry } from "./batch.ts";
import type { Envelope } from "./leader.ts";

const MAX_IN_BATCH = 2000;
const MAX_WAITING = 20_000;

const OVERLOADED = refuse("unavailable", "the server is overloaded; try again");

/** What a request costs outside the core: reading the past that it names, and storing its contents and its reply. */
function overheadOf({ request, contents = [] }: Envelope): number {
  const { after = [], afterAny = [] } = request.type === "submit" ? request.job.definition : {};
  const awaited = after.length + afterAny.length;
  const named = "jobs" in request ? request.jobs.length : 0;
  const characters = contents.reduce((total, { text }) => total + text.length, 0);
  return (1 + named) * PRICES.record + (1 + awaited) * PRICES.visit + characters * PRICES.character;
}

/** What waits for the commit loop. Agents' messages and reads keep their order, and users' requests take turns. */
export class Inbox {
  private readonly inOrder: Entry[] = [];
  private readonly requests = new FairQueue<RequestEntry>();
  private readonly throttle: Throttle;
  /** Those of the batch under way for which their users had no fuel left. */
  private deferred: RequestEntry[] = [];

  constructor(fuelPerMs?: number) {
    this.throttle = new Throttle(fuelPerMs);
  }

  /** When there is next something for a batch. It may be in the past. */
  get readyAtMs(): number {
    return this.inOrder.length > 0 ? 0 : this.throttle.readyAtMs(this.requests.users());
  }

  /** Agents' messages may be waiting for more than one batch. */
  get isBehind(): boolean {
    return this.inOrder.length > MAX_IN_BATCH;
  }

  notice(user: string, nowMs: number): void {
    this.throttle.notice(user, nowMs);
  }

  add(entry: Entry): Refused | undefined {
    if (entry.kind === "request") {
      if (this.requests.sizeOf(entry.envelope.caller) >= MAX_WAITING) return OVERLOADED;
      this.requests.push(entry.envelope.caller, entry);
    } else if (entry.kind === "read" && this.inOrder.length >= MAX_WAITING) return OVERLOADED;
    else this.inOrder.push(entry);
    return undefined;
  }

  /** The next batch. It takes no more of a user's requests than their remaining fuel could pay for. */
  take(nowMs: number): Entry[] {
    const entries = this.inOrder.splice(0, MAX_IN_BATCH);
    const most = entries.length + MAX_IN_BATCH;
    for (const user of this.requests.users()) {
      let fuel = this.throttle.fuelLeft(user, nowMs);
      for (const entry of this.requests.take(user, () => fuel > 0 && entries.length < most)) {
        entries.push(entry);
        // What a retry has read from the store can be a whole workflow.
        fuel = entry.envelope.request.type === "retry" ? 0 : fuel - overheadOf(entry.envelope);
      }
    }
    return entries;
  }

  /** Does a request's work at its user's expense, or keeps the request for a later batch if their fuel has run out. */
  serve(entry: RequestEntry, nowMs: number, work: () => void): void {
    const { envelope } = entry;
    if (this.throttle.fuelLeft(envelope.caller, nowMs) <= 0) this.deferred.push(entry);
    else this.throttle.charge(envelope.caller, overheadOf(envelope) + fuelFor(work));
  }

  endBatch(nowMs: number): void {
    for (const entry of this.deferred.reverse()) this.requests.unshift(entry.envelope.caller, entry);
    this.deferred = [];
    this.requests.rotate(this.throttle.endBatch(nowMs));
  }

  takeAll(): Entry[] {
    const requests = this.requests.users().flatMap((user) => [...this.requests.take(user, () => true)]);
    return [...this.inOrder.splice(0), ...requests];
  }
}

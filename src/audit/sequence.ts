import type { Counters } from "../model/records/stored-state.ts";
import type { HistoryEntry } from "../store/store.ts";
import type { Findings } from "./findings.ts";

/** An attempt that waited for its uploads has the time of its release, and none for its end. */
function timeOf(entry: HistoryEntry): number | undefined {
  if (entry.kind === "event") return entry.event.atMs;
  if (entry.kind === "placed") return entry.attempt.placedAtMs;
  return entry.attempt.released ? undefined : (entry.attempt.endedAtMs ?? 0);
}

/** The end of an attempt does not say which leader recorded it. */
function epochOf(entry: HistoryEntry): number | undefined {
  if (entry.kind === "event") return entry.event.epoch;
  return entry.kind === "placed" ? entry.attempt.epoch : undefined;
}

function span(first: number, last: number): string {
  return first === last ? `step ${first} is` : `steps ${first} to ${last} are`;
}

/** Checks that the steps form one unbroken line (P2), written by one leader after another (P9). */
export class Sequence {
  nowMs = 0;
  private seq = 0;
  private epoch = 0;
  private lastJob = 0;
  private lastAttempt = 0;

  constructor(
    private readonly findings: Findings,
    private readonly prunedToSeq: number,
    private readonly mendedSeq: number,
  ) {}

  /** Whether nothing has been pruned from around the present step. Before that, only each job by itself is whole. */
  get whole(): boolean {
    return this.seq > this.prunedToSeq;
  }

  /** Whether, besides, its time is the one that it was decided at. Only then can it be held against a reservation's. */
  get timed(): boolean {
    return this.whole && this.seq > this.mendedSeq;
  }

  step(entry: HistoryEntry): void {
    const expected = Math.max(this.seq, this.prunedToSeq) + 1;
    if (entry.seq <= this.seq) this.report("P2", `step ${entry.seq} is recorded twice, or out of order`, entry);
    else if (entry.seq > expected) this.report("P2", `${span(expected, entry.seq - 1)} missing`, entry);
    this.seq = Math.max(this.seq, entry.seq);

    const epoch = epochOf(entry) ?? this.epoch;
    if (epoch < this.epoch) {
      const message = `the leader of epoch ${epoch} decided step ${entry.seq}, after epoch ${this.epoch} began`;
      this.report("P9", message, entry);
    }
    this.epoch = Math.max(this.epoch, epoch);

    const atMs = timeOf(entry) ?? this.nowMs;
    if (atMs < this.nowMs) this.report("P9", `time ran back by ${this.nowMs - atMs} ms at step ${entry.seq}`, entry);
    this.nowMs = atMs;

    if (entry.kind === "placed") this.lastAttempt = Math.max(this.lastAttempt, entry.attempt.id);
    else if (entry.kind === "event" && entry.event.type === "job.submitted") {
      const { job } = entry.event;
      if (job <= this.lastJob) this.report("P2", `the job id ${job} was given out after ${this.lastJob}`, entry);
      this.lastJob = job;
    }
  }

  finish(counters: Counters | null): void {
    const { lastSeq = 0, lastJob = 0, lastAttempt = 0 } = counters ?? {};
    const reached = Math.max(this.seq, this.prunedToSeq);
    if (reached < lastSeq) this.findings.add("P2", `${span(reached + 1, lastSeq)} missing`);
    if (reached > lastSeq || this.lastJob > lastJob || this.lastAttempt > lastAttempt) {
      this.findings.add("P2", "the stored counters are behind the history, so that ids would be given out again");
    }
  }

  private report(promise: "P2" | "P9", message: string, entry: HistoryEntry): void {
    const evidence = entry.kind === "event" ? { events: [entry.seq] } : { attempts: [entry.attempt] };
    this.findings.add(promise, message, evidence);
  }
}

import type { AttemptRecord } from "../model/records/attempt.ts";
import type { JobRecord } from "../model/records/job.ts";
import type { Findings } from "./findings.ts";
import { allowsRerun, type RetriesUsed } from "./tasks.ts";

/** Follows a gang from one round of attempts to the next: each is placed and stopped whole (P7), and earned (P4). */
export class Gang {
  /** Whether the last round did the gang's work. */
  succeeded = false;
  private round: AttemptRecord[] = [];
  private readonly live = new Set<number>();
  private spent: RetriesUsed = { failures: 0, losses: 0 };
  /** Undefined while nothing has ended the round. */
  private mayRerun: boolean | undefined = true;

  constructor(
    private readonly findings: Findings,
    private readonly job: JobRecord<"gang">,
  ) {}

  /** Why the attempt should not have been placed, if it should not. A round's placements are consecutive steps. */
  start(attempt: AttemptRecord): string | undefined {
    const joins = this.round.at(-1)?.placedSeq === attempt.placedSeq - 1 && !this.isFull();
    const objection = joins ? undefined : this.beginRound();
    this.round.push(attempt);
    this.live.add(attempt.id);
    return objection;
  }

  /** `nearWindow`: a rank may fail because a launcher is clearing one of its peers for a reservation, at no cost. */
  end(attempt: AttemptRecord, nearWindow: () => boolean): void {
    const { state, stopCause, position, reason } = attempt;
    const { definition } = this.job;
    const first = this.live.size === this.round.length;
    if (first) this.checkWhole();
    this.live.delete(attempt.id);
    const byMaster = position === 0 && this.job.gang.stopWhen === "master-done";
    if (state === "succeeded" && (byMaster || this.live.size === 0)) {
      this.succeeded ||= byMaster || this.round.every((rank) => rank.state === "succeeded");
    }
    const finished = state === "succeeded" || reason === "incomplete";
    if (this.mayRerun !== undefined || (finished && !byMaster)) return;

    const unstopped = this.round.filter((rank) => this.live.has(rank.id) && rank.stopCause === null && !rank.released);
    if (unstopped.length > 0) {
      const message = `attempt ${attempt.id} ended the gang of job ${this.job.id}, but other ranks were not stopped`;
      this.findings.add("P7", message, { attempts: [attempt, ...unstopped] });
    }
    const evicted = ["drain", "preemption", "reservation", "requeue", "disabled"].includes(stopCause ?? "");
    const excused = reason === "exit" && !definition.policy.atMostOnce && nearWindow();
    this.mayRerun = excused || allowsRerun({ state: evicted ? "preempted" : state, reason }, this.spent, definition);
  }

  reopen(): void {
    this.spent = { failures: 0, losses: 0 };
    this.mayRerun = true;
  }

  /** For the end of the history: a round in which some rank has ended was checked then. */
  finish(): void {
    if (this.live.size > 0 && this.live.size === this.round.length) this.checkWhole();
  }

  private isFull(): boolean {
    return this.round.length >= this.job.definition.taskCount;
  }

  private beginRound(): string | undefined {
    const { live, mayRerun } = this;
    const objection = live.size > 0 ? "earlier ranks were running" : mayRerun ? undefined : "the gang had no try left";
    this.finish();
    this.round = [];
    live.clear();
    this.mayRerun = undefined;
    this.succeeded = false;
    return objection;
  }

  private checkWhole(): void {
    const { id, definition } = this.job;
    const ranks = new Set(this.round.map(({ position }) => position)).size;
    const nodes = new Set(this.round.map(({ node }) => node)).size;
    if (ranks === definition.taskCount && nodes === ranks) return;
    const message = `job ${id} is a gang of ${definition.taskCount}, but was placed as ${ranks} on ${nodes} of the nodes`;
    this.findings.add("P7", message, { attempts: this.round });
  }
}

/** Follows the job that holds the resources of a gang of pods. It is placed once and whole, and may share nodes (P7). */
export class PodGang {
  private readonly places: AttemptRecord[] = [];

  constructor(
    private readonly findings: Findings,
    private readonly job: JobRecord,
  ) {}

  add(attempt: AttemptRecord): void {
    this.places.push(attempt);
  }

  finish(): void {
    const fault = this.places.length > 0 && this.fault();
    if (fault)
      this.findings.add("P7", `job ${this.job.id} holds a gang's resources, but ${fault}`, { attempts: this.places });
  }

  private fault(): string | undefined {
    const { places } = this;
    const { taskCount, parts } = this.job.definition;
    const together = places.filter(({ placedSeq }, at) => placedSeq - at === places[0]?.placedSeq).length;
    if (together !== taskCount || places.length !== taskCount)
      return `${together} of its ${taskCount} were placed together`;
    const nodes = places.toSorted((a, b) => a.position - b.position).map(({ node }) => node);
    for (const { shape, count } of parts) {
      const { size } = new Set(nodes.splice(0, count));
      if (shape.kube?.apart && size < count) return "members that must be apart share a node";
    }
    return undefined;
  }
}

import { GPUS } from "../../../model/base/resources.ts";
import { hasEnded, type StopCause } from "../../../model/base/states.ts";
import type { JobRecord, Verdict } from "../../../model/records/job.ts";
import { BaseController } from "../../lifecycle/base-controller.ts";
import { orderStart } from "../../lifecycle/orders.ts";
import { OUTCOMES, TASK_STATE_AFTER, triesAfter } from "../../lifecycle/outcomes.ts";
import { requestStop } from "../../lifecycle/stop.ts";
import type { Allocation } from "../../state/live/allocation.ts";
import type { Attempt, AttemptOutcome, Exit } from "../../state/live/attempt.ts";
import type { Assignment } from "../../state/live/controller.ts";
import { type KindModule, NO_TRAITS } from "../../state/live/kind.ts";
import type { State } from "../../state/state.ts";

/** A gang's tasks are its ranks. They start all at once, each on a node of its own, and the first to fail stops the rest. */
class GangController extends BaseController<JobRecord<"gang">> {
  override assign(allocations: readonly Allocation[]): Assignment[] {
    this.job.record.gang.placement = {
      masterPort: allocations[0]?.ports[0] as number,
      peers: allocations.map(({ node, resources }) => ({
        node: node.name,
        address: node.record.info.address,
        gpus: resources[GPUS] ?? 0,
      })),
    };
    return super.assign(allocations);
  }

  override orderStart(attempt: Attempt): void {
    const { definition, gang } = this.job.record;
    orderStart(this.state, attempt, definition, { gang: gang.placement, port: null });
  }

  override stop(_rank: Attempt, cause: StopCause): void {
    this.end(OUTCOMES[cause].verdict, cause);
  }

  released(attempt: Attempt): void {
    if (this.isMaster(attempt)) this.end("succeeded", "gang");
  }

  /** A rank whose results are incomplete fails, but has done its work as far as the others are concerned. */
  override conclude(attempt: Attempt, outcome: AttemptOutcome, { ending }: Exit): boolean {
    const { record, tasks } = this.job;
    const finished = outcome.verdict === "succeeded" || outcome === OUTCOMES.incomplete;
    if (!finished) this.end(outcome === OUTCOMES.exit && this.isBeingCleared() ? "requeue" : outcome.verdict, "gang");
    else if (this.isMaster(attempt)) this.end("succeeded", "gang");

    const verdict = record.gang.verdict ?? "succeeded";
    const bystander = verdict === "failed" && outcome === OUTCOMES.gang;
    const own = finished ? outcome.verdict : verdict;
    tasks.set(attempt.record.position, bystander ? "cancelled" : TASK_STATE_AFTER[own]);
    if (own === "failed") record.reason ??= outcome.reason;
    if (this.job.liveCount === 0) this.concludeTry(verdict);
    return ending !== "stopped";
  }

  override review(): void {
    super.review();
    const { record } = this.job;
    if (record.gang.verdict && !hasEnded(record.state)) record.state = "stopping";
  }

  /** The first thing to end a gang decides for all its ranks, whose own exits then only echo it. */
  private end(verdict: Verdict, cause: StopCause): void {
    const { record, tasks } = this.job;
    if (cause === "cancel") record.gang.verdict = "cancelled";
    record.gang.verdict ??= this.allowed(verdict, tasks.triesAt(0));
    for (const rank of this.job.live) requestStop(this.state, rank, cause);
  }

  /** The last rank has gone. If the gang is to run again, all of it does. */
  private concludeTry(verdict: Verdict): void {
    const { record, tasks } = this.job;
    Object.assign(record.gang, { verdict: null, placement: null });
    tasks.setTries(0, triesAfter(verdict, tasks.triesAt(0)));
    if (TASK_STATE_AFTER[verdict] !== "pending" || tasks.counts.pending === 0) return;
    for (const position of tasks.positionsOf(["succeeded", "failed"])) tasks.set(position, "pending");
    if (record.reason === OUTCOMES.incomplete.reason) record.reason = null;
  }

  /** A rank may fail only because a launcher has begun to clear one of its peers for a reservation. */
  private isBeingCleared(): boolean {
    return [...this.job.attempts].some(
      ({ record }) => record.stopBy !== null && record.stopBy.termAtMs <= this.state.nowMs,
    );
  }

  private isMaster({ record }: Attempt): boolean {
    return record.position === 0 && this.job.record.gang.stopWhen === "master-done";
  }
}

export function gangKind(state: State): KindModule<"gang"> {
  return {
    traits: { ...NO_TRAITS, together: true, leaderPort: true },
    newRecord: (common, { work: { kind, stopWhen } }) =>
      Object.assign(common, { kind, gang: { stopWhen, placement: null, verdict: null } }),
    control: (job) => new GangController(state, job),
  };
}

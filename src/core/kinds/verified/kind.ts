import { type IndexRange, includesIndex } from "../../../model/base/ranges.ts";
import type { PageState } from "../../../model/base/task-pages.ts";
import type { Submission } from "../../../model/job/submission.ts";
import type { CommonJobRecord, JobRecord } from "../../../model/records/job.ts";
import type { QuorumRecord } from "../../../model/records/quorum.ts";
import { BaseController } from "../../lifecycle/base-controller.ts";
import type { Allocation } from "../../state/live/allocation.ts";
import type { Attempt, AttemptOutcome, Exit } from "../../state/live/attempt.ts";
import type { Assignment, Controller, Finding } from "../../state/live/controller.ts";
import type { JobOf } from "../../state/live/job.ts";
import { type KindModule, NO_TRAITS, type StoredParts } from "../../state/live/kind.ts";
import type { Node } from "../../state/live/node.ts";
import type { State } from "../../state/state.ts";
import { Unsaved } from "../../state/table.ts";
import { chooseQuorum, openQuorum, saveQuorum } from "./copies.ts";
import { Quorums } from "./quorums.ts";
import { concludeCopy } from "./votes.ts";

const HAS_HAD_ALL: Finding = { code: "copies", reason: "a copy of each task that waits has run or is running" };

/** A verified task runs as several copies, on different nodes, until enough of them give the same result. */
class VerifiedController extends BaseController<JobRecord<"verified">> {
  constructor(
    state: State,
    private readonly quorums: Quorums,
  ) {
    super(state, quorums.job);
  }

  override get startable(): number {
    return this.quorums.startsWanted;
  }

  /** A job that wants only further copies is like no other. */
  get fitKey(): string | undefined {
    return this.quorums.fresh === 0 ? `job ${this.job.record.id}` : undefined;
  }

  get parts(): StoredParts {
    return { quorums: Array.from(this.quorums.byPosition.values(), ({ record }) => record) };
  }

  override objection({ name }: Node): Finding | undefined {
    return this.quorums.accepts(name) ? undefined : HAS_HAD_ALL;
  }

  override assign(allocations: readonly Allocation[]): Assignment[] {
    return allocations.map(({ node }) => {
      const { record } = chooseQuorum(this.state, this.quorums, node);
      this.job.tasks.set(record.position, "running");
      this.quorums.unsaved.add(record);
      return { position: record.position, copy: true };
    });
  }

  track(attempt: Attempt): void {
    const quorum = this.quorums.byPosition.get(attempt.record.position);
    if (quorum?.copies.add(attempt)) this.quorums.file(quorum);
  }

  override conclude(attempt: Attempt, outcome: AttemptOutcome, exit: Exit): boolean {
    return concludeCopy(this.state, attempt, this.quorums, outcome, exit);
  }

  override cancelTasks(tasks: IndexRange[], by: string): void {
    const isNamed = includesIndex(tasks);
    for (const [position, quorum] of [...this.quorums.byPosition]) {
      if (!isNamed(this.job.indices.indexAt(position)) || this.job.tasks.stateAt(position) !== "pending") continue;
      quorum.record.verdict = "cancelled";
      saveQuorum(this.quorums, quorum);
    }
    super.cancelTasks(tasks, by);
  }

  override reopen(spans: IndexRange[], states: PageState[]): void {
    for (const position of this.job.tasks.positionsOf(states, spans)) openQuorum(this.state, this.quorums, position);
  }
}

export class VerifiedKind implements KindModule<"verified"> {
  readonly traits = { ...NO_TRAITS, comparesResults: true };
  readonly unsaved: Unsaved<QuorumRecord>;

  constructor(private readonly state: State) {
    this.unsaved = new Unsaved(state.outbox, ({ job, position }) => `${job} ${position}`);
  }

  newRecord(common: CommonJobRecord, { work: { kind, share } }: Submission<"verified">): JobRecord<"verified"> {
    const { entropy, hash } = this.state.settings;
    return Object.assign(common, { kind, verify: { share, seed: hash(`${entropy} ${common.id}`), distrusted: [] } });
  }

  control(job: JobOf<"verified">, { quorums: stored = [] }: StoredParts): Controller {
    return new VerifiedController(this.state, new Quorums(job, this.unsaved, stored));
  }
}

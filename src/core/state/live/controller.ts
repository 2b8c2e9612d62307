import type { IndexRange } from "../../../model/base/ranges.ts";
import type { Refused } from "../../../model/base/refusal.ts";
import type { StopCause } from "../../../model/base/states.ts";
import type { PageState } from "../../../model/base/task-pages.ts";
import type { TaskOutputs } from "../../../model/job/file-spec.ts";
import type { AttemptRecord } from "../../../model/records/attempt.ts";
import type { HealthReport } from "../../../model/wire/protocol.ts";
import type { Past, Request } from "../../../model/wire/requests.ts";
import type { WhyView } from "../../../model/wire/views.ts";
import type { Allocation } from "./allocation.ts";
import type { Attempt, AttemptOutcome, Exit } from "./attempt.ts";
import type { Job } from "./job.ts";
import type { StoredParts } from "./kind.ts";
import type { Node } from "./node.ts";

/** One answer to "why does it wait?". */
export type Finding = Pick<WhyView, "code" | "reason"> &
  Partial<Pick<WhyView, "details" | "suggestions" | "hold" | "upload">> & { startsAtMs?: number };

/** The store's answer for a batch, and the applications that the agenda had asked it about. */
export interface Recalled {
  past: Past;
  apps: ReadonlyMap<string, unknown>;
}

/** Something on the agenda: a job, or a part of one that its controller attends to by itself. */
export type AgendaItem = Job | { readonly job: Job; woken: boolean };

/** Which task an allocation is for, with what the kind adds to the attempt's record. */
export type Assignment = Pick<AttemptRecord, "position" | "replica" | "copy">;

/** What the scheduler asks of a job. */
interface Schedulable {
  /** How many of its tasks could start now, if the job as a whole may. */
  readonly startable: number;
  /** It may start nothing for now. */
  readonly withheld?: boolean;
  /** It may not be preempted for now. */
  readonly spared?: boolean;
  /** Equal for jobs with the same objections. */
  readonly fitKey?: string | undefined;
  /** Why it will not have a node that suits its demand. */
  objection(node: Node): Finding | undefined;
  /** Puts the nodes that would take it in its own order. */
  prefer?(nodes: Iterable<Node>): Iterable<Node>;
}

/** What the lifecycle tells a job of its attempts. */
interface AttemptOwner {
  /** Picks a task for each allocation, and marks it as running. */
  assign(allocations: readonly Allocation[]): Assignment[];
  /** For an attempt that is new or loaded. */
  track?(attempt: Attempt): void;
  orderStart(attempt: Attempt): void;
  orderStop(attempt: Attempt): void;
  /** Stops an attempt, and any that cannot go on without it. The caller settles the job. */
  stop(attempt: Attempt, cause: StopCause): void;
  probed?(attempt: Attempt, report: HealthReport): void;
  /** Its processes are gone, and its end waits for its uploads. */
  released?(attempt: Attempt): void;
  /** Decides what follows from an attempt's end. Says whether its result is the task's, at least until another has one. */
  conclude(attempt: Attempt, outcome: AttemptOutcome, exit: Exit): boolean;
}

export interface Controller extends Schedulable, AttemptOwner {
  /** Roughly the memory that its own part of the job takes, if a submitter can make that large. */
  readonly bytes?: number;
  /** What it keeps in memory for its job, for a retry in the batch in which that ended. */
  readonly parts?: StoredParts;
  /** The job has become live, or has ceased to be. The kind files it in its indexes, or takes it out. */
  activate?(): void;
  retire?(): void;
  /** Brings the job's counts and state up to date, after any change. */
  review(): void;
  /** For an item on the agenda. Says whether the job is to be settled, which is the default. */
  attend?(item: AgendaItem, recalled: Recalled): boolean;
  /** Takes on a job that it has made. */
  adopt?(child: Job): Parent;
  suspensionChanged?(by: string | null): void;

  /** A cancel would still do something. */
  readonly cancellable: boolean;
  cancel(by: string): void;
  /** After each of these, the caller settles the job. */
  cancelTasks(tasks: IndexRange[], by: string): void;
  /** Has the tasks at these positions that are in one of these states run again. */
  reopen(spans: IndexRange[], states: PageState[]): void;
  /** The same for a job with steps. Says how many are to run again. */
  reopenSteps?(): number;
  resumePaused?(request: Request<"resume">, by: string): Refused | undefined;

  /** Why it waits, if the reason lies with its kind. Only with `inside` may that quote the job's contents. */
  explain?(inside: boolean, explainOther: (job: Job) => Finding): Finding | undefined;
  /** What else would help it to find nodes. */
  readonly advice?: string[];
}

/** The job that made another, as that one sees it. */
export interface Parent {
  readonly job: Job;
  /** The child is to start nothing more. */
  readonly withholds: boolean;
  attemptEnded?(attempt: AttemptRecord, outputs: TaskOutputs | undefined): void;
  /** The child has been reviewed, and may have ended. */
  reviewed(): void;
}

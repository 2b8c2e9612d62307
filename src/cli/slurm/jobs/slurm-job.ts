import type { Berth } from "../../../client/berth.ts";
import { includesIndex } from "../../../model/base/ranges.ts";
import { hasEnded, type TaskState } from "../../../model/base/states.ts";
import { taskJobId } from "../../../model/job/slurm-names.ts";
import type { SpecView } from "../../../model/wire/api.ts";
import type { AttemptView, JobView, TaskView } from "../../../model/wire/views.ts";
import { formatIndices } from "../../jobs/outcome.ts";
import { specIfAllowed } from "../../jobs/selection.ts";
import type { FoundJob } from "./ids.ts";
import { type SlurmState, stateOf, waitingReason } from "./states.ts";

const LIVE: TaskState[] = ["pending", "suspended", "running", "stopping"];

/** What Slurm would call a job: a job of Berth's, one task of an array, or all of an array's tasks that wait. */
export class SlurmJob {
  readonly state: SlurmState;
  /** By rank. */
  readonly attempts: AttemptView[];
  private knownSpec: Promise<SpecView | undefined> | undefined;

  /** `indices` is `3`, or for those that wait `[4-9%2]`. */
  constructor(
    private readonly berth: Berth,
    readonly job: JobView,
    readonly tasks: TaskView[],
    readonly indices?: string,
  ) {
    const { state, reason } = indices === undefined ? job : (tasks[0] as TaskView);
    this.attempts = tasks.flatMap((task) => (isWaiting(task) ? [] : (task.attempts.at(-1) ?? [])));
    const isSuspendedButRunning = state === "suspended" && this.attempts.length > 0;
    this.state = stateOf(isSuspendedButRunning ? "running" : state, reason);
  }

  get id(): string {
    return this.indices === undefined ? String(this.job.id) : `${this.job.id}_${this.indices}`;
  }

  /** As SLURM_JOB_ID has it. */
  get rawId(): string {
    return /^\d+$/.test(this.indices ?? "") ? taskJobId(this.job.id, this.indices as string) : String(this.job.id);
  }

  get nodes(): string[] {
    return [...new Set(this.attempts.map(({ node }) => node))];
  }

  get nodeCount(): number {
    return this.job.nodes ?? 1;
  }

  /** Every node is taken to have what the first has. */
  get cpus(): number {
    return Math.ceil(this.job.resources.cpus ?? 0) * this.nodeCount;
  }

  get startedAt(): string | null {
    return this.job.kind === "batch" ? (this.attempts[0]?.startedAt ?? null) : this.job.startedAt;
  }

  get endedAt(): string | null {
    if (this.indices === undefined) return this.job.endedAt;
    return hasEnded((this.tasks[0] as TaskView).state) ? (this.attempts[0]?.endedAt ?? this.job.endedAt) : null;
  }

  get elapsedMs(): number {
    const { startedAt, endedAt } = this;
    return startedAt ? Math.max(0, (endedAt ? Date.parse(endedAt) : Date.now()) - Date.parse(startedAt)) : 0;
  }

  /** `code:signal` */
  get exitCode(): string {
    const { exitCode, reason } = this.attempts[0] ?? {};
    if (!exitCode) return this.state === "FAILED" ? "1:0" : "0:0";
    return reason !== "exit" && exitCode > 128 ? `0:${exitCode - 128}` : `${exitCode}:0`;
  }

  get restarts(): number {
    return Math.max(0, (this.tasks[0]?.attempts.length ?? 0) - (this.state === "PENDING" ? 0 : 1));
  }

  async reason(): Promise<string> {
    if (this.state === "PENDING") return waitingReason(await this.berth.why(this.job.id));
    return (
      { FAILED: "NonZeroExitCode", TIMEOUT: "TimeLimit", OUT_OF_MEMORY: "OutOfMemory" }[this.state as string] ?? "None"
    );
  }

  async expectedStart(): Promise<string | null> {
    return this.state === "PENDING" ? (await this.berth.why(this.job.id)).expectedStart : this.startedAt;
  }

  /** Undefined for someone else's job. */
  spec(): Promise<SpecView | undefined> {
    this.knownSpec ??= specIfAllowed(this.berth, this.job.id);
    return this.knownSpec;
  }
}

function isWaiting({ state }: TaskView): boolean {
  return state === "pending" || state === "suspended";
}

async function* tasksOf(berth: Berth, { job, tasks: ranges }: FoundJob, live: boolean): AsyncGenerator<TaskView> {
  if (job.kind !== "batch") return;
  const [from, last = Number.POSITIVE_INFINITY] = [ranges?.[0]?.[0], ranges?.at(-1)?.[1]];
  const state = live && job.nodes === null && job.taskCount > 1 ? LIVE : undefined;
  const isWanted = ranges && includesIndex(ranges);
  for await (const task of berth.allTasks(job.id, { from, state })) {
    if (task.index > last) return;
    if (isWanted?.(task.index) ?? true) yield task;
  }
}

/** With `live`, an array's ended tasks are not even read. Unless `unfold`, its waiting ones come first, as one entry. */
export async function slurmJobsOf(
  berth: Berth,
  found: FoundJob,
  { live = false, unfold = false } = {},
): Promise<SlurmJob[]> {
  const { job } = found;
  const [slurmJobs, own, waiting]: [SlurmJob[], TaskView[], number[]] = [[], [], []];
  let firstWaiting: TaskView | undefined;
  for await (const task of tasksOf(berth, found, live)) {
    const isArray = job.nodes === null && (job.taskCount > 1 || task.index > 0 || found.tasks !== undefined);
    if (!isArray) own.push(task);
    else if (unfold || !isWaiting(task)) slurmJobs.push(new SlurmJob(berth, job, [task], String(task.index)));
    else {
      firstWaiting ??= task;
      waiting.push(task.index);
    }
  }
  if (own.length > 0 || job.kind !== "batch") return [new SlurmJob(berth, job, own)];
  if (!firstWaiting) return slurmJobs;
  const folded = `[${formatIndices(waiting)}${job.maxParallel ? `%${job.maxParallel}` : ""}]`;
  return [new SlurmJob(berth, job, [firstWaiting], folded), ...slurmJobs];
}

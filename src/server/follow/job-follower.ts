import type { FastifyReply } from "fastify";
import { formatRanges, IndexMap } from "../../model/base/ranges.ts";
import { hasEnded } from "../../model/base/states.ts";
import type { AttemptRecord } from "../../model/records/attempt.ts";
import { type JobRecord, publicKind } from "../../model/records/job.ts";
import type { FollowFrame, FollowQuery } from "../../model/wire/api.ts";
import { jobView } from "../../model/wire/record-views.ts";
import type { JobView, TaskView } from "../../model/wire/views.ts";
import { type FrameStream, streamFrames } from "../api/frame-stream.ts";
import type { RequestScope } from "../api/request-scope.ts";
import { HttpRefusal } from "../http/errors.ts";
import type { Leader } from "../loop/leader.ts";
import { noSuchJob } from "../views/job-refs.ts";
import { withReasons } from "../views/jobs.ts";
import { readTask } from "../views/tasks.ts";
import { attemptsOf } from "./attempt-source.ts";
import { commitsOf, type JobListener } from "./commits.ts";
import { Cursor } from "./cursor.ts";
import { OutputFeed } from "./output-feed.ts";
import type { FollowContext } from "./stream-reader.ts";
import { Wakeup } from "./wakeup.ts";

export interface Following {
  context: FollowContext;
  leader: Leader;
  scope: RequestScope;
  job: JobRecord;
  query: FollowQuery;
  /** Whether the follower may see items and attempts' messages. */
  inside: boolean;
}

/** What need not be instant, such as progress and the output of an array's short tasks, is seen to this often at most. */
const PACE_MS = 100;

export function followJob(following: Following, reply: FastifyReply): Promise<void> {
  const { context, leader, job, query } = following;
  const user = reply.request.user.name;
  const cursor = new Cursor(query.cursor);
  const position = query.task === undefined ? undefined : positionOf(query.task, job);
  return streamFrames<FollowFrame>(reply, context, leader, (frames) => {
    const source = attemptsOf(context.store, job, position);
    // The output of a pod that is not one of Berth's jobs is Kubernetes' alone.
    const feed =
      query.output && publicKind(job) !== "pod"
        ? new OutputFeed({ context, leader, user, cursor, frames, paces: query.pace ?? false }, source)
        : undefined;
    return new JobFollower(following, position, frames, feed).run();
  });
}

export function positionOf(index: number, { id, definition: { indices } }: JobRecord): number {
  const position = new IndexMap(indices).positionOf(index);
  if (position !== undefined) return position;
  const has = `${formatRanges(indices.slice(0, 10)) || "none"}${indices.length > 10 ? ",…" : ""}`;
  throw new HttpRefusal("not_found", `job ${id} has no task ${index}; it has ${has}`);
}

/**
 * Commits only mark what is stale. The follower then pulls from the store at its own pace, so a slow one costs no
 * memory, and one that wants no output reads nothing until the end.
 */
class JobFollower implements JobListener {
  private readonly wakeup: Wakeup;
  private view: JobView;
  private shown: JobView | undefined;
  private anAttemptEnded = true;
  private liveAttemptsChanged = true;

  constructor(
    private readonly following: Following,
    private readonly position: number | undefined,
    private readonly frames: FrameStream<FollowFrame>,
    private readonly feed: OutputFeed | undefined,
  ) {
    this.wakeup = new Wakeup(frames.signal);
    this.view = jobView(following.job);
  }

  job(record: JobRecord): void {
    const wasShown = this.view === this.shown;
    this.view = jobView(record);
    if (wasShown || hasEnded(record.state)) this.wakeup.wake();
  }

  attempt(record: AttemptRecord, position: number): void {
    if (this.position !== undefined && position !== this.position) return;
    if (!this.feed && this.position === undefined) return;
    // While it is behind, its next wake-up is set already.
    if (!this.liveAttemptsChanged || this.position !== undefined) this.wakeup.wake();
    this.liveAttemptsChanged = true;
    if (record.endedSeq === null) return;
    this.anAttemptEnded = true;
    this.feed?.attemptEnded(record.id);
  }

  async run(): Promise<void> {
    await this.subscribe();
    await this.showJob();
    const end = this.following.query.follow ? await this.untilEnded() : await this.asItIs();
    await this.frames.send({ type: "end", ...end });
  }

  /** A commit may have come between the finding of the job and now. */
  private async subscribe(): Promise<void> {
    const { context, leader, job } = this.following;
    const found = this.view;
    commitsOf(leader).onJob(job.id, this, this.frames.signal);
    const record = (await context.store.job(job.id)) ?? noSuchJob(job.id);
    if (this.view === found) this.view = jobView(record);
  }

  private async untilEnded(): Promise<{ job: JobView; task: TaskView | null }> {
    let dueMs = performance.now() + PACE_MS;
    for (let due = true; ; due = performance.now() >= dueMs) {
      // The end is noted before the output is read, so that the output is whole.
      const job = this.view;
      const ended = this.anAttemptEnded && (due || this.position !== undefined);
      if (ended) this.anAttemptEnded = false;
      const checkTask = this.position !== undefined && (ended || due);
      const task = hasEnded(job.state) || checkTask ? await this.readTask() : null;
      const over = hasEnded(job.state) || (task !== null && hasEnded(task.state) && !task.verification?.provisional);
      if (ended || over) await this.feed?.sendEnded();
      if (over) return { job: hasEnded(job.state) ? job : this.view, task };
      if (due) {
        dueMs = performance.now() + PACE_MS;
        await this.catchUp(job);
      }
      const behind = this.view !== this.shown || (this.feed && (this.liveAttemptsChanged || this.anAttemptEnded));
      await this.wakeup.wait(behind ? dueMs - performance.now() : undefined);
    }
  }

  private async catchUp(job: JobView): Promise<void> {
    if (job !== this.shown) await this.showJob(job);
    if (!this.feed || !this.liveAttemptsChanged) return;
    this.liveAttemptsChanged = false;
    if (await this.feed.tailRunning()) this.liveAttemptsChanged = true;
  }

  private async asItIs(): Promise<{ job: JobView; task: TaskView | null }> {
    const end = { job: this.view, task: await this.readTask() };
    await this.feed?.sendEnded();
    if (!hasEnded(end.job.state)) {
      await this.feed?.sendRunning();
      if (this.feed && end.job.verify) {
        const message = `job ${end.job.id} is verified, so output that is not yet agreed, or is provisional, is left out`;
        await this.frames.send({ type: "warning", message });
      }
      // An attempt that ended meanwhile may have been forgotten by its node before it was asked.
      await this.feed?.sendEnded();
    }
    return end;
  }

  private async showJob(view = this.view): Promise<void> {
    this.shown = view;
    const [job = view] = await withReasons(this.following.scope, [view]);
    await this.frames.send({ type: "job", job });
  }

  /** The task asked for, or the job's only one. */
  private async readTask(): Promise<TaskView | null> {
    const { context, job, query, inside } = this.following;
    if (query.task === undefined && (job.definition.taskCount > 1 || job.kind === "workflow")) return null;
    return readTask(context.store, job, query.task, inside);
  }
}

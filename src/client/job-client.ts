import type { Socket } from "node:net";
import type { Bundle } from "../model/job/file-spec.ts";
import type { JobSpec } from "../model/job/spec.ts";
import type * as api from "../model/wire/api.ts";
import type { TaskFiles } from "../model/wire/file-views.ts";
import type * as views from "../model/wire/views.ts";
import type { StepView } from "../model/wire/workflow-views.ts";
import { type FollowOptions, followJob, type JobEnd, type JobFrame } from "./follow.ts";
import { type ExecOptions, openProcess, openSession } from "./sessions/open.ts";
import type { RemoteProcess } from "./sessions/remote-process.ts";
import type { DownloadOptions } from "./transfers/downloads.ts";
import type { UploadOptions } from "./transfers/upload.ts";
import { type BerthOptions, Connection } from "./transport/connection.ts";
import type { StreamOptions } from "./transport/streams.ts";

/** A job's id, or a name: your live job of that name, else your latest. */
export type JobRef = number | string;

const PAGE = 1_000;

const jobPath = (ref: JobRef): string => `/v1/jobs/${encodeURIComponent(ref)}`;

/** Reads page after page. `readPage` gets the last row of the one before. */
async function* allPages<Row>(readPage: (last?: Row) => Promise<Row[]>): AsyncGenerator<Row> {
  for (let page = await readPage(); ; page = await readPage(page.at(-1))) {
    yield* page;
    if (page.length < PAGE) return;
  }
}

/** The SDK's calls on jobs, their files and their processes. `Berth` adds those on the rest of the cluster. */
export class JobClient {
  protected readonly connection: Connection;

  constructor(options: BerthOptions) {
    this.connection = new Connection(options);
  }

  /** A service or a schedule updates the live one of its name. */
  submit(spec: JobSpec): Promise<api.SubmitReply> {
    return this.connection.change("POST", "/v1/jobs", spec);
  }

  /** One page, newest first. */
  jobs(query: api.JobsQuery = {}): Promise<views.JobView[]> {
    return this.connection.read("/v1/jobs", query);
  }

  allJobs(query: Omit<api.JobsQuery, "limit"> = {}): AsyncGenerator<views.JobView> {
    return allPages((last) => this.jobs({ ...query, before: last?.id ?? query.before, limit: PAGE }));
  }

  job(ref: JobRef, query: api.JobQuery = {}): Promise<api.JobDetail> {
    return this.connection.read(jobPath(ref), query);
  }

  /** One page, in order of index. */
  tasks(ref: JobRef, query: api.TasksQuery = {}): Promise<views.TaskView[]> {
    return this.connection.read(`${jobPath(ref)}/tasks`, query);
  }

  allTasks(id: number, query: Omit<api.TasksQuery, "limit"> = {}): AsyncGenerator<views.TaskView> {
    return allPages((last) => this.tasks(id, { ...query, from: last ? last.index + 1 : query.from, limit: PAGE }));
  }

  /** One page of a workflow's steps, parents first. Another job has none. */
  steps(ref: JobRef, query: api.StepsQuery = {}): Promise<StepView[]> {
    return this.connection.read(`${jobPath(ref)}/steps`, query);
  }

  allSteps(id: number, query: Omit<api.StepsQuery, "limit"> = {}): AsyncGenerator<StepView> {
    return allPages((last) => this.steps(id, { ...query, from: last ? last.number + 1 : query.from, limit: PAGE }));
  }

  why(ref: JobRef): Promise<views.WhyView> {
    return this.connection.read(`${jobPath(ref)}/why`);
  }

  spec(ref: JobRef): Promise<api.SpecView> {
    return this.connection.read(`${jobPath(ref)}/spec`);
  }

  /** The job's changes and, with `output`, each byte of its output once, across restarts and failovers. */
  follow(ref: JobRef, options: FollowOptions = {}): AsyncGenerator<JobFrame> {
    return followJob(this.connection, jobPath(ref), options);
  }

  /** The job once it has ended, in whatever way. */
  async wait(ref: JobRef, options: StreamOptions = {}): Promise<views.JobView> {
    let last: JobFrame | undefined;
    for await (const frame of this.follow(ref, options)) last = frame;
    return (last as JobEnd).job;
  }

  /** Stores a file or a directory. Within six hours, a job of yours may list it: `uploads: [{ ...bundle, path }]`. */
  async upload(localPath: string, options: UploadOptions = {}): Promise<Bundle> {
    return (await import("./transfers/upload.ts")).upload(this.connection, localPath, options);
  }

  /** What each task's `downloads` kept, in order of index. */
  async files(id: number, { task }: { task?: number } = {}): Promise<TaskFiles[]> {
    const { JobFiles } = await import("./transfers/downloads.ts");
    return new JobFiles(this.connection, jobPath(id)).list(task);
  }

  /** Has the nodes try again to upload what they still have of a job's results, or with `discard`, delete it. */
  collect(id: number, body: api.CollectBody = {}): Promise<api.CollectReply> {
    return this.connection.change("POST", `${jobPath(id)}/files/collect`, body);
  }

  /** Fetches one of the files that `files` has listed for a task. Rejects with an `IncompleteError` unless it is whole. */
  async download(id: number, task: TaskFiles, name: string, options: DownloadOptions): Promise<void> {
    const { JobFiles } = await import("./transfers/downloads.ts");
    return new JobFiles(this.connection, jobPath(id)).download(task, name, options);
  }

  /** Starts a further process in one of your running tasks. */
  exec(ref: JobRef, { task, ...request }: ExecOptions): Promise<RemoteProcess> {
    return openProcess(this.connection, jobPath(ref), { task, session: { type: "exec", ...request } });
  }

  /** Takes over the input or terminal of a running job that was submitted with `stdin`. */
  attach(ref: JobRef): Promise<RemoteProcess> {
    return openProcess(this.connection, jobPath(ref), { session: { type: "attach" } });
  }

  /** A connection to that port of a running task, if one of the task's own processes listens there. */
  async dial(ref: JobRef, port: number, { task }: { task?: number } = {}): Promise<Socket> {
    return (await openSession(this.connection, jobPath(ref), { task, session: { type: "port", port } })).socket;
  }

  /** All or nothing. With `tasks`, a range such as `1-5,9`, only those tasks. */
  cancel(jobs: number | number[], options: { tasks?: string } = {}): Promise<api.CancelReply> {
    return this.connection.change("POST", "/v1/jobs/cancel", { jobs: [jobs].flat(), tasks: options.tasks });
  }

  retry(ref: JobRef, body: api.RetryBody = {}): Promise<api.RetryReply> {
    return this.connection.change("POST", `${jobPath(ref)}/retry`, body);
  }

  /** Stops its running tasks, or those of `tasks`, to run again without using a retry. */
  requeue(ref: JobRef, body: api.RetryBody = {}): Promise<views.JobView> {
    return this.connection.change("POST", `${jobPath(ref)}/requeue`, body);
  }

  /** A longer time limit is refused where it would break a reservation. */
  change(ref: JobRef, terms: api.ChangeBody): Promise<views.JobView> {
    return this.connection.change("PATCH", jobPath(ref), terms);
  }

  suspend(ref: JobRef): Promise<views.JobView> {
    return this.connection.change("POST", `${jobPath(ref)}/suspend`);
  }

  /** Of a workflow that is not itself suspended, it ends the pauses. */
  resume(ref: JobRef, body: api.ResumeBody = {}): Promise<views.JobView> {
    return this.connection.change("POST", `${jobPath(ref)}/resume`, body);
  }

  scale(ref: JobRef, replicas: number): Promise<views.JobView> {
    return this.connection.change("POST", `${jobPath(ref)}/scale`, { replicas });
  }

  /** A token that is good for that service alone. The one before it stops working. */
  newServiceToken(ref: JobRef): Promise<api.ServiceToken> {
    return this.connection.change("POST", `${jobPath(ref)}/token`);
  }

  /** Its address on the first of the servers. Undefined for a job that is no service. */
  serviceUrl({ service }: views.JobView): string | undefined {
    return service ? new URL(service.path, this.connection.firstServer).href : undefined;
  }
}

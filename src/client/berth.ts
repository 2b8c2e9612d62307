import type { Socket } from "node:net";
import { Readable } from "node:stream";
import type { FleetSpec } from "../model/fleet/spec.ts";
import type { Bundle } from "../model/job/file-spec.ts";
import type { JobSpec } from "../model/job/spec.ts";
import type { QueuesConfig } from "../model/queue/spec.ts";
import type { ReservationChange, ReservationSpec } from "../model/reservation/spec.ts";
import type * as api from "../model/wire/api.ts";
import type { TaskFiles } from "../model/wire/file-views.ts";
import type * as views from "../model/wire/views.ts";
import type { SignInLink } from "../model/wire/web-api.ts";
import type { StepView, TemplateView } from "../model/wire/workflow-views.ts";
import { attemptOptions, type ExecOptions, openProcess, openSession } from "./sessions/open.ts";
import type { RemoteProcess } from "./sessions/remote-process.ts";
import type { BackupOptions } from "./transfers/backup.ts";
import type { DownloadOptions } from "./transfers/downloads.ts";
import type { UploadOptions } from "./transfers/upload.ts";
import { type BerthOptions, Connection, type Query } from "./transport/connection.ts";
import { type Content, chunks, resumingFrames, type StreamOptions } from "./transport/streams.ts";

/** A job's id, or a name: your live job of that name, else your latest. */
export type JobRef = number | string;

export type JobFrame = Content<api.FollowFrame>;
export type JobEnd = Extract<api.FollowFrame, { type: "end" }>;
export type FollowOptions = api.FollowQuery & StreamOptions;

/** For the requests that read the whole history. Each makes a quick read first, to get past a server that hangs. */
const LONG_WORK_MS = 600_000;
const PAGE = 1_000;

const jobPath = (ref: JobRef): string => `/v1/jobs/${encodeURIComponent(ref)}`;
const nodePath = (name: string): string => `/v1/nodes/${encodeURIComponent(name)}`;
const fleetPath = (name: string): string => `/v1/fleets/${encodeURIComponent(name)}`;
const secretPath = (name: string): string => `/v1/secrets/${encodeURIComponent(name)}`;
const templatePath = (name: string): string => `/v1/templates/${encodeURIComponent(name)}`;
const userPath = (name: string): string => `/v1/users/${encodeURIComponent(name)}`;
const reservationPath = (name: string): string => `/v1/reservations/${encodeURIComponent(name)}`;

/**
 * A client of one cluster. It moves between the servers by itself and repeats a request whose reply was lost, which
 * still takes effect once. Calls reject with a `RefusedError` or an `UnreachableError`.
 */
export class Berth {
  private readonly connection: Connection;

  constructor(options: BerthOptions) {
    this.connection = new Connection(options);
  }

  /** Inside a task: a client with its owner's rights, for as long as the attempt lasts. */
  static ofAttempt(): Berth {
    return new Berth(attemptOptions());
  }

  /** Closes its connections. An idle client does not keep a process alive, so this is optional. */
  close(): void {
    this.connection.close();
  }

  me(): Promise<views.UserView> {
    return this.connection.read("/v1/me");
  }

  /** A link that signs a browser in as this user, once and within five minutes. Any server's address will do in it. */
  async signInLink(): Promise<{ url: string; expiresAt: string }> {
    const { path, expiresAt } = await this.connection.change<SignInLink>("POST", "/v1/sessions/links");
    return { url: new URL(path, this.connection.firstServer).href, expiresAt };
  }

  /** A service or a schedule updates the live one of its name. */
  submit(spec: JobSpec): Promise<api.SubmitReply> {
    return this.connection.change("POST", "/v1/jobs", spec);
  }

  /** One page, newest first. */
  jobs(query: api.JobsQuery = {}): Promise<views.JobView[]> {
    return this.connection.read("/v1/jobs", query);
  }

  async *allJobs(query: Omit<api.JobsQuery, "limit"> = {}): AsyncGenerator<views.JobView> {
    for (let { before } = query; ; ) {
      const page = await this.jobs({ ...query, before, limit: PAGE });
      yield* page;
      if (page.length < PAGE) return;
      before = page.at(-1)?.id;
    }
  }

  job(ref: JobRef, query: api.JobQuery = {}): Promise<api.JobDetail> {
    return this.connection.read(jobPath(ref), query);
  }

  /** One page, in order of index. */
  tasks(ref: JobRef, query: api.TasksQuery = {}): Promise<views.TaskView[]> {
    return this.connection.read(`${jobPath(ref)}/tasks`, query);
  }

  async *allTasks(id: number, query: Omit<api.TasksQuery, "limit"> = {}): AsyncGenerator<views.TaskView> {
    for (let { from } = query; ; ) {
      const page = await this.tasks(id, { ...query, from, limit: PAGE });
      yield* page;
      if (page.length < PAGE) return;
      from = (page.at(-1) as views.TaskView).index + 1;
    }
  }

  /** One page of a workflow's steps, parents first. Another job has none. */
  steps(ref: JobRef, query: api.StepsQuery = {}): Promise<StepView[]> {
    return this.connection.read(`${jobPath(ref)}/steps`, query);
  }

  async *allSteps(id: number, query: Omit<api.StepsQuery, "limit"> = {}): AsyncGenerator<StepView> {
    for (let { from } = query; ; ) {
      const page = await this.steps(id, { ...query, from, limit: PAGE });
      yield* page;
      if (page.length < PAGE) return;
      from = (page.at(-1) as StepView).number + 1;
    }
  }

  why(ref: JobRef): Promise<views.WhyView> {
    return this.connection.read(`${jobPath(ref)}/why`);
  }

  spec(ref: JobRef): Promise<api.SpecView> {
    return this.connection.read(`${jobPath(ref)}/spec`);
  }

  /** The job's changes and, with `output`, each byte of its output once, across restarts and failovers. */
  async *follow(ref: JobRef, options: FollowOptions = {}): AsyncGenerator<JobFrame> {
    const { output, follow, task, pace } = options;
    let { cursor } = options;
    let subject = ref;
    const place = (): { path: string; query: Query } => ({
      path: `${jobPath(subject)}/follow`,
      query: { output, follow, task, pace, cursor },
    });
    for await (const frame of resumingFrames<api.FollowFrame>(this.connection, place, options)) {
      // By the time of a resume, a name may mean a newer job.
      if (frame.type === "job") subject = frame.job.id;
      if ("cursor" in frame) cursor = frame.cursor;
      yield frame;
      if (frame.type === "end") return;
    }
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
    return (await import("./transfers/downloads.ts")).listFiles(this.connection, jobPath(id), task);
  }

  /** Has the nodes try again to upload what they still have of a job's results, or with `discard`, delete it. */
  collect(id: number, body: api.CollectBody = {}): Promise<api.CollectReply> {
    return this.connection.change("POST", `${jobPath(id)}/files/collect`, body);
  }

  /** Fetches one of the files that `files` has listed for a task. Rejects with an `IncompleteError` unless it is whole. */
  async download(id: number, task: TaskFiles, name: string, options: DownloadOptions): Promise<void> {
    return (await import("./transfers/downloads.ts")).download(this.connection, jobPath(id), task, name, options);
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

  secrets(): Promise<views.SecretView[]> {
    return this.connection.read("/v1/secrets");
  }

  setSecret(name: string, value: string): Promise<{ name: string }> {
    return this.connection.change("PUT", secretPath(name), { value });
  }

  removeSecret(name: string): Promise<api.Removed> {
    return this.connection.change("DELETE", secretPath(name));
  }

  /** Yours, and everyone's. */
  templates(): Promise<TemplateView[]> {
    return this.connection.read("/v1/templates");
  }

  setTemplate(name: string, text: string, { shared }: api.TemplateQuery = {}): Promise<{ name: string }> {
    return this.connection.change("PUT", templatePath(name), { text, shared });
  }

  removeTemplate(name: string, { shared = false }: api.TemplateQuery = {}): Promise<api.Removed> {
    return this.connection.change("DELETE", `${templatePath(name)}?shared=${shared}`);
  }

  nodes(): Promise<views.NodeView[]> {
    return this.connection.read("/v1/nodes");
  }

  drainNode(name: string, body: api.DrainBody = {}): Promise<views.NodeView> {
    return this.connection.change("POST", `${nodePath(name)}/drain`, body);
  }

  undrainNode(name: string): Promise<views.NodeView> {
    return this.connection.change("POST", `${nodePath(name)}/undrain`);
  }

  /** For nodes whose agent has no root, which otherwise take only administrators' work. */
  openNodes(opening: api.NodeOpening): Promise<views.NodeView[]> {
    return this.connection.change("POST", "/v1/nodes/open", opening);
  }

  closeNodes(choice: api.NodeChoice): Promise<views.NodeView[]> {
    return this.connection.change("POST", "/v1/nodes/close", choice);
  }

  /** Ends its credential. With `force`, its tasks are lost. */
  removeNode(name: string, { force = false }: api.RemoveNodeQuery = {}): Promise<api.Removed> {
    return this.connection.change("DELETE", `${nodePath(name)}?force=${force}`);
  }

  /** A join token with which one machine can take that node's place. */
  nodeToken(name: string): Promise<api.JoinToken> {
    return this.connection.read(`${nodePath(name)}/token`);
  }

  /** The one before it stops working. Nodes that have joined are not affected. */
  rotateToken(kind: api.ClusterToken["kind"]): Promise<api.ClusterToken> {
    return this.connection.change("POST", `/v1/tokens/${encodeURIComponent(kind)}/rotate`);
  }

  fleets(): Promise<views.FleetView[]> {
    return this.connection.read("/v1/fleets");
  }

  applyFleet(name: string, spec: FleetSpec): Promise<views.FleetView> {
    return this.connection.change("PUT", fleetPath(name), spec);
  }

  /** Its nodes drain, and it goes with the last of them. */
  removeFleet(name: string): Promise<views.FleetView> {
    return this.connection.change("DELETE", fleetPath(name));
  }

  /** Good once, and only for an agent that is run with that `--fleet` and that `--name`, while the fleet has such a node. */
  joinToken(fleet: string, node: string): Promise<api.JoinToken> {
    return this.connection.read(`${fleetPath(fleet)}/nodes/${encodeURIComponent(node)}/token`);
  }

  users(): Promise<views.UserView[]> {
    return this.connection.read("/v1/users");
  }

  addUser(user: api.NewUser): Promise<api.UserToken> {
    return this.connection.change("POST", "/v1/users", user);
  }

  changeUser(name: string, change: api.UserChange): Promise<views.UserView> {
    return this.connection.change("PATCH", userPath(name), change);
  }

  removeUser(name: string): Promise<api.Removed> {
    return this.connection.change("DELETE", userPath(name));
  }

  /** The user's old token stops working. */
  newToken(name: string): Promise<api.UserToken> {
    return this.connection.change("POST", `${userPath(name)}/token`);
  }

  queues(): Promise<views.QueueView[]> {
    return this.connection.read("/v1/queues");
  }

  applyQueues(config: QueuesConfig): Promise<api.ApplyQueuesReply> {
    return this.connection.change("PUT", "/v1/queues", config);
  }

  apps(query: api.ListQuery = {}): Promise<views.AppView[]> {
    return this.connection.read("/v1/apps", query);
  }

  async usage(query: api.UsageQuery = {}): Promise<views.UsageView[]> {
    await this.me();
    return this.connection.read("/v1/usage", query, LONG_WORK_MS);
  }

  reservations(query: api.ListQuery = {}): Promise<views.ReservationView[]> {
    return this.connection.read("/v1/reservations", query);
  }

  reserve(spec: ReservationSpec): Promise<views.ReservationView> {
    return this.connection.change("POST", "/v1/reservations", spec);
  }

  /** Creates it, or gives these terms to the live reservation of that name. */
  applyReservation(spec: ReservationSpec): Promise<views.ReservationView> {
    return this.connection.change("PUT", reservationPath(spec.name), spec);
  }

  changeReservation(name: string, change: ReservationChange): Promise<views.ReservationView> {
    return this.connection.change("PATCH", reservationPath(name), change);
  }

  cancelReservation(name: string): Promise<views.ReservationView> {
    return this.connection.change("DELETE", reservationPath(name));
  }

  bind(name: string, jobs: number[]): Promise<views.ReservationView> {
    return this.connection.change("POST", `${reservationPath(name)}/bind`, { jobs });
  }

  unbind(name: string, jobs: number[]): Promise<views.ReservationView> {
    return this.connection.change("POST", `${reservationPath(name)}/unbind`, { jobs });
  }

  events(query: api.EventsQuery = {}): Promise<views.EventView[]> {
    return this.connection.read("/v1/events", query);
  }

  /** Each event once, in order, until the caller leaves. */
  async *followEvents(options: api.FollowEventsQuery & StreamOptions = {}): AsyncGenerator<views.EventView> {
    let { after } = options;
    const place = (): { path: string; query: Query } => ({
      path: "/v1/events/follow",
      query: { after, job: options.job },
    });
    for await (const frame of resumingFrames<api.EventFrame>(this.connection, place, options)) {
      after = frame.type === "start" ? (after ?? frame.after) : frame.event.seq;
      if (frame.type === "event") yield frame.event;
    }
  }

  async audit(): Promise<views.AuditView> {
    await this.me();
    return this.connection.read("/v1/audit", {}, LONG_WORK_MS);
  }

  /** The stream fails if the backup is cut short or, unless `onLosses` is given, lacks a blob. */
  async backup(options: BackupOptions = {}): Promise<Readable> {
    await this.me();
    const { checkedBackup } = await import("./transfers/backup.ts");
    const response = await this.connection.open("/v1/backup", {}, { workMs: LONG_WORK_MS });
    return Readable.from(checkedBackup(chunks<Buffer>(response, LONG_WORK_MS), options), { objectMode: false });
  }
}

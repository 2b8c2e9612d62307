import type { V1Pod } from "@kubernetes/client-node";
import type { AttemptId, Hash } from "../../model/base/ids.ts";
import type { Payload } from "../../model/job/spec.ts";
import {
  bareExit,
  type ExitReport,
  type Order,
  type StartOrder,
  type UploadReport,
} from "../../model/wire/protocol.ts";
import { describeError } from "../../platform/errors.ts";
import type { Origin } from "../facts/pod.ts";
import { hasEnded, isCertain, isSuccess, refOf } from "../host/host.ts";
import { type OrderContext, warnIfLasting } from "../orders/pod-orders.ts";
import { WorkQueue } from "../orders/work-queue.ts";
import { exitOf, outputOf, restDropped, STOPPED } from "./exit.ts";
import { firstLineAt, LogMarks } from "./log-marks.ts";
import { manifestOf, originOf, type PodCreator, problemOf } from "./manifest.ts";

const DELETED = "its pod was deleted";

/** Each log is held in memory while it is read. */
const MOST_LOGS_AT_ONCE = 4;
const TRIES_FOR_A_LOG = 4;

/** How long past its grace period a kubelet has to end a pod, before the pod is deleted with its output. */
const KUBELET_TIMEOUT_MS = 10_000;

/** Does for the nodes of Kubernetes what an agent does for its own, for as long as one connection lasts. */
export class JobPods {
  private readonly payloads = new Map<Hash, Payload>();
  private readonly pods = new Map<AttemptId, V1Pod>();
  /** The nodes of the attempts that are ordered, and whose pods the watch has not yet shown. */
  private readonly awaited = new Map<AttemptId, string>();
  /** The attempts that have ended, until their pods are gone. The exit is kept while its output is being read. */
  private readonly ended = new Map<AttemptId, ExitReport | "told">();
  /** The users of the attempts that were ordered on this connection. */
  private readonly users = new Map<AttemptId, string>();
  private readonly logs: WorkQueue;
  private readonly marks: LogMarks;

  constructor(
    private readonly context: OrderContext,
    private readonly creator: PodCreator,
    private readonly url: string,
  ) {
    this.logs = new WorkQueue(context.host.clock, MOST_LOGS_AT_ONCE);
    this.marks = new LogMarks(context.host);
  }

  originOf(pod: V1Pod): Origin | null {
    return originOf(this.creator, pod);
  }

  /** For every pod that has changed or gone. */
  observe(pod: V1Pod): void {
    const origin = this.originOf(pod);
    if (!origin) return;
    const attempt = origin.attempt as AttemptId | null;
    const exists = this.context.mirror.all.pods.has(refOf(pod).uid);
    if (attempt === null) {
      if (exists) this.context.workQueue.add((tries) => this.delete(pod, tries));
      return;
    }
    this.awaited.delete(attempt);
    this.pods.set(attempt, pod);
    this.marks.observe(pod, exists);
    const exit = this.ended.has(attempt) ? undefined : exitOf(attempt, pod);
    if (exit) this.ended.set(attempt, exit);
    if (!exists) this.vanished(attempt);
    else if (exit) this.logs.add((tries) => this.collect(exit, pod, tries), this.users.get(attempt));
  }

  execute(order: Order): void {
    if (order.type === "payload") this.payloads.set(order.hash, order.payload);
    else if (order.type === "dropPayloads") this.payloads.clear();
    else if (order.type === "start") this.start(order);
    else if (order.type === "stop") this.stop(order.attempt, order.graceMs);
    else if (order.type === "stream") this.stream(order);
    else if (order.type === "upload") this.upload(order.attempt);
    else if (order.type === "forget")
      for (const attempt of order.attempts) this.withPod(attempt, (pod, tries) => this.delete(pod, tries));
  }

  close(): void {
    this.logs.close();
    this.marks.close();
  }

  private start(order: StartOrder): void {
    const { host, workQueue } = this.context;
    const { attempt, node } = order;
    const launch = { order, node, payload: this.payloads.get(order.payload) as Payload };
    const problem = problemOf(launch);
    if (problem) {
      this.context.report({ exited: [bareExit(attempt, "unstartable", problem)] });
      return;
    }
    let ifAbsent: ExitReport | undefined;
    this.awaited.set(attempt, node);
    this.users.set(attempt, order.user);
    workQueue.add(async (tries) => {
      if (!this.awaited.has(attempt)) return true;
      // It may be far larger than its order, so only those under way have one.
      const manifest = manifestOf(this.creator, launch);
      if (!ifAbsent) {
        const answer = await host.api.create(manifest);
        warnIfLasting(this.context, tries, `create the pod of attempt ${attempt}`, answer);
        if (isSuccess(answer) || answer.status === 409) ifAbsent = bareExit(attempt, "stopped", DELETED);
        else if (isCertain(answer))
          ifAbsent = bareExit(attempt, "unstartable", `its pod was refused: ${answer.message}`);
        return false;
      }
      // A refusal may follow a try that took effect, and a pod may come and go unseen while the watch is down.
      const { status } = await host.api.get(refOf(manifest));
      if (status === 404 && this.awaited.delete(attempt)) {
        this.users.delete(attempt);
        this.context.report({ exited: [ifAbsent] });
      }
      return status === 404;
    }, order.user);
  }

  /** Queues work on an attempt's pod. It runs once the watch has shown the pod, and is dropped if the pod goes. */
  private withPod(attempt: AttemptId, run: (pod: V1Pod, tries: number) => Promise<boolean>): void {
    this.context.workQueue.add(async (tries) => {
      const pod = this.pods.get(attempt);
      return pod ? run(pod, tries) : !this.awaited.has(attempt);
    }, this.users.get(attempt));
  }

  /** Deleting a pod would take its log with it. A deadline that has passed stops it the same way, and leaves it there. */
  private stop(attempt: AttemptId, graceMs: number): void {
    const { api, clock } = this.context.host;
    let deleteAtMs: number | undefined;
    this.withPod(attempt, async (pod, tries) => {
      if (hasEnded(pod)) return true;
      if (!pod.status?.startTime || clock.monotonicMs() >= (deleteAtMs ?? Number.POSITIVE_INFINITY))
        return this.delete(pod, tries);
      if (deleteAtMs === undefined && isCertain(await api.expire(refOf(pod), { [STOPPED]: "true" })))
        deleteAtMs = clock.monotonicMs() + graceMs + KUBELET_TIMEOUT_MS;
      return false;
    });
  }

  private async delete(pod: V1Pod, tries: number): Promise<boolean> {
    if (pod.metadata?.deletionTimestamp) return true;
    const answer = await this.context.host.api.delete(refOf(pod));
    warnIfLasting(this.context, tries, `delete ${pod.metadata?.name}`, answer);
    return isSuccess(answer) || answer.status === 404 || answer.status === 409;
  }

  /** Kubernetes keeps a container's two streams as one, which is given as the standard output. */
  private stream({ token, attempt, stream, offset, follow }: Extract<Order, { type: "stream" }>): void {
    const pod = this.pods.get(attempt);
    const node = pod?.spec?.nodeName ?? this.awaited.get(attempt);
    if (node === undefined) return;
    const hasLog = pod !== undefined && stream === "stdout" && pod.status?.phase !== "Pending";
    const request = { token, node, pod: hasLog ? refOf(pod) : null, offset };
    this.context.host.stream(this.url, { ...request, follow: follow && (hasLog || stream === "stderr") });
  }

  private async collect(exit: ExitReport, pod: V1Pod, tries: number): Promise<boolean> {
    if (this.ended.get(exit.attempt) !== exit) return true;
    if (exit.ending === "unstartable") return this.tell(exit, {});
    const log = await this.context.host.readLog(refOf(pod), firstLineAt(pod));
    if (log.outcome === "read") return this.tell(exit, outputOf(log));
    if (log.outcome === "later" || tries + 1 < TRIES_FOR_A_LOG) return false;
    return this.tell(exit, { missing: [restDropped(0, `Kubernetes did not give it (${log.message})`)] });
  }

  /** The pod keeps its log until the server has it, so the bridge need not. */
  private upload(attempt: AttemptId): void {
    const { host, report } = this.context;
    const tell = (update: Pick<UploadReport, "outcome" | "stored" | "cause">): boolean => {
      report({ uploads: [{ attempt, part: "stdout", ...update }] });
      return update.outcome !== "uploading";
    };
    let toldOfFailure = false;
    this.logs.add(async (tries) => {
      const pod = this.pods.get(attempt);
      if (!pod) return tell({ outcome: "lost", cause: DELETED });
      const log = await host.readLog(refOf(pod));
      if (log.outcome === "later") return false;
      if (log.outcome === "unreadable")
        return tries + 1 >= TRIES_FOR_A_LOG && tell({ outcome: "left", cause: log.message });
      try {
        return tell({
          outcome: "stored",
          stored: await host.upload(this.url, pod.spec?.nodeName ?? "", attempt, log.content),
        });
      } catch (error) {
        const cause = describeError(error);
        if (toldOfFailure) return false;
        toldOfFailure = true;
        host.log.warn({ attempt, reason: cause }, "cannot upload output yet");
        return tell({ outcome: "uploading", cause });
      }
    }, this.users.get(attempt));
  }

  private tell(exit: ExitReport, more: Partial<ExitReport>): true {
    if (this.ended.get(exit.attempt) === exit) {
      this.ended.set(exit.attempt, "told");
      this.context.report({ exited: [{ ...exit, ...more }] });
    }
    return true;
  }

  /** The exit goes in the same update as the removal. One that came and went between two updates has no removal. */
  private vanished(attempt: AttemptId): void {
    const exit = this.ended.get(attempt) ?? bareExit(attempt, "stopped", DELETED);
    if (exit !== "told") {
      const missing = this.pods.get(attempt)?.status?.startTime ? [restDropped(0, DELETED)] : [];
      this.context.report({ exited: [{ ...exit, missing }] });
    }
    this.ended.delete(attempt);
    this.pods.delete(attempt);
    this.users.delete(attempt);
  }
}

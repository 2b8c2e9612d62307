import type { V1Pod } from "@kubernetes/client-node";
import type { Cancel } from "../../model/base/host.ts";
import { MOST_EXPLAINED, type PodReason } from "../../model/wire/kube-protocol.ts";
import { refOf } from "../host/host.ts";
import type { OrderContext } from "./pod-orders.ts";

/** Most pods are bound sooner than this, and need no reason. The others are asked about at ever longer intervals. */
const ROUND_MS = 500;
const LONGEST_INTERVAL_MS = 30_000;

/** The pause after publishing a reason, which costs two writes. */
const PAUSE_MS = 20;

const LONGEST_MESSAGE = 1_000;

/** A reason that differs only in its numbers, as "behind job 17" and "behind job 18" do, is not published again. */
function kindOf(reason: string): string {
  return reason.replace(/\d+(\.\d+)?/g, "0");
}

function publishedReason({ status }: V1Pod): string {
  return status?.conditions?.find(({ type }) => type === "PodScheduled")?.message ?? "";
}

/** Tells waiting pods why they wait. What each was last told is in its own condition, so a restart repeats nothing. */
export class WaitReasons {
  private readonly waiting = new Map<string, { sinceMs: number; dueMs: number }>();
  private cancel: Cancel | undefined;
  /** True from the start of a round's pause until its last reason is published. */
  private inRound = false;
  private closed = false;

  constructor(
    private readonly context: OrderContext,
    private readonly ask: (uids: string[]) => void,
  ) {}

  /** For each pod whose facts have changed. */
  note(uid: string, waits: boolean): void {
    const nowMs = this.context.host.clock.monotonicMs();
    if (waits) this.waiting.set(uid, { sinceMs: nowMs, dueMs: nowMs + ROUND_MS });
    else this.waiting.delete(uid);
    if (!this.inRound) this.nextRound();
  }

  async publish(reasons: PodReason[]): Promise<void> {
    const { host, mirror, workQueue } = this.context;
    for (const { uid, reason } of reasons) {
      const pod = mirror.all.pods.get(uid);
      const message = reason.slice(0, LONGEST_MESSAGE);
      if (this.closed || workQueue.busy) break;
      if (!pod || !this.waiting.has(uid) || kindOf(publishedReason(pod)) === kindOf(message)) continue;
      // If this fails, the pod's next round makes up for it.
      await host.api.markUnschedulable(refOf(pod), pod.metadata?.resourceVersion ?? "", message);
      await new Promise<void>((resolve) => host.clock.after(PAUSE_MS, resolve));
    }
    this.nextRound();
  }

  close(): void {
    this.closed = true;
    this.cancel?.();
  }

  private nextRound(): void {
    this.inRound = this.waiting.size > 0 && !this.closed;
    if (this.inRound) this.cancel = this.context.host.clock.after(ROUND_MS, () => this.round());
  }

  /** Bindings come first. Those who are asked about go to the back, so that each has its turn. */
  private round(): void {
    const nowMs = this.context.host.clock.monotonicMs();
    const all = this.context.workQueue.busy ? [] : [...this.waiting];
    const due = all.filter(([, { dueMs }]) => dueMs <= nowMs).slice(0, MOST_EXPLAINED);
    for (const [uid, { sinceMs }] of due) {
      this.waiting.delete(uid);
      this.waiting.set(uid, { sinceMs, dueMs: nowMs + Math.min(nowMs - sinceMs, LONGEST_INTERVAL_MS) });
    }
    if (due.length > 0) this.ask(due.map(([uid]) => uid));
    else this.nextRound();
  }
}

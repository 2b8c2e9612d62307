import type { V1Pod } from "@kubernetes/client-node";
import { type BridgeHost, FIRST_LINE_AT, refOf } from "../host/host.ts";
import { WorkQueue } from "../orders/work-queue.ts";

/** After each look that found nothing, so that silent pods cost Kubernetes ten requests a second at most. */
const REST_MS = 100;

export function firstLineAt({ metadata }: V1Pod): string | undefined {
  return metadata?.annotations?.[FIRST_LINE_AT];
}

/**
 * A kubelet serves only the newest file of a log that it has rotated, and does not say so. So the time of each running
 * pod's first line is noted on the pod. A log that later begins otherwise has lost its beginning.
 */
export class LogMarks {
  /** By uid. */
  private readonly unmarked = new Set<string>();
  private readonly looks: WorkQueue;

  constructor(private readonly host: Pick<BridgeHost, "clock" | "markLog">) {
    this.looks = new WorkQueue(host.clock, 1);
  }

  observe(pod: V1Pod, exists: boolean): void {
    const ref = refOf(pod);
    const { clock, markLog } = this.host;
    if (!markLog || !exists || pod.status?.phase !== "Running" || firstLineAt(pod)) {
      this.unmarked.delete(ref.uid);
      return;
    }
    if (this.unmarked.has(ref.uid)) return;
    this.unmarked.add(ref.uid);
    this.looks.add(async () => {
      if (!this.unmarked.has(ref.uid) || (await markLog(ref))) return true;
      await new Promise<void>((resolve) => clock.after(REST_MS, resolve));
      return false;
    });
  }

  close(): void {
    this.looks.close();
  }
}

import type { Cancel } from "../../../model/base/host.ts";
import type { AttemptId } from "../../../model/base/ids.ts";
import { LIMITS } from "../../../model/base/limits.ts";
import { roughLength } from "../../../model/base/rough-length.ts";
import type { TaskOutputs } from "../../../model/job/file-spec.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import { FairLimiter } from "../../../platform/fairness/fair-limiter.ts";

const BYTES_PER_USER = 16 * 1024 * 1024;

/** An attempt whose files are left on the node is never forgotten, and must not stop its user's others for good. */
const LONGEST_HOLD_MS = 600_000;

/**
 * Values stay in the launcher's memory, and the agent's, until the server has them. An attempt whose user has too many
 * there waits before it reads its own.
 */
export class ValueBudget {
  private readonly limiter = new FairLimiter({ perUser: BYTES_PER_USER });
  private readonly held = new Map<AttemptId, Cancel>();

  /** Reserves as much as the attempt's values could take. */
  async reserve({ order, payload }: Launch, signal: AbortSignal): Promise<void> {
    const count = (payload.downloads ?? []).filter(({ text }) => text).length + (payload.keepResult ? 1 : 0);
    const bytes = Math.min(count * LIMITS.valueBytes, LIMITS.valueBytesPerAttempt);
    if (bytes > 0) this.held.set(order.attempt, await this.limiter.take(order.user, bytes, signal));
  }

  /** Shrinks the reservation to the size of the values that the attempt produced. */
  settle({ order: { attempt, user } }: Launch, outputs: TaskOutputs | undefined): void {
    const reserved = this.held.get(attempt);
    if (!reserved) return;
    const release = this.limiter.lend(user, roughLength(outputs));
    const timer = setTimeout(() => this.free(attempt), LONGEST_HOLD_MS).unref();
    this.held.set(attempt, () => {
      clearTimeout(timer);
      release();
    });
    reserved();
  }

  free(attempt: AttemptId): void {
    this.held.get(attempt)?.();
    this.held.delete(attempt);
  }
}

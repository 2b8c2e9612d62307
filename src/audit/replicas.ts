import type { AttemptRecord } from "../model/records/attempt.ts";
import type { ClusterEvent } from "../model/records/events.ts";
import type { JobRecord } from "../model/records/job.ts";

/** The shortest pause after a replica's own failure. */
const BACKOFF_MS = 1000;

/** Follows a service, whose tasks never end: each is a replica's place, and is tried again for as long as it is wanted. */
export class Replicas {
  private version = 1;
  private scaledToZero = false;
  /** The latest attempt in each place. */
  private readonly latest = new Map<number, AttemptRecord>();
  private readonly running = new Set<number>();

  see(event: ClusterEvent): void {
    if (event.type === "service.updated") this.version = event.version;
    else if (event.type === "service.scaled") this.scaledToZero = event.to === 0;
  }

  /** Why the attempt should not have been placed, if it should not. */
  start(attempt: AttemptRecord): string | undefined {
    const objection = this.objection(attempt);
    this.latest.set(attempt.position, attempt);
    this.running.add(attempt.position);
    return objection;
  }

  end({ position }: AttemptRecord): void {
    this.running.delete(position);
  }

  /** How the stored record differs from what the history has made of the service, if it does. */
  disagreement(job: JobRecord, live: AttemptRecord[]): string | undefined {
    const { service, counts, cancelled, endedAtMs } = job as JobRecord<"service">;
    const ready = live.filter(
      ({ state, replica }) => state === "running" && replica?.health === "ready" && replica.retireByMs === null,
    ).length;
    if (counts.running !== live.length) return `its history gives ${live.length} running`;
    if (service.ready !== ready) return `it counts ${service.ready} replicas as ready, and has ${ready}`;
    if (service.version !== this.version) return `its history ends at version ${this.version}, not ${service.version}`;
    return endedAtMs !== null && !cancelled ? "it ended, and was never cancelled" : undefined;
  }

  private objection({ position, replica, restartCount, placedAtMs }: AttemptRecord): string | undefined {
    if (this.running.has(position)) return `replica ${position} was running`;
    if (!replica || replica.version > this.version) return `version ${replica?.version} had not been applied`;
    if (this.scaledToZero) return "the service was scaled to zero";
    // A count of zero means that the place was given up meanwhile, and that this is a new replica.
    const before = restartCount > 0 ? this.latest.get(position) : undefined;
    const failed = before?.state === "failed" || before?.state === "succeeded";
    const rushed = failed && placedAtMs < (before.endedAtMs ?? 0) + BACKOFF_MS;
    return rushed ? `replica ${position} had only just failed` : undefined;
  }
}

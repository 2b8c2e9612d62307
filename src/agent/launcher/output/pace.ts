import type { Clock } from "../../../model/base/host.ts";
import type { OutputStream } from "../../../model/wire/protocol.ts";

/** How long a new attempt waits to hear of a reader, and how long a known reader may then stay silent. */
const FIRST_READER_TIMEOUT_MS = 10_000;
const READER_TIMEOUT_MS = 30_000;

/** As long as a client waits for its cluster to come back. */
const OUTAGE_TIMEOUT_MS = 3_600_000;

/** A longer silence between two answers of a server was an outage. */
const LONGEST_STEP_MS = 1_500;

/** Counts only the time in which a server answers. No reader can be heard from in the rest. */
export class ContactClock {
  nowMs = 0;
  private heardAtMs: number;

  constructor(readonly clock: Pick<Clock, "monotonicMs">) {
    this.heardAtMs = clock.monotonicMs();
  }

  heard(): void {
    const atMs = this.clock.monotonicMs();
    this.nowMs += Math.min(atMs - this.heardAtMs, LONGEST_STEP_MS);
    this.heardAtMs = atMs;
  }
}

/** The reader that an attempt keeps pace with, as a program does with the other end of a pipe. */
export class Pace {
  /** How much of each stream has been sent to it. */
  readonly sent: Record<OutputStream, number> = { stdout: 0, stderr: 0 };
  private untilMs = 0;
  private heardAtMs = 0;

  constructor(private readonly contact: ContactClock) {
    this.renew(FIRST_READER_TIMEOUT_MS);
  }

  get hasReader(): boolean {
    const { nowMs, clock } = this.contact;
    return nowMs < this.untilMs && clock.monotonicMs() < this.heardAtMs + OUTAGE_TIMEOUT_MS;
  }

  renew(forMs = READER_TIMEOUT_MS): void {
    this.untilMs = this.contact.nowMs + forMs;
    this.heardAtMs = this.contact.clock.monotonicMs();
  }
}

import { channel } from "node:diagnostics_channel";

export interface BatchTimes {
  /** What the core took over a batch: its inputs, its timers and the scheduling pass. */
  passMs: number;
  /** Null if there was nothing to store. */
  commitMs: number | null;
}

/** Carries the `BatchTimes` of each batch of the commit loop to whoever measures, which is usually nobody. */
export const BATCH_TIMES = channel("berth:batch-times");

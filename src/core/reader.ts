import type { JobId } from "../model/ids.ts";
import type { ReservationRecord } from "../model/records.ts";
import type { NodeView, QueueView, ReservationView, UserView, WhyView } from "../model/views.ts";

/** The questions that only live state can answer. None changes anything. */
export interface Reader {
  nodes(): NodeView[];
  queues(): QueueView[];
  users(): UserView[];
  reservations(): ReservationView[];
  reservationRecord(name: string): ReservationRecord | undefined;
  /** Why each of these jobs waits. Those that are not live are left out. */
  why(jobs: JobId[]): WhyView[];
}

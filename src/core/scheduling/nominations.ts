import { accumulate } from "../../model/base/resources.ts";
import type { Room } from "../../model/records/job.ts";
import { earmark } from "../allocation/accounts.ts";
import type { Seat } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

/** Sets aside a room's capacity and quota, so that what its victims leave goes to no other job. */
export function pinRoom(state: State, job: Job, room: Room, seats: Seat[]): void {
  job.pins.set(room, seats);
  job.record.rooms = [...job.pins.keys()];
  state.jobsWithRooms.add(job);
  earmark(job, seats, 1);
  for (const { node, booking } of seats) {
    accumulate(node.pinned, booking);
    state.index.relevel(node);
  }
}

export function releaseRoom(state: State, job: Job, room: Room): void {
  const seats = job.pins.get(room) ?? [];
  job.pins.delete(room);
  job.record.rooms = [...job.pins.keys()];
  if (job.pins.size === 0) state.jobsWithRooms.delete(job);
  earmark(job, seats, -1);
  for (const { node, booking } of seats) {
    accumulate(node.pinned, booking, -1);
    state.index.gainedRoom(node);
  }
  state.passDue = true;
}

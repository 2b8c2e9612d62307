import type { JobId } from "../model/ids.ts";
import type { AttemptRecord, JobRecord, Snapshot, TaskPageRecord } from "../model/records.ts";
import { assert } from "../model/refusal.ts";
import { appKey, watchLinger } from "./jobs/apps.ts";
import { finishAttempt } from "./jobs/attempts.ts";
import { setSuspended } from "./jobs/control.ts";
import { Job } from "./jobs/job.ts";
import { enrol } from "./jobs/lifecycle.ts";
import { TaskTable } from "./jobs/task-table.ts";
import { watchSilence } from "./nodes/liveness.ts";
import { Node } from "./nodes/node.ts";
import { Reservation } from "./reservations/reservation.ts";
import { advanceWindows, claimNodes } from "./reservations/windows.ts";
import { chargeAttempt } from "./scheduling/accounts.ts";
import { demandOf, seatsOn } from "./scheduling/demand.ts";
import { pinRoom } from "./scheduling/rooms.ts";
import { enterBacklog, wantsStart } from "./scheduling/waiting.ts";
import { secretKey } from "./secrets.ts";
import { definitionOf, startableSlots } from "./services/replicas.ts";
import { type Settings, State } from "./state.ts";
import { enrolUser } from "./users.ts";

/** The cluster may have gone on after its backup was taken, so a restored one leaves a gap rather than reuse ids. */
const RESTORE_GAP = { jobs: 1_000_000, attempts: 1_000_000_000, reservations: 1_000_000, instances: 1_000_000 };

function loadJob(state: State, record: JobRecord, pages: TaskPageRecord[] | undefined): void {
  const queue = state.queues.get(record.queue);
  assert(queue, `the queue of job ${record.id} exists`);
  const job = new Job(record, new TaskTable(record.definition.taskCount, pages), queue);
  if (record.app) job.app = state.apps.get(appKey({ user: record.user, id: record.app.id })) ?? null;
  if (record.reservation) job.reservation = state.reservations.get(record.reservation.name) ?? null;
  job.reservation?.jobs.add(job);
  enrol(state, job);
  if (!record.service) return;
  const [next = -1] = startableSlots(job, record.service, state.nowMs);
  job.demand = demandOf(definitionOf(job, record.service.slots[next]?.version));
  state.unsettled.add(job);
}

function loadAttempt(state: State, record: AttemptRecord): void {
  const job = state.jobs.get(record.job);
  const node = state.nodes.get(record.node);
  assert(job && node, `the job and the node of attempt ${record.id} exist`);
  const owner =
    record.reservation === null
      ? job.queue
      : [...state.reservations.values()].find((open) => open.record.id === record.reservation);
  const submitter = owner?.backlog.submitter(record.user, state.nowMs) ?? null;
  const demand = record.replica ? demandOf(definitionOf(job, record.replica.version)) : job.demand;
  chargeAttempt(state, { record, job, node, demand, submitter }, 1);
}

function loadRooms(state: State, job: Job): void {
  const { rooms } = job.record;
  job.record.rooms = [];
  for (const room of rooms) {
    const nodes = room.nodes.flatMap((name) => state.nodes.get(name) ?? []);
    if (nodes.length === room.nodes.length) pinRoom(state, job, room, seatsOn(nodes, job.demand));
  }
}

function loadWork(state: State, snapshot: Snapshot): void {
  const pages = new Map<JobId, TaskPageRecord[]>();
  for (const page of snapshot.taskPages) {
    if (!pages.get(page.job)?.push(page)) pages.set(page.job, [page]);
  }
  for (const record of snapshot.jobs) loadJob(state, record, pages.get(record.id));
  for (const record of snapshot.attempts) loadAttempt(state, record);
  const jobs = [...state.jobs.values()];
  for (const job of jobs) if (job.record.rooms.length > 0) loadRooms(state, job);
  const waiting = jobs.filter((job) => wantsStart(state, job));
  for (const job of waiting.sort((a, b) => a.queuedAtMs - b.queuedAtMs)) enterBacklog(state, job);
}

/** Nobody knows what ran between the backup and the restore, so nothing starts again until a person says so. */
function beginIncarnation(state: State, incarnation: string): void {
  const { counters } = state;
  counters.incarnation = incarnation;
  counters.lastJob += RESTORE_GAP.jobs;
  counters.lastAttempt += RESTORE_GAP.attempts;
  counters.lastReservation += RESTORE_GAP.reservations;
  state.emit({ type: "cluster.restored" });
  for (const fleet of state.fleets.values()) {
    fleet.created += RESTORE_GAP.instances;
    state.outbox.fleets.set(fleet.name, fleet);
  }
  for (const job of [...state.jobs.values()]) setSuspended(state, job, true, null);
  for (const attempt of [...state.attempts.values()]) {
    finishAttempt(state, attempt, { ending: "lost", message: "the cluster was restored from a backup" });
  }
}

/** Builds the state from its records, which it takes over. Timers and every count of use are derived here. */
export function loadState(snapshot: Snapshot, settings: Settings, nowMs: number): State {
  const { incarnation } = snapshot;
  const counters = snapshot.counters ?? {
    incarnation,
    lastJob: 0,
    lastAttempt: 0,
    lastReservation: 0,
    lastSeq: 0,
    nowMs,
  };
  const state = new State(settings, { ...counters, nowMs: Math.max(nowMs, counters.nowMs) });
  state.queues.configure(snapshot.queues ?? { config: null, unlisted: [] });
  for (const user of snapshot.users) enrolUser(state, user);
  for (const secret of snapshot.secrets) state.secrets.set(secretKey(secret.user, secret.name), secret);
  for (const fleet of snapshot.fleets) state.fleets.set(fleet.name, fleet);
  for (const standing of snapshot.standings) state.queues.get(standing.queue)?.backlog.adopt(standing);
  for (const record of snapshot.nodes) {
    const node = new Node(record);
    node.busyAtMs = state.nowMs;
    state.nodes.set(record.name, node);
    state.index.changed(node);
    if (!record.lost) watchSilence(state, node);
  }
  for (const record of snapshot.apps) {
    state.apps.set(appKey(record), { record, jobs: 0 });
    watchLinger(state, record);
  }
  for (const record of snapshot.reservations) {
    const reservation = new Reservation(record);
    state.reservations.set(record.name, reservation);
    claimNodes(
      state,
      reservation,
      record.nodes.flatMap(({ name, removed }) => (removed ? [] : (state.nodes.get(name) ?? []))),
    );
  }
  loadWork(state, snapshot);

  if (counters.incarnation !== incarnation) beginIncarnation(state, incarnation);
  for (const reservation of [...state.reservations.values()]) advanceWindows(state, reservation);
  return state;
}

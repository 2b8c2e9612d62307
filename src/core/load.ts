import { assert } from "../model/base/refusal.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import { idsAfterRestore } from "../model/records/issued-ids.ts";
import type { JobRecord } from "../model/records/job.ts";
import type { Counters, Snapshot } from "../model/records/stored-state.ts";
import { chargeAllocation } from "./allocation/accounts.ts";
import { wholeDevices } from "./allocation/propose.ts";
import { watchLinger } from "./lifecycle/apps.ts";
import { finishAttempt } from "./lifecycle/attempts.ts";
import { makeLive } from "./lifecycle/jobs.ts";
import { collectNamedUsers } from "./lifecycle/redefine.ts";
import { stopWaiting } from "./lifecycle/stop.ts";
import { isBehind, setSuspended } from "./lifecycle/suspension.ts";
import { giveUp } from "./lifecycle/uploads.ts";
import { watchSilence } from "./nodes/liveness.ts";
import { advanceWindows, claimNodes } from "./reservations/windows.ts";
import { nominate } from "./scheduling/nominations.ts";
import { enterBacklog, wantsStart } from "./scheduling/waiting.ts";
import { placementsOn } from "./state/live/allocation.ts";
import { attemptOf, type Retained } from "./state/live/attempt.ts";
import { appKey, Job } from "./state/live/job.ts";
import type { StoredParts } from "./state/live/kind.ts";
import { Node } from "./state/live/node.ts";
import { Reservation } from "./state/live/reservation.ts";
import type { TaskTable } from "./state/live/task-table.ts";
import type { State } from "./state/state.ts";
import { partsByJob } from "./state/stored-jobs.ts";

function loadJob(state: State, record: JobRecord, parts: StoredParts & { tasks: TaskTable }): void {
  const queue = state.queues.get(record.queue);
  assert(queue, `the queue of job ${record.id} exists`);
  const job = new Job(record, parts.tasks, queue, state.kindOf(record), parts);
  if (record.app) job.app = state.apps.get(appKey({ user: record.user, id: record.app.id })) ?? null;
  if (record.reservation) job.reservation = state.reservations.get(record.reservation.name) ?? null;
  job.reservation?.jobs.add(job);
  makeLive(state, job);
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
  const { resources, ports, reservation, stopCause } = record;
  const devices = wholeDevices(record.gpus);
  const allocation = { node, resources, devices, ports, job, reservation, submitter, stopping: stopCause !== null };
  const attempt = attemptOf(record, allocation);
  if (record.released) {
    job.uploading.add(attempt);
    (state.retained.add(record, node) as Retained).waiting = attempt;
    stopWaiting(state, attempt, stopCause);
  } else {
    chargeAllocation(state, allocation, 1);
    state.attempts.add(attempt);
  }
  node.clearing ||= record.stopBy !== null;
  job.controller.track?.(attempt);
}

function loadNominations(state: State, job: Job): void {
  const { nominations } = job.record;
  job.record.nominations = [];
  for (const nomination of nominations) {
    const nodes = nomination.nodes.flatMap((name) => state.nodes.get(name) ?? []);
    if (nodes.length === nomination.nodes.length) nominate(state, job, nomination, placementsOn(nodes, job.demand));
  }
}

function loadWork(state: State, snapshot: Snapshot): void {
  const partsOf = partsByJob(state, snapshot);
  for (const record of snapshot.jobs) loadJob(state, record, partsOf(record));
  for (const record of snapshot.attempts) loadAttempt(state, record);
  for (const record of snapshot.retained) {
    const node = state.nodes.get(record.node);
    assert(node, `the node that has results of attempt ${record.id} exists`);
    state.retained.add(record, node);
  }
  const jobs = [...state.jobs.values()];
  for (const job of jobs) if (job.record.nominations.length > 0) loadNominations(state, job);
  for (const kind of Object.values(state.kinds)) kind.loaded?.();
  const behind = jobs.filter((job) => isBehind(state, job));
  for (const job of behind) job.behind = { by: null };
  state.agenda.wakeFirst([...behind, ...snapshot.awaited.flatMap((record) => state.jobs.dependencies.noteEnd(record))]);
  const waiting = jobs.filter((job) => wantsStart(state, job));
  for (const job of waiting.sort((a, b) => a.queuedAtMs - b.queuedAtMs)) enterBacklog(state, job);
}

/** Nobody knows what ran between the backup and the restore, so nothing starts again until a person says so. */
function beginIncarnation(state: State, incarnation: string): void {
  const { counters } = state;
  const { hash, entropy } = state.settings;
  const chance = Number.parseInt(hash(`${entropy} ${incarnation}`).slice(0, 12), 16) / 16 ** 12;
  const ids = idsAfterRestore(counters, [...state.fleets.values()], chance);
  counters.incarnation = incarnation;
  counters.lastJob = ids.job;
  counters.lastAttempt = ids.attempt;
  counters.lastReservation = ids.reservation;
  counters.instanceBase = ids.instance;
  delete counters.replaced;
  state.emit({ type: "cluster.restored" });
  for (const fleet of state.fleets.values()) {
    fleet.created = ids.instance;
    state.fleets.save(fleet);
  }
  for (const job of [...state.jobs.values()]) if (!job.traits.external) setSuspended(state, job, true, null);
  for (const attempt of [...state.attempts.values()]) {
    finishAttempt(state, attempt, { ending: "lost", message: "the cluster was restored from a backup" });
  }
  for (const retained of [...state.retained.values()])
    giveUp(state, retained, "the cluster was restored from a backup");
}

export function countersOf({ counters, incarnation }: Snapshot, nowMs: number): Counters {
  if (counters) return { ...counters, nowMs: Math.max(nowMs, counters.nowMs) };
  return { incarnation, lastJob: 0, lastAttempt: 0, lastReservation: 0, lastSeq: 0, nowMs };
}

/** Fills an empty state from its records, which it takes over. Timers and every count of use are derived here. */
export function load(state: State, snapshot: Snapshot): void {
  state.queues.configure(snapshot.queues ?? { config: null, unlisted: [] });
  for (const user of snapshot.users) state.users.add(user);
  for (const record of snapshot.credentials) state.credentials.add(record);
  for (const secret of snapshot.secrets) state.secrets.add(secret);
  for (const template of snapshot.templates) state.templates.add(template);
  for (const fleet of snapshot.fleets) state.fleets.add(fleet);
  for (const record of snapshot.submitters) state.queues.get(record.queue)?.backlog.adopt(record);
  for (const record of snapshot.nodes) {
    const node = new Node(record);
    node.busyAtMs = state.nowMs;
    state.nodes.add(node);
    state.index.changed(node);
    if (!record.lost) watchSilence(state, node);
  }
  for (const record of snapshot.apps) {
    state.apps.add({ record, jobs: 0 });
    watchLinger(state, record);
  }
  for (const record of snapshot.reservations) {
    const reservation = new Reservation(record);
    state.reservations.add(reservation);
    claimNodes(
      state,
      reservation,
      record.nodes.flatMap(({ name, removed }) => (removed ? [] : (state.nodes.get(name) ?? []))),
    );
  }
  collectNamedUsers(state);
  loadWork(state, snapshot);

  if (state.counters.incarnation !== snapshot.incarnation) beginIncarnation(state, snapshot.incarnation);
  for (const reservation of [...state.reservations.values()]) advanceWindows(state, reservation);
}

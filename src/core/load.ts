import type { JobId } from "../model/base/ids.ts";
import { assert } from "../model/base/refusal.ts";
import type { Program } from "../model/job/program.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import { idsAfterRestore } from "../model/records/issued-ids.ts";
import type { JobRecord } from "../model/records/job.ts";
import type { JobParts, Snapshot } from "../model/records/stored-state.ts";
import { chargeAttempt } from "./allocation/accounts.ts";
import { enrolNode } from "./kinds/pod/nodes.ts";
import { definitionOf, startableSlots } from "./kinds/service/replicas.ts";
import { activate, rebuild } from "./kinds/workflow/load.ts";
import { appKey, watchLinger } from "./lifecycle/apps.ts";
import { finishAttempt } from "./lifecycle/attempts.ts";
import { enrol } from "./lifecycle/jobs.ts";
import { type Retained, retain } from "./lifecycle/retained.ts";
import { stopWaiting } from "./lifecycle/stop.ts";
import { isBehind, setSuspended } from "./lifecycle/suspension.ts";
import { giveUp } from "./lifecycle/uploads.ts";
import { collectNamedUsers } from "./nodes/access.ts";
import { watchSilence } from "./nodes/liveness.ts";
import { secretKey } from "./requests/secrets.ts";
import { templateKey } from "./requests/templates.ts";
import { enrolUser } from "./requests/users.ts";
import { advanceWindows, claimNodes } from "./reservations/windows.ts";
import { pinRoom } from "./scheduling/nominations.ts";
import { enterBacklog, wantsStart } from "./scheduling/waiting.ts";
import { demandOf, seatsOn } from "./state/live/demand.ts";
import { Job } from "./state/live/job.ts";
import { Node } from "./state/live/node.ts";
import { Reservation } from "./state/live/reservation.ts";
import { TaskTable } from "./state/live/task-table.ts";
import { type Settings, State } from "./state/state.ts";

function byJob<T extends { job: JobId }>(records: readonly T[]): Map<JobId, T[]> {
  const lists = new Map<JobId, T[]>();
  for (const record of records) if (!lists.get(record.job)?.push(record)) lists.set(record.job, [record]);
  return lists;
}

function sortParts({ taskPages, ballots, steps, programs }: JobParts): (record: JobRecord) => Parts {
  const [pagesOf, ballotsOf, stepsOf] = [byJob(taskPages), byJob(ballots), byJob(steps)];
  const byHash = new Map(programs.map(({ hash, program }) => [hash, program]));
  return ({ id, program = "" }) => ({
    taskPages: pagesOf.get(id),
    ballots: ballotsOf.get(id),
    steps: stepsOf.get(id),
    program: byHash.get(program),
  });
}

type Parts = Partial<Omit<JobParts, "programs">> & { program?: Program };

function loadJob(state: State, record: JobRecord, { taskPages, ballots, steps, program }: Parts): void {
  const queue = state.queues.get(record.queue);
  assert(queue, `the queue of job ${record.id} exists`);
  const job = new Job(
    record,
    new TaskTable(record.workflow ? 0 : record.definition.taskCount, taskPages),
    queue,
    ballots,
  );
  assert(program || !record.program, `the program of job ${record.id} is stored`);
  job.program = program ?? null;
  if (program && steps) job.workflow = rebuild(job, program, steps);
  if (record.app) job.app = state.apps.get(appKey({ user: record.user, id: record.app.id })) ?? null;
  if (record.reservation) job.reservation = state.reservations.get(record.reservation.name) ?? null;
  job.reservation?.jobs.add(job);
  enrol(state, job);
  if (record.schedule) state.unsettled.add(job);
  if (record.holder) state.kube.changedGangs.add(state.kube.gangOf(job));
  if (!record.service) return;
  const [next = -1] = startableSlots(job, record.service, state.nowMs);
  job.demand = demandOf(definitionOf(job, record.service.slots[next]?.version), job.access);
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
  const demand = record.replica ? demandOf(definitionOf(job, record.replica.version), job.access) : job.demand;
  const attempt = { record, job, node, demand, submitter };
  if (record.released) {
    job.uploading.add(attempt);
    (retain(state, record, node) as Retained).waiting = attempt;
    stopWaiting(state, attempt, record.stopCause);
  } else chargeAttempt(state, attempt, 1);
  node.clearing ||= record.stopBy !== null;
  const ballot = job.poll?.ballots.get(record.position);
  if (ballot?.copies.add(attempt)) job.poll?.file(ballot);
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
  const partsOf = sortParts(snapshot);
  for (const record of snapshot.jobs) loadJob(state, record, partsOf(record));
  for (const record of snapshot.attempts) loadAttempt(state, record);
  for (const record of snapshot.retained) {
    const node = state.nodes.get(record.node);
    assert(node, `the node that has results of attempt ${record.id} exists`);
    retain(state, record, node);
  }
  const jobs = [...state.jobs.values()];
  for (const job of jobs) if (job.record.rooms.length > 0) loadRooms(state, job);
  activate(
    state,
    jobs.flatMap(({ workflow }) => workflow ?? []),
  );
  const behind = jobs.filter((job) => isBehind(state, job));
  for (const job of behind) job.behind = { by: null };
  state.wakeFirst([...behind, ...snapshot.awaited.flatMap((record) => state.dependencies.noteEnd(record))]);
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
    state.outbox.fleets.set(fleet.name, fleet);
  }
  // Of pods, Kubernetes knows.
  for (const job of [...state.jobs.values()]) if (job.record.kind !== "pod") setSuspended(state, job, true, null);
  for (const attempt of [...state.attempts.values()]) {
    finishAttempt(state, attempt, { ending: "lost", message: "the cluster was restored from a backup" });
  }
  for (const retained of [...state.retained.values()])
    giveUp(state, retained, "the cluster was restored from a backup");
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
  for (const record of snapshot.credentials) {
    if ("seed" in record) state.tokenSeeds[record.name] = record.seed;
    else if ("user" in record) state.usedNames.add(record.user);
    else state.revokedNodes.set(record.name, record);
  }
  for (const secret of snapshot.secrets) state.secrets.set(secretKey(secret.user, secret.name), secret);
  for (const template of snapshot.templates) state.templates.set(templateKey(template), template);
  for (const fleet of snapshot.fleets) state.fleets.set(fleet.name, fleet);
  for (const standing of snapshot.standings) state.queues.get(standing.queue)?.backlog.adopt(standing);
  for (const record of snapshot.nodes) {
    const node = new Node(record);
    node.busyAtMs = state.nowMs;
    state.nodes.set(record.name, node);
    if (record.info.kube) enrolNode(state, node);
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
  collectNamedUsers(state);
  loadWork(state, snapshot);

  if (counters.incarnation !== incarnation) beginIncarnation(state, incarnation);
  for (const reservation of [...state.reservations.values()]) advanceWindows(state, reservation);
  return state;
}

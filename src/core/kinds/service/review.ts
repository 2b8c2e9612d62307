import { type Replica, takesRequests } from "../../../model/records/attempt.ts";
import type { ServiceRecord } from "../../../model/records/service.ts";
import { requestStop } from "../../lifecycle/stop.ts";
import { releaseRoom } from "../../scheduling/nominations.ts";
import { leaveBacklog } from "../../scheduling/waiting.ts";
import { demandOf } from "../../state/live/demand.ts";
import type { Attempt, Job } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { definitionOf, startableSlots } from "./replicas.ts";
import { movesAtMs, roll } from "./rollout.ts";

/** When a replica is to be stopped if nothing changes. Of one whose node is out of touch, nothing can be said. */
function stopsAtMs({ record, node }: Attempt, { settings }: ServiceRecord): number {
  const { retireByMs, health, sinceMs } = record.replica as Replica;
  if (record.stopCause !== null) return Number.POSITIVE_INFINITY;
  if (retireByMs !== null) return retireByMs;
  if (health === "ready" || !node.session) return Number.POSITIVE_INFINITY;
  return sinceMs + (health === "starting" ? settings.startupTimeoutMs : settings.unhealthyTimeoutMs);
}

/** A service asks for one version at a time. */
function chooseDemand(state: State, job: Job, service: ServiceRecord): void {
  const [position] = startableSlots(job, service, state.nowMs);
  const demand = demandOf(definitionOf(job, service.slots[position ?? -1]?.version), job.access);
  if (demand.key === job.demand.key) return;
  leaveBacklog(state, job);
  for (const room of job.record.rooms) releaseRoom(state, job, room);
  job.demand = demand;
}

function setAlarm(state: State, job: Job, service: ServiceRecord): void {
  const instants = [
    ...service.slots.map((slot) => slot?.restartAtMs ?? 0),
    ...[...job.attempts].flatMap((attempt) => [stopsAtMs(attempt, service), movesAtMs(attempt, service)]),
  ];
  const atMs = Math.min(...instants.filter((instant) => instant > state.nowMs));
  if (Number.isFinite(atMs) && atMs !== job.alarmAtMs) state.timers.push({ kind: "job", atMs, job: job.record.id });
  job.alarmAtMs = atMs;
}

/** Brings a service's replicas into line with what it should have. It is part of settling the job. */
export function tendService(state: State, job: Job, service: ServiceRecord): void {
  if (!job.record.cancelled) {
    for (const attempt of job.attempts) {
      const retired = attempt.record.replica?.retireByMs !== null;
      if (stopsAtMs(attempt, service) <= state.nowMs) requestStop(state, attempt, retired ? "retired" : "unhealthy");
    }
    roll(state, job, service);
    chooseDemand(state, job, service);
    setAlarm(state, job, service);
  }
  const serving = [...job.attempts].filter(({ record }) => takesRequests(record));
  service.ready = serving.length;
  service.updated = serving.filter(({ record }) => record.replica?.version === service.version).length;
  const inUse = ([version]: [string, unknown]): boolean =>
    service.slots.some((slot) => slot?.version === Number(version));
  service.earlier = Object.fromEntries(Object.entries(service.earlier).filter(inUse));
}

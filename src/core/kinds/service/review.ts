import { type Replica, takesRequests } from "../../../model/records/attempt.ts";
import type { ServiceRecord } from "../../../model/records/service.ts";
import { setAlarm } from "../../lifecycle/jobs.ts";
import { withdraw } from "../../lifecycle/redefine.ts";
import { requestStop } from "../../lifecycle/stop.ts";
import type { Attempt } from "../../state/live/attempt.ts";
import { type Demand, demandOf } from "../../state/live/demand.ts";
import type { Job, JobOf } from "../../state/live/job.ts";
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
export function nextDemand(state: State, job: JobOf<"service">): Demand {
  const { service } = job.record;
  const [position = -1] = startableSlots(job, service, state.nowMs);
  return demandOf(definitionOf(job, service.slots[position]?.version), job.access);
}

function setNextAlarm(state: State, job: Job, service: ServiceRecord): void {
  const instants = [
    ...service.slots.map((slot) => slot?.restartAtMs ?? 0),
    ...[...job.attempts].flatMap((attempt) => [stopsAtMs(attempt, service), movesAtMs(attempt, service)]),
  ];
  setAlarm(state, job, Math.min(...instants.filter((instant) => instant > state.nowMs)));
}

/** Brings a service's replicas into line with what it should have. It is part of settling the job. */
export function reviewService(state: State, job: JobOf<"service">): void {
  const { service } = job.record;
  if (!job.record.cancelled) {
    for (const attempt of job.attempts) {
      const retired = attempt.record.replica?.retireByMs !== null;
      if (stopsAtMs(attempt, service) <= state.nowMs) requestStop(state, attempt, retired ? "retired" : "unhealthy");
    }
    roll(state, job, service);
    const demand = nextDemand(state, job);
    if (demand.key !== job.demand.key) withdraw(state, job);
    job.demand = demand;
    setNextAlarm(state, job, service);
  }
  const serving = [...job.attempts].filter(({ record }) => takesRequests(record));
  service.ready = serving.length;
  service.updated = serving.filter(({ record }) => record.replica?.version === service.version).length;
  const inUse = ([version]: [string, unknown]): boolean =>
    service.slots.some((slot) => slot?.version === Number(version));
  service.earlier = Object.fromEntries(Object.entries(service.earlier).filter(inUse));
}

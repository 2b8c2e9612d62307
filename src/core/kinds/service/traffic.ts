import type { AttemptId, JobId } from "../../../model/base/ids.ts";
import { takesRequests } from "../../../model/records/attempt.ts";
import type { Route } from "../../../model/records/service.ts";
import type { HealthReport } from "../../../model/wire/protocol.ts";
import { settle } from "../../lifecycle/jobs.ts";
import { requestStop } from "../../lifecycle/stop.ts";
import type { Attempt } from "../../state/live/attempt.ts";
import type { JobOf } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { rescale } from "./changes.ts";

/** What the agents' probes and the proxy tell the core, and what the proxy is told. */

export function noteHealth(state: State, { job, record }: Attempt, { ready, message }: HealthReport): void {
  const { replica } = record;
  if (!replica) return;
  const health = ready ? "ready" : replica.health === "starting" ? "starting" : "failing";
  if (health === replica.health && message === replica.complaint) return;
  if (health !== replica.health) Object.assign(replica, { health, sinceMs: state.nowMs });
  replica.complaint = message;
  state.attempts.save(record);
  settle(state, job);
}

/** A change waits out the delay for its direction, except that growth from nothing does not. */
export function noteTraffic(state: State, id: JobId, requestsPerSecond: number): void {
  const job = state.jobs.get(id);
  const service = job?.record.kind === "service" ? job.record.service : undefined;
  if (!job || !service?.settings.scaling || job.record.cancelled) return;
  const { scaling, replicas } = service.settings;
  const needed = Math.min(replicas.max, Math.max(replicas.min, Math.ceil(requestsPerSecond / scaling.targetRps)));
  const delayMs = needed < service.wanted ? scaling.downDelayMs : service.wanted === 0 ? 0 : scaling.upDelayMs;
  if (needed === service.wanted || state.nowMs < service.scaledAtMs + delayMs) return;
  rescale(state, job, service, needed, null);
  settle(state, job);
}

/** The proxy has no request left for a retired replica. */
export function noteQuiet(state: State, id: AttemptId): void {
  const attempt = state.attempts.get(id);
  if (typeof attempt?.record.replica?.retireByMs !== "number") return;
  requestStop(state, attempt, "retired");
  settle(state, attempt.job);
}

export function routeOf({ record, attempts }: JobOf<"service">): Route {
  const { settings, tokenHash, wanted } = record.service;
  const records = [...attempts].map((attempt) => attempt.record);
  return {
    job: record.id,
    name: record.name,
    owner: record.user,
    settings,
    tokenHash,
    wanted,
    replicas: records
      .filter(takesRequests)
      .map(({ id, node, ports }) => ({ attempt: id, node, port: ports[0] as number })),
    retiring: records
      .filter(({ replica, stopCause }) => replica?.retireByMs !== null && !stopCause)
      .map(({ id }) => id),
  };
}

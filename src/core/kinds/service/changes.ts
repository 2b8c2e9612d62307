import { ok, type Result, refuse } from "../../../model/base/refusal.ts";
import type { JobDefinition } from "../../../model/job/definition.ts";
import type { Submission } from "../../../model/job/submission.ts";
import { owns } from "../../../model/records/ownership.ts";
import type { ServiceRecord } from "../../../model/records/service.ts";
import type { ServiceSettings } from "../../../model/service/spec.ts";
import { jobView } from "../../../model/wire/record-views.ts";
import type { Reply } from "../../../model/wire/requests.ts";
import { settle } from "../../lifecycle/jobs.ts";
import { findOwnLiveJob } from "../../lifecycle/lookup.ts";
import { leaveBacklog } from "../../scheduling/waiting.ts";
import type { Job, JobOf } from "../../state/live/job.ts";
import type { Admitted } from "../../state/live/kind.ts";
import type { Handler, State } from "../../state/state.ts";
import { dropUnreadyEarlier } from "./rollout.ts";

export function newService(settings: ServiceSettings, nowMs: number): ServiceRecord {
  const counts = { wanted: settings.replicas.min, ready: 0, updated: 0 };
  return {
    settings,
    version: 1,
    earlier: {},
    provenVersion: 0,
    slots: [],
    ...counts,
    scaledAtMs: nowMs,
    lastFailure: null,
    tokenHash: null,
  };
}

export function rescale(state: State, job: Job, service: ServiceRecord, to: number, by: string | null): void {
  if (to === service.wanted) return;
  state.emit({ type: "service.scaled", job: job.record.id, by, from: service.wanted, to });
  service.wanted = to;
  service.scaledAtMs = state.nowMs;
}

/** What a replica is made from. */
function recipe({ parts, payload, policy }: JobDefinition): string {
  return JSON.stringify([parts, payload, policy]);
}

/** What work is charged to cannot change under it. */
function fixedField({ record }: Job, submission: Submission, queue: string): string | undefined {
  if (queue !== record.queue) return "queue";
  if (submission.app !== (record.app?.id ?? null)) return "application";
  if (submission.definition.policy.preemptible !== record.definition.policy.preemptible) return "preemptible setting";
  return submission.reservation !== null && submission.reservation !== record.reservation?.name
    ? "reservation"
    : undefined;
}

/** Applies a service again. A change to what its replicas are made from starts a rollout; the rest holds at once. */
export function updateService(
  state: State,
  job: JobOf<"service">,
  { submission, queue, definition }: Admitted,
): Result<Reply<"submit">["change"]> {
  const { record } = job;
  const { service } = record;
  const { settings } = (submission as Submission<"service">).work;
  const fixed = fixedField(job, submission, queue);
  if (fixed) return refuse("conflict", `the ${fixed} of ${record.name} cannot change while it runs; cancel it first`);
  const rolls = recipe(definition) !== recipe(record.definition);
  const adjusts =
    JSON.stringify(settings) !== JSON.stringify(service.settings) || submission.priority !== record.priority;

  if (rolls) {
    const { parts, payload, secrets, policy } = definition;
    service.earlier[service.version++] = record.definition;
    record.definition = { ...record.definition, parts, payload, secrets, policy };
    service.lastFailure = null;
  }
  if (rolls || adjusts)
    state.emit({ type: "service.updated", job: record.id, by: record.user, version: service.version });
  // Its place in its class rests on its priority.
  if (submission.priority !== record.priority) leaveBacklog(state, job);
  record.priority = submission.priority;
  service.settings = settings;
  const { min, max } = settings.replicas;
  rescale(state, job, service, Math.min(max, Math.max(min, service.wanted)), record.user);
  dropUnreadyEarlier(state, job, service);
  settle(state, job);
  return ok(rolls ? "rollout" : adjusts ? "settings" : "none");
}

export const changeService: Handler<"scale" | "setServiceToken"> = (state, caller, request, past) => {
  const found = findOwnLiveJob(state, caller, request.job, past);
  if (!found.ok) return found;
  const job = found.value;
  const { id, cancelled } = job.record;
  const service = job.record.kind === "service" && job.record.service;
  if (!service || cancelled) return refuse("conflict", `job ${id} is ${service ? "stopping" : "not a service"}`);
  // A queue's administrators may steer its services, but not get into them.
  if (request.type === "setServiceToken" && !caller.admin && !owns(caller, job.record))
    return refuse("forbidden", `only the owner of job ${id} and administrators may make its token`);
  if (request.type === "setServiceToken") service.tokenHash = request.tokenHash;
  else {
    const { replicas } = request;
    const { min, max } = service.settings.replicas;
    if (!service.settings.scaling)
      service.settings = { ...service.settings, replicas: { min: replicas, max: replicas } };
    else if (replicas < min || replicas > max) {
      return refuse(
        "conflict",
        `${job.record.name} scales by itself between ${min} and ${max}; apply it with other limits`,
      );
    }
    rescale(state, job, service, replicas, caller.name);
  }
  settle(state, job);
  return ok(jobView(job.record));
};

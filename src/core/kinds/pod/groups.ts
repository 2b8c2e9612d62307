import { covers, sum } from "../../../model/base/resources.ts";
import type { HolderRecord } from "../../../model/kube/spec.ts";
import type { Past } from "../../../model/wire/requests.ts";
import { finishAttempt } from "../../lifecycle/attempts.ts";
import { cancelJob } from "../../lifecycle/cancel.ts";
import { settleIfMoved } from "../../lifecycle/redefine.ts";
import { place } from "../../scheduling/gate.ts";
import { partAt, seatOn } from "../../state/live/demand.ts";
import type { Attempt, Job } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { admitPods, definePods, podShape } from "./admission.ts";
import type { Gang, Pod } from "./pod.ts";

/**
 * Most of a gang's pods may not exist until its first one runs. So the gang is placed whole as one job, the holder,
 * whose attempts run nothing, and each pod takes over one of those as it comes.
 */

function form(state: State, gang: Gang, past: Past): void {
  const members = [...gang.members];
  gang.refusal = null;
  gang.formed = members.some(({ job }) => job?.record.startedAtMs !== null);
  const { facts, job } = members.find(({ facts }) => facts?.claim?.gang && !facts.claim.blocked) ?? {};
  if (gang.formed || !job || !facts?.claim?.gang) return;
  const { claim } = facts;
  const { groups, timeoutMs, soft } = facts.claim.gang;
  const parts = groups.map(({ resources, siting, apart, count }) => ({
    shape: podShape(resources, apart ? { ...siting, apart } : siting, claim),
    count,
  }));
  // Without a limit, as its pods may have none: a short one would be a way past every hold.
  const definition = { ...definePods(state, parts, claim), timeLimitMs: null };
  const origin = { holder: { groups: groups.map(({ name }) => name), timeoutMs, soft } };
  const name = `${facts.presence.namespace}/${claim.app} (gang)`;
  const holder = admitPods(state, { name, claim, queue: job.record.queue, definition, bound: false, origin }, past);
  if (!holder.ok) gang.refusal = `its gang is refused: ${holder.refusal.message}`;
}

function tendHolder(state: State, gang: Gang, holder: Job): void {
  const { id, startedAtMs, submittedAtMs, cancelled } = holder.record;
  const { timeoutMs, soft } = holder.record.holder as HolderRecord;
  const dueMs = (startedAtMs ?? (soft ? submittedAtMs : Number.POSITIVE_INFINITY)) + timeoutMs;
  const overdue = startedAtMs === null ? "it found no room, so its pods go singly" : "some of its pods did not come";
  if (cancelled) gang.formed = true;
  else if (gang.members.size === 0) cancelJob(state, holder, "Kubernetes", "its pods have ended");
  else if (dueMs <= state.nowMs) cancelJob(state, holder, "Kubernetes", overdue);
  else if (dueMs !== holder.alarmAtMs) state.timers.push({ kind: "job", atMs: dueMs, job: id });
  holder.alarmAtMs = dueMs;
  // There is no process to wait for.
  for (const attempt of [...holder.attempts]) {
    if (attempt.record.stopCause !== null) finishAttempt(state, attempt, { ending: "stopped" });
  }
}

function placeholdersFor({ facts }: Pod, { attempts, demand, record }: Job): Attempt[] {
  const part = record.holder?.groups.indexOf(facts?.claim?.group ?? "");
  return [...attempts].filter((attempt) => partAt(demand, attempt.record.position) === part);
}

/** A pod that none will do for gives one up all the same, or it might wait for the very quota that is kept for it. */
function takeOver(state: State, job: Job, placeholders: Attempt[]): void {
  const shape = job.demand.parts[0]?.shape;
  const fitting = placeholders.find(({ node, record }) => {
    if (!shape || !covers(record.resources, shape.resources) || !node.open || !job.accepts(node)) return false;
    return node.matches(shape) && covers(sum(node.free, record.resources), shape.resources);
  });
  const given = fitting ?? placeholders[0];
  if (given)
    finishAttempt(state, given, { ending: "exited", exitCode: 0, message: `job ${job.record.id} took its place` });
  if (shape && fitting) place(state, job, [seatOn(fitting.node, shape)]);
}

export function tendGang(state: State, gang: Gang, past: Past): void {
  if (state.kube.bridge && !gang.formed) form(state, gang, past);
  if (gang.holder) tendHolder(state, gang, gang.holder);
  for (const pod of [...gang.members]) {
    const job = pod.job as Job;
    const mayTakeOver = state.kube.bridge && !pod.hasHadPlace && job.startsWanted(state.nowMs) > 0;
    if (mayTakeOver && gang.holder) {
      pod.hasHadPlace = true;
      takeOver(state, job, placeholdersFor(pod, gang.holder));
    }
    settleIfMoved(state, job);
  }
  if (gang.members.size === 0 && !gang.holder) state.kube.gangs.delete(gang.key);
}

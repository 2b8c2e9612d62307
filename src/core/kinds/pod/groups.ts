import { covers, sum } from "../../../model/base/resources.ts";
import type { Work } from "../../../model/job/submission.ts";
import type { Past } from "../../../model/wire/requests.ts";
import { finishAttempt } from "../../lifecycle/attempts.ts";
import { cancelJob } from "../../lifecycle/cancel.ts";
import { setAlarm } from "../../lifecycle/jobs.ts";
import { settleIfMoved } from "../../lifecycle/redefine.ts";
import { executorFor } from "../../lifecycle/start.ts";
import { place } from "../../scheduling/gate.ts";
import { placementOn } from "../../state/live/allocation.ts";
import type { Attempt } from "../../state/live/attempt.ts";
import { partAt } from "../../state/live/demand.ts";
import type { Job, JobOf } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { admitPods, definePods, podShape } from "./admission.ts";
import type { Kube, Pod, PodGroup } from "./pod.ts";

/**
 * Most of a gang's pods may not exist until its first one runs. So the gang is placed whole as one job, the placeholder,
 * whose attempts run nothing, and each pod takes over one of those as it comes.
 */

function form(kube: Kube, gang: PodGroup, past: Past): void {
  const { state } = kube;
  const members = [...gang.members];
  gang.refusal = null;
  gang.formed = members.some(({ job }) => job?.record.startedAtMs !== null);
  const { facts, job } = members.find(({ facts }) => facts?.claim?.gang && !facts.claim.blocked) ?? {};
  if (gang.formed || !job || !facts?.claim?.gang) return;
  const { claim } = facts;
  const { groups, timeoutMs, soft } = facts.claim.gang;
  const parts = groups.map(({ resources, constraints, apart, count }) => ({
    shape: podShape(resources, apart ? { ...constraints, apart } : constraints, claim),
    count,
  }));
  // Without a limit, as its pods may have none: a short one would be a way past every hold.
  const definition = definePods(state, parts, { ...claim, timeLimitMs: null });
  const work: Work = { kind: "placeholder", placeholder: { groups: groups.map(({ name }) => name), timeoutMs, soft } };
  const name = `${facts.presence.namespace}/${claim.app} (gang)`;
  const placeholder = admitPods(state, { name, claim, queue: job.record.queue, definition, bound: false, work }, past);
  if (!placeholder.ok) gang.refusal = `its gang is refused: ${placeholder.refusal.message}`;
}

function reviewPlaceholder(state: State, gang: PodGroup, placeholder: JobOf<"placeholder">): void {
  const { startedAtMs, submittedAtMs, cancelled } = placeholder.record;
  const { timeoutMs, soft } = placeholder.record.placeholder;
  const dueMs = (startedAtMs ?? (soft ? submittedAtMs : Number.POSITIVE_INFINITY)) + timeoutMs;
  const overdue = startedAtMs === null ? "it found no room, so its pods go singly" : "some of its pods did not come";
  if (cancelled) gang.formed = true;
  else if (gang.members.size === 0) cancelJob(state, placeholder, "Kubernetes", "its pods have ended");
  else if (dueMs <= state.nowMs) cancelJob(state, placeholder, "Kubernetes", overdue);
  else setAlarm(state, placeholder, dueMs);
  // There is no process to wait for.
  for (const attempt of [...placeholder.attempts]) {
    if (attempt.record.stopCause !== null) finishAttempt(state, attempt, { ending: "stopped" });
  }
}

function placesFor({ facts }: Pod, { attempts, demand, record }: JobOf<"placeholder">): Attempt[] {
  const part = record.placeholder.groups.indexOf(facts?.claim?.group ?? "");
  return [...attempts].filter((attempt) => partAt(demand, attempt.record.position) === part);
}

/** A pod that none will do for gives one up all the same, or it might wait for the very quota that is kept for it. */
function takeOver(state: State, job: Job, places: Attempt[]): void {
  const shape = job.demand.parts[0]?.shape;
  const fitting = places.find(({ node, record }) => {
    if (!shape || !covers(record.resources, shape.resources) || !node.open || !job.accepts(node)) return false;
    return node.matches(shape) && covers(sum(node.free, record.resources), shape.resources);
  });
  const given = fitting ?? places[0];
  if (given)
    finishAttempt(state, given, { ending: "exited", exitCode: 0, message: `job ${job.record.id} took its place` });
  if (shape && fitting) place(state, executorFor(state), job, [placementOn(fitting.node, shape)]);
}

export function reconcileGroup(kube: Kube, gang: PodGroup, past: Past): void {
  const { state } = kube;
  if (kube.bridge && !gang.formed) form(kube, gang, past);
  if (gang.placeholder) reviewPlaceholder(state, gang, gang.placeholder);
  for (const pod of [...gang.members]) {
    const job = pod.job as Job;
    const mayTakeOver = kube.bridge && !pod.hasHadPlace && job.startsWanted(state.nowMs) > 0;
    if (mayTakeOver && gang.placeholder) {
      pod.hasHadPlace = true;
      takeOver(state, job, placesFor(pod, gang.placeholder));
    }
    settleIfMoved(state, job);
  }
  if (gang.members.size === 0 && !gang.placeholder) kube.groups.delete(gang.key);
}

import type { PodReason } from "../../model/wire/kube-protocol.ts";
import type { State } from "../state/state.ts";
import { Explainer } from "./why.ts";

/** What the bridge puts in a waiting pod's condition. A pod that no queue admits has no job to ask about. */
export function podReasons(state: State, uids: string[]): PodReason[] {
  const explainer = new Explainer(state);
  return uids.flatMap((uid) => {
    const pod = state.kube.pods.get(uid);
    if (!pod || pod.facts?.node !== null || pod.job?.attempts.size) return [];
    const { code, reason } = pod.job ? explainer.why(pod.job) : { code: "pod", reason: pod.refusal };
    // One that is about to be placed must not be called unschedulable: an autoscaler would act on that.
    return reason === null || code === "next" ? [] : { uid, reason };
  });
}

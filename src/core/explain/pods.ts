import type { PodReason } from "../../model/kube-protocol.ts";
import type { State } from "../state.ts";
import { Explainer } from "./why.ts";

/** What the bridge puts in a waiting pod's condition. A pod that no queue admits has no job to ask about. */
export function podReasons(state: State, uids: string[]): PodReason[] {
  const explainer = new Explainer(state);
  return uids.flatMap((uid) => {
    const pod = state.kube.pods.get(uid);
    if (!pod || pod.facts?.node !== null || pod.job?.attempts.size) return [];
    const reason = pod.job ? explainer.why(pod.job).reason : pod.refusal;
    return reason === null ? [] : { uid, reason };
  });
}

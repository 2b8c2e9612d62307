import type { V1Pod } from "@kubernetes/client-node";
import type { AttemptId } from "../../model/base/ids.ts";
import { INLINE_OUTPUT_BYTES } from "../../model/base/limits.ts";
import { formatSize } from "../../model/base/quantities.ts";
import type { Missing } from "../../model/base/results.ts";
import type { Ending } from "../../model/base/states.ts";
import { bareExit, type ExitReport } from "../../model/wire/protocol.ts";
import { failureOf, isInterrupted } from "../facts/pod.ts";
import { hasEnded, instantOf, type PodLog } from "../host/host.ts";

/** On a pod whose deadline was brought forward to stop it. Being there, it outlasts the bridge. */
export const STOPPED = "berth/stopped";

/** The kubelet would keep trying in these states, while the pod's resources stay booked. */
const FATAL_WAITS = ["ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError"];
const FAILED_STARTS = ["StartError", "ContainerCannotRun"];

const ROTATED = "the kubelet rotated its log, so the stored copy lacks its beginning";

function endingOf(pod: V1Pod): [Ending, string | null] {
  const { metadata, status } = pod;
  const ended = status?.containerStatuses?.[0]?.state?.terminated;
  const { ending, message } = failureOf(pod);
  if (ending === "timeout") return [metadata?.annotations?.[STOPPED] ? "stopped" : "timeout", null];
  if (isInterrupted(pod)) return ["stopped", "its pod was deleted"];
  // The kubelet turned it away, evicted it or was shut down.
  if (status?.phase === "Failed" && status.reason) return ["lost", `${status.reason}: ${message}`];
  if (ended?.reason === "ContainerStatusUnknown") return ["lost", message];
  return FAILED_STARTS.includes(ended?.reason ?? "") ? ["unstartable", message] : [ending, null];
}

/** How its attempt has ended, if it has, without the output. */
export function exitOf(attempt: AttemptId, pod: V1Pod): ExitReport | undefined {
  const { waiting, terminated } = pod.status?.containerStatuses?.[0]?.state ?? {};
  if (!hasEnded(pod)) {
    const isFatal = FATAL_WAITS.includes(waiting?.reason ?? "");
    return isFatal ? bareExit(attempt, "unstartable", waiting?.message ?? waiting?.reason ?? null) : undefined;
  }
  const exit = bareExit(attempt, ...endingOf(pod));
  if (exit.ending === "unstartable") return exit;
  const exitCode = terminated?.exitCode ?? (pod.status?.phase === "Succeeded" ? 0 : null);
  return { ...exit, exitCode, startedAtMs: Math.max(0, instantOf(terminated?.startedAt) ?? 0) || null };
}

export function restDropped(at: number, cause: string): Missing {
  return { part: "stdout", state: "dropped", at, bytes: 0, cause };
}

/** What an exit says of a pod's log. Nobody knows how much a rotation took. */
export function outputOf(log: Extract<PodLog, { outcome: "read" }>): Pick<ExitReport, "stdout" | "missing"> {
  const bytes = log.content.length;
  const gaps = [
    ...(log.isRotated ? [restDropped(0, ROTATED)] : []),
    ...(log.isCut ? [restDropped(bytes, `a pod keeps ${formatSize(bytes)} at most`)] : []),
  ];
  if (bytes > INLINE_OUTPUT_BYTES)
    return { stdout: null, missing: [{ part: "stdout", state: "uploading", bytes }, ...gaps] };
  return { stdout: bytes === 0 ? null : { bytes, inline: log.content.toString("base64") }, missing: gaps };
}

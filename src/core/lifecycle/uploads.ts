import type { AttemptId } from "../../model/base/ids.ts";
import { ok } from "../../model/base/refusal.ts";
import { isBeingUploaded, isOnNode, isSamePart, isUploading, type Missing } from "../../model/base/results.ts";
import type { ExitReport, UploadReport } from "../../model/wire/protocol.ts";
import type { Retained } from "../state/live/attempt.ts";
import type { Node } from "../state/live/node.ts";
import type { Handler, State } from "../state/state.ts";
import { endAfterUploads } from "./attempts.ts";
import { findOwnJob } from "./lookup.ts";
import { forget, orderUploads } from "./retained.ts";

/** What becomes of results that are still on their nodes. A node deletes none until it is told to. */

function save(state: State, { record }: Retained): void {
  if (record.missing?.length === 0) delete record.missing;
  state.attempts.amend(record);
}

/** Draws the consequences of any change to what is missing. */
function review(state: State, retained: Retained): void {
  const { record, waiting } = retained;
  save(state, retained);
  if (waiting && !isBeingUploaded(record)) endAfterUploads(state, waiting);
  if (!record.missing?.some(isOnNode)) forget(state, retained);
}

/** Says whether any part was in one of those states. */
function move(
  state: State,
  retained: Retained,
  from: Missing["state"][],
  to: Missing["state"],
  cause?: string,
): boolean {
  const parts = (retained.record.missing ?? []).filter((missing) => from.includes(missing.state));
  for (const missing of parts) Object.assign(missing, { state: to, cause });
  if (parts.length > 0) review(state, retained);
  return parts.length > 0;
}

export function giveUp(state: State, retained: Retained, cause: string): void {
  move(state, retained, ["uploading", "unreachable", "left"], "lost", cause);
}

/** After a power cut, a node may have less of a stream than it reported, and not know it. */
function vetted(report: UploadReport, { part, bytes }: Missing): UploadReport {
  if (part === "file" || report.outcome !== "stored" || report.stored?.bytes === bytes) return report;
  return { ...report, outcome: "lost", stored: undefined, cause: "its copy on the node was cut short" };
}

export function noteUpload(state: State, node: Node, report: UploadReport): void {
  const retained = state.retained.get(report.attempt);
  const missing = retained?.record.missing?.find((each) => isUploading(each) && isSamePart(each, report));
  if (retained?.node !== node || !missing) return;
  const { record } = retained;
  const { part, name = "", outcome, cause, stored, sentBytes = 0 } = vetted(report, missing);
  retained.sentBytes.set(missing, sentBytes);
  if (outcome === "uploading" && !stored && cause === missing.cause) return;

  // A later try may find less of a file than an earlier one has stored.
  const earlierBytes = outcome === "stored" ? 0 : (record.files?.[name]?.bytes ?? 0);
  if (stored && part === "file" && stored.bytes >= earlierBytes) record.files = { ...record.files, [name]: stored };
  else if (stored && (part === "stdout" || part === "stderr")) record[part] = stored;
  if (outcome === "stored") record.missing = record.missing?.filter((each) => each !== missing);
  else Object.assign(missing, { state: outcome, cause });
  review(state, retained);
}

/** Whether the attempt was given up on before its node had reported its end. */
export function isUnreported({ record }: Retained): boolean {
  return record.missing?.[0]?.part === "all";
}

/** The attempt stays lost, but what it wrote need not be. */
export function noteLateExit(state: State, retained: Retained, exit: ExitReport): void {
  const { record } = retained;
  Object.assign(record, { stdout: exit.stdout, stderr: exit.stderr, missing: exit.missing ?? [] });
  if (exit.ending === "exited") record.message += `; it had ended by itself, with exit code ${exit.exitCode}`;
  orderUploads(state, retained);
  review(state, retained);
}

/** No attempt waits for a node that is lost. */
export function strandUploads(state: State, node: Node): void {
  for (const retained of [...node.retained]) move(state, retained, ["uploading"], "unreachable");
}

/** For a node that has just listed all the attempts that it knows. Orders of an earlier connection are void. */
export function resumeUploads(state: State, retained: Retained, isListed: boolean): void {
  const { record, node } = retained;
  if (isListed && isUnreported(retained)) return;
  if (isListed) {
    move(state, retained, ["unreachable"], "uploading");
    orderUploads(state, retained);
  } else if (isUnreported(retained) && record.startedAtMs === null) {
    record.missing = [];
    review(state, retained);
  } else giveUp(state, retained, `node ${node.name} no longer has it`);
}

/** A cancel does not wait for the blob store. The uploads go on without their attempt. */
export function endCancelledWaits(state: State): void {
  for (const attempt of state.retained.cancelledWaits) {
    state.retained.cancelledWaits.delete(attempt);
    if (attempt.record.endedSeq === null) endAfterUploads(state, attempt);
  }
}

/** The store has deleted these attempts, with their jobs. */
export function notePruned(state: State, attempts: AttemptId[]): void {
  for (const id of attempts) {
    const retained = state.retained.get(id);
    if (retained) forget(state, retained);
  }
}

/** Has the nodes try again at once to send what they still have, or delete it. */
export const collect: Handler<"collect"> = (state, caller, request, past) => {
  const found = findOwnJob(state, caller, request.job, past);
  if (!found.ok) return found;
  const all = state.retained
    .ofJob(request.job)
    .filter(({ record }) => request.task === null || (record.step?.task ?? record.index) === request.task);
  for (const retained of all) {
    if (request.discard) giveUp(state, retained, `${caller.name} discarded it`);
    else if (retained.node.session && move(state, retained, ["left", "uploading"], "uploading"))
      orderUploads(state, retained);
  }
  return ok({ attempts: all.length });
};

import { formatDuration, formatSize } from "../../model/base/quantities.ts";
import type { Needs } from "../../model/job/spec.ts";
import type { Access } from "../../model/queue/spec.ts";
import { commandLine, describeAmounts, joined, pairs } from "../../wording/values.ts";
import type { Cell } from "../terminal/table.ts";

export type Row = [name: string, value: Cell];

export const durationOf = (ms: number | undefined): Cell => (ms === undefined ? null : formatDuration(ms));

export function describeNeeds(needs: Needs): string {
  const { cpus = 1, memory = 0, gpus = 0, gpuModels, gpuMemory, gpuVendor } = needs;
  const kind = joined([gpuVendor, gpuModels?.join(" or "), gpuMemory && `at least ${formatSize(gpuMemory)} each`]);
  return joined([
    describeAmounts({ cpus, memory, ...needs.resources, gpus }) + (kind && ` (${kind})`),
    needs.on && `on ${pairs(needs.on)}`,
    needs.fleets && `in the fleet ${needs.fleets.join(" or ")}`,
    needs.exclusive && "a whole node",
  ]);
}

/** A script is shown a line to a row, as it was written. */
export function commandFields(name: string, command: string[] | undefined): Row[] {
  return commandLine(command ?? [])
    .split("\n")
    .map((line, position) => [position === 0 ? name : "", line]);
}

export function describeAccess(access: Access | undefined): string {
  return [...(access?.users ?? []), ...(access?.groups ?? []).map((group) => `group ${group}`)].join(", ");
}

import type { Load } from "../load.ts";
import { EXPANSION_LOADS } from "./expansion.ts";
import { REQUEST_LOADS } from "./requests.ts";
import { SCHEDULING_LOADS } from "./scheduling.ts";
import { STREAM_LOADS } from "./streams.ts";
import { TRANSFER_LOADS } from "./transfers.ts";
import { WORKFLOW_LOADS } from "./workflows.ts";

/** By name. docs/contributing/performance.md describes each. */
export const LOADS: Record<string, Load> = {
  ...WORKFLOW_LOADS,
  ...EXPANSION_LOADS,
  ...SCHEDULING_LOADS,
  ...REQUEST_LOADS,
  ...STREAM_LOADS,
  ...TRANSFER_LOADS,
};

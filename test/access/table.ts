import { CLUSTER_ROWS } from "./cluster-rows.ts";
import { DOOR_ROWS } from "./door-rows.ts";
import { JOB_ROWS } from "./job-rows.ts";

/** Every route of the server, and who may use it. The rows that change the cluster most come last. */
export const TABLE = [...JOB_ROWS, ...DOOR_ROWS, ...CLUSTER_ROWS];

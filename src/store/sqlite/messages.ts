import type { Row } from "../sql/sql.ts";

/** What the driver and its worker threads say to each other. */

export interface WorkerSettings {
  path: string;
  readOnly: boolean;
}

/** A statement, run once for each row of parameters. */
export interface Step {
  text: string;
  rows: Row[];
  /** About how many of the table's rows each run changes. */
  rowsPerRun: number;
}

export type Command =
  | { type: "query"; text: string; parameters: Row }
  /** `atomic` makes the steps a transaction of their own. */
  | { type: "run"; steps: Step[]; atomic: boolean }
  | { type: "exec"; text: string }
  | { type: "commit" }
  | { type: "rollback" }
  /** Writes an empty database with that `application_id` to `path`, which must be an empty file. */
  | { type: "create"; path: string; applicationId: number };

/** A connection opens when its number is first used. */
export interface Call {
  connection: number;
  command: Command;
}

/** Calls are answered in order. `code` is SQLite's extended result code. */
export type Answer = { rows: Row[]; tookMs: number } | { failure: { message: string; code: number | undefined } };

import type { Row } from "./sql.ts";

/** What the generic statements need to know of a table: writing rows, reading it in pages, backing it up. */
export interface Table {
  name: string;
  /** In the order of a row. The primary key comes first. */
  columns: Record<string, "integer" | "text">;
  keyLength: number;
  /** What writing a row changes when its key is there already. */
  updates: string[];
  /** How many rows to read at once, given how large one can be. */
  pageRows: number;
}

/** Rows to write, of which no two have the same key. */
export interface Upsert {
  table: Table;
  rows: Row[];
}

function table(
  name: string,
  key: Table["columns"],
  rest: Table["columns"],
  options: Partial<Pick<Table, "updates" | "pageRows">> = {},
): Table {
  const columns = { ...key, ...rest };
  return { name, columns, keyLength: Object.keys(key).length, updates: Object.keys(rest), pageRows: 2000, ...options };
}

const integer = "integer";
const text = "text";
const record = text;

/** Every table that holds the cluster's state, each after those that it refers to. migrations.ts defines them. */
export const TABLES = {
  singletons: table("singletons", { name: text }, { record }),
  users: table("users", { name: text }, { record }),
  credentials: table("credentials", { name: text }, { record }),
  secrets: table("secrets", { name: text }, { record }, { pageRows: 200 }),
  templates: table("templates", { name: text }, { record }, { pageRows: 16 }),
  fleets: table("fleets", { name: text }, { record }, { pageRows: 200 }),
  nodes: table("nodes", { name: text }, { record }),
  submitters: table("standings", { digest: text }, { record }),
  apps: table("apps", { app: text, generation: integer }, { created_ms: integer, ended_ms: integer, record }),
  prunedApps: table("pruned_apps", { app: text }, { generation: integer }),
  reservations: table("reservations", { id: integer }, { ended_ms: integer, record }, { pageRows: 200 }),
  jobs: table(
    "jobs",
    { id: integer },
    {
      user_name: text,
      name: text,
      queue: text,
      app: text,
      workflow: integer,
      schedule: integer,
      state: text,
      ended_ms: integer,
      record,
    },
    { updates: ["queue", "app", "state", "ended_ms", "record"] },
  ),
  prunedJobs: table("pruned_jobs", { job: integer }, {}),
  taskPages: table("task_pages", { job: integer, page: integer }, { record }, { pageRows: 1000 }),
  quorums: table("ballots", { job: integer, task: integer }, { record }),
  steps: table(
    "steps",
    { job: integer, number: integer },
    { task: integer, state: text, record },
    { updates: ["state", "record"], pageRows: 500 },
  ),
  attempts: table(
    "attempts",
    { id: integer },
    {
      job: integer,
      task: integer,
      step_job: integer,
      step_job_task: integer,
      user_name: text,
      queue: text,
      milli_cpus: integer,
      memory_bytes: integer,
      gpus: integer,
      node: text,
      placed_ms: integer,
      ended_ms: integer,
      ended_seq: integer,
      missing: integer,
      record,
    },
    { updates: ["ended_ms", "ended_seq", "missing", "record"] },
  ),
  outputs: table("outputs", { attempt: integer }, { stdout_blob: text, stderr_blob: text, record }, { pageRows: 200 }),
  events: table("events", { seq: integer }, { at_ms: integer, job: integer, step_job: integer, subject: text, record }),
  requests: table("requests", { digest: text }, { at_ms: integer, record }, { pageRows: 200 }),
  contents: table("contents", { hash: text }, { body: text }, { updates: [], pageRows: 16 }),
  jobContents: table("job_contents", { job: integer, hash: text }, {}),
  jobBlobs: table("job_blobs", { job: integer, hash: text }, {}),
  uploads: table("uploads", { person: text, hash: text }, { bytes: integer, at_ms: integer }),
} satisfies Record<string, Table>;

export function keyOf({ columns, keyLength }: Table): string[] {
  return Object.keys(columns).slice(0, keyLength);
}

/** The statement that writes rows to a table, given the dialect's way to supply them. */
export function upsertText(into: Table, source: string): string {
  const assignments = into.updates.map((column) => `${column} = excluded.${column}`).join(", ");
  return `INSERT INTO ${into.name} (${Object.keys(into.columns).join(", ")}) ${source}
    ON CONFLICT (${keyOf(into).join(", ")}) DO ${assignments ? `UPDATE SET ${assignments}` : "NOTHING"}`;
}

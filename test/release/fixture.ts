import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import type { Observed } from "./observe.ts";

export type Database = "sqlite" | "postgres";

/** What is recorded beside a frozen cluster. */
export interface Manifest {
  frozenAt: string;
  /** The directory that held `server` and `nodes` when they were in use. */
  root: string;
  /** Users' tokens, by name. */
  users: Record<string, string>;
  revokedTokens: string[];
  serviceToken: string;
  /** The join token from before the cluster was restored, which works beside the one in the data directory. */
  firstJoinToken: string;
  prunedJobs: number[];
  /** What the release's API showed. */
  observed: Observed;
}

const FIXTURES = join(import.meta.dirname, "fixtures");

export const releases = () => readdirSync(FIXTURES);
export const fixturePath = (release: string, file: string) => join(FIXTURES, release, file);

export function readManifest(release: string, database: Database): Manifest {
  return JSON.parse(gunzipSync(readFileSync(fixturePath(release, `${database}.json.gz`))).toString());
}

/** The environment of a process that is to believe that it is now `instant`. */
export function clockAt(instant: string) {
  return {
    NODE_OPTIONS: `--import=${new URL("past.mjs", import.meta.url)}`,
    FIXTURE_SHIFT_MS: String(Date.parse(instant) - Date.now()),
  };
}

/** The nodes whose agents' directories are frozen. */
export const NODES = {
  n1: { cpus: 8, memory: "4G", gpus: 1, resource: ["licence=2"], label: ["rack=a"] },
  n2: { cpus: 8, memory: "4G", gpus: 0, label: ["rack=b"] },
};

/** Tasks get the agent's PATH, so that none is stored with a job. */
export const AGENT_ENV = { BERTH_AGENT_TASK_ENV: "PATH" };

/** Submits the same job under the same key each time, and gives its id. */
export async function submitWithKey(url: string, token: string): Promise<number> {
  const response = await fetch(`${url}/v1/jobs`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "idempotency-key": "frozen-request" },
    body: JSON.stringify({ name: "keyed", command: ["echo", "once"] }),
  });
  if (!response.ok) throw new Error(await response.text());
  return ((await response.json()) as { job: { id: number } }).job.id;
}

import { createHash } from "node:crypto";
import { lstatSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Berth, JobView } from "../../src/client/index.ts";

export type Observed = Awaited<ReturnType<typeof observe>>;

/**
 * All that a cluster shows of what it has stored, through the documented SDK alone, so that the same code reads a
 * release and today's version. It leaves out sentences and totals that a server makes up as it answers.
 */
export async function observe(admin: Berth, users: Record<string, Berth>, until: string) {
  const jobs = [];
  for (const job of await listJobs(admin)) jobs.push(await observeJob(admin, job));
  const belongings = [];
  for (const client of Object.values(users)) {
    belongings.push({ me: await client.me(), secrets: await client.secrets(), templates: await client.templates() });
  }
  return {
    jobs,
    belongings,
    users: await admin.users(),
    fleets: await admin.fleets(),
    nodes: (await admin.nodes()).map((node) => omit(node, "used", "attempts", "blocks", "reservations")),
    queues: (await admin.queues()).map((queue) => omit(queue, "used", "jobs", "runningApplications")),
    apps: await admin.apps({ all: true }),
    reservations: await admin.reservations({ all: true }),
    events: (await admin.events({ after: 0, limit: 10_000 })).map((event) => omit(event, "message")),
    usage: await admin.usage({ to: until }),
  };
}

/** With the jobs of workflows' steps, in order of id. */
async function listJobs(admin: Berth): Promise<JobView[]> {
  const jobs = await admin.jobs({ limit: 1000 });
  for (const { id } of jobs.filter(({ kind }) => kind === "workflow")) {
    jobs.push(...(await admin.jobs({ parent: id, limit: 1000 })));
  }
  return jobs.sort((a, b) => a.id - b.id);
}

async function observeJob(admin: Berth, view: JobView) {
  const tasks = await admin.tasks(view.id, { limit: 10_000 });
  const settled = tasks.filter(({ attempts }) => attempts.length > 0 && attempts.every(({ endedAt }) => endedAt));
  const output = [];
  if (view.endedAt) output.push(...(await outputOf(admin, view.id)));
  else for (const { index } of settled) output.push(...(await outputOf(admin, view.id, index)));
  return {
    view: view.endedAt ? view : omit(view, "reason"),
    spec: await admin.spec(view.id).catch((error) => ({ refused: error.code })),
    tasks: tasks.map((task) => (task.state === "pending" ? omit(task, "reason") : task)),
    steps: await admin.steps(view.id, { limit: 10_000 }),
    output: output.map(({ data, ...stream }) => ({ ...stream, ...digest(data) })),
    files: await filesOf(admin, view.id),
  };
}

/** Each stream of each attempt that has ended. */
export async function outputOf(admin: Berth, job: number, task?: number) {
  const streams = new Map<string, { attempt: number; index: number; stream: string; data: Buffer }>();
  for await (const frame of admin.follow(job, { output: true, follow: false, task })) {
    if (frame.type !== "output") continue;
    const { attempt, index, stream } = frame;
    const key = `${attempt} ${stream}`;
    const data = Buffer.concat([streams.get(key)?.data ?? Buffer.alloc(0), Buffer.from(frame.data, "base64")]);
    streams.set(key, { attempt, index, stream, data });
  }
  return [...streams.values()].sort((a, b) => a.attempt - b.attempt || a.stream.localeCompare(b.stream));
}

/** What each task's downloads hold once they have been fetched. */
export async function filesOf(admin: Berth, job: number) {
  const fetched = [];
  for (const task of await admin.files(job)) {
    const to = mkdtempSync(join(tmpdir(), "berth-fetched-"));
    try {
      for (const name of Object.keys(task.files)) await admin.download(job, task, name, { to });
      fetched.push({ index: task.index, name: task.name, attempt: task.attempt, entries: entriesOf(to) });
    } finally {
      rmSync(to, { recursive: true });
    }
  }
  return fetched;
}

function entriesOf(directory: string) {
  return readdirSync(directory, { recursive: true, encoding: "utf8" })
    .sort()
    .map((path) => {
      const full = join(directory, path);
      const stats = lstatSync(full);
      if (stats.isDirectory()) return { path, directory: true };
      if (stats.isSymbolicLink()) return { path, link: readlinkSync(full) };
      return { path, executable: (stats.mode & 0o100) !== 0, ...digest(readFileSync(full)) };
    });
}

export function digest(data: Buffer | string) {
  return { bytes: Buffer.byteLength(data), sha256: createHash("sha256").update(data).digest("hex") };
}

export function omit<T extends object, Key extends keyof T>(value: T, ...keys: Key[]): Omit<T, Key> {
  return Object.fromEntries(Object.entries(value).filter(([key]) => !keys.includes(key as Key))) as Omit<T, Key>;
}
